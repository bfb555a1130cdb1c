// Decides which hosts `instrument` watches.
"use strict";

const { memoized } = require("./memo.js");
const { LIMIT_WORDS } = require("./refusal.js");
const RULES = require("./rules.json");

const PROVIDER_HOST = new RegExp(RULES.hosts);
const LIMIT_SIGN = new RegExp(RULES.headers.limit_sign);
const MAX_LEARNED_HOSTS = 10_000;

/** A host is in lower case, with its port unless that is the scheme's default. */
class HostFilter {
  /** @type {Set<string>} */
  #learned = new Set();
  #verdict;

  /** @param {string[]} patterns */
  constructor(patterns) {
    // The longest pattern that matches decides.
    const rules = patterns
      .map((pattern) => ({ bare: pattern.replace(/^!/, ""), isWatched: !pattern.startsWith("!") }))
      .sort((a, b) => b.bare.length - a.bare.length)
      .map(({ bare, isWatched }) => ({
        match: new RegExp(`^${bare.replace(/[.[\]]/g, "\\$&").replaceAll("*", ".*")}$`),
        isWatched,
      }));
    this.#verdict = memoized((host) => {
      const name = host.replace(/:\d+$/, "");
      const rule = rules.find(({ match }) => match.test(host) || match.test(name));
      return rule ? rule.isWatched : PROVIDER_HOST.test(name) || null;
    });
  }

  /**
   * Null until the host shows a sign of a rate limit, or is asked to run a model.
   * @param {string} host
   */
  isWatched(host) {
    return this.#learned.has(host) || this.#verdict(host);
  }

  /** @param {string} host */
  watch(host) {
    if (this.#learned.size >= MAX_LEARNED_HOSTS) this.#learned.clear();
    this.#learned.add(host);
  }
}

const isLimitSign = memoized((name) => LIMIT_SIGN.test(name.replaceAll("_", "-")));

/**
 * @param {number} status
 * @param {import("./redact.js").AllHeaders} headers
 */
function showsALimit(status, headers) {
  for (const [name, value] of headers) {
    // AWS throttles with a 400 or a 503, and says so only in the error's type.
    if (isLimitSign(name) || (status >= 400 && name === "x-amzn-errortype" && LIMIT_WORDS.test(value))) return true;
  }
  return status === 429;
}

module.exports = { HostFilter, showsALimit };
