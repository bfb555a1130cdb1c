// The options: how they are checked, and what a call makes of them.
"use strict";

const { HostFilter } = require("./hosts.js");
const { agentUrl } = require("./link.js");
const { memoized } = require("./memo.js");
const { reporterFor } = require("./reporters.js");

/** @typedef {Record<string, any>} Layer Checked options. One that is not set is absent. */

/** @type {Record<string, boolean>} */
const SWITCHES = { 1: true, true: true, yes: true, on: true, 0: false, false: false, no: false, off: false };

/**
 * @param {unknown} isValid
 * @param {string} rule
 */
function demand(isValid, rule) {
  if (!isValid) throw new TypeError(rule);
}

/** @param {any} value */
function text(value) {
  demand(typeof value === "string", "must be a string");
  return value.trim() || undefined;
}

/** @param {unknown} value */
function names(value) {
  const items = [value].flat();
  demand(
    items.every((item) => typeof item === "string"),
    "must be a list of strings",
  );
  return (
    items
      .join()
      .toLowerCase()
      .match(/[^\s,]+/g) ?? []
  );
}

/** @type {Record<string, (value: any) => unknown>} */
const CHECKS = {
  client: text,
  provider: text,
  account: text,
  shard: text,
  extraHeaders: names,
  hosts(value) {
    const isValid = names(value).every((pattern) => /^!?[\w.*:[\]-]+$/.test(pattern));
    demand(isValid, "must list hosts such as api.example.com, *.example.com:8443 or !example.com, and no URL");
    return names(value);
  },
  pace(value) {
    demand(typeof value !== "string", "must be true or false"); // "false" would turn it on.
    return Boolean(value);
  },
  maxWaitMs(value) {
    demand(typeof value === "number" && value >= 0, "must be a number, 0 or more");
    return value;
  },
  priority(value) {
    demand(["low", "normal", "high"].includes(value), 'must be "low", "normal" or "high"');
    return value;
  },
  url(value) {
    demand(!text(value) || agentUrl(text(value)), "must be the agent's URL, such as http://HOST:PORT");
    return text(value);
  },
  token(value) {
    demand(/^[ -~]*$/.test(text(value) ?? ""), "must be printable ASCII");
    return text(value);
  },
};

/** @type {[variable: string, option: string, read?: (text: string) => unknown][]} Of two for one option, the later wins. */
const VARIABLES = [
  ["OTEL_SERVICE_NAME", "client"],
  ["RATEWATCH_CLIENT", "client"],
  ["RATEWATCH_PROVIDER", "provider"],
  ["RATEWATCH_ACCOUNT", "account"],
  ["RATEWATCH_SHARD", "shard"],
  ["RATEWATCH_EXTRA_HEADERS", "extraHeaders"],
  ["RATEWATCH_HOSTS", "hosts"],
  ["RATEWATCH_PACE", "pace", (text) => SWITCHES[text.toLowerCase()] ?? text],
  ["RATEWATCH_MAX_WAIT", "maxWaitMs", (text) => (/^inf(inity)?$/i.test(text) ? Infinity : Number(text) * 1000)],
  ["RATEWATCH_PRIORITY", "priority", (text) => text.toLowerCase()],
  ["RATEWATCH_URL", "url"],
  ["RATEWATCH_TOKEN", "token"],
];

/**
 * @param {string} name
 * @param {unknown} value
 * @param {string} shownAs
 * @returns {Layer}
 */
function checked(name, value, shownAs) {
  try {
    const result = value == null ? undefined : CHECKS[name](value);
    return result === undefined ? {} : { [name]: result };
  } catch (error) {
    throw new TypeError(`ratewatch: ${shownAs} ${/** @type {Error} */ (error).message}`);
  }
}

/**
 * An option that is null or blank is not set.
 * @param {object} given
 * @param {string[]} excluded Options that this function does not have.
 * @returns {Layer}
 */
function fromArguments(given, excluded) {
  const layers = Object.entries(given).map(([name, value]) => {
    demand(Object.hasOwn(CHECKS, name) && !excluded.includes(name), `ratewatch: there is no option ${name} here`);
    return checked(name, value, name);
  });
  return Object.assign({}, ...layers);
}

/** @returns {Layer} */
function fromEnvironment() {
  const layers = VARIABLES.map(([variable, name, read = String]) => {
    const value = process.env[variable]?.trim();
    return value ? checked(name, read(value), variable) : {};
  });
  return Object.assign({}, ...layers);
}

const hostFilterFor = memoized((patterns) => new HostFilter(names(patterns)));

class Options {
  /** @param {Layer} layer */
  constructor({ client, provider, account, shard, extraHeaders = [], hosts = [], pace = false, ...rest }) {
    const { maxWaitMs = 60_000, priority = "normal", url = "http://127.0.0.1:17429", token } = rest;
    /**
     * The fields that go on every capture and acquire. The agent knows a paced call by its priority, even one that was
     * made while it was away.
     * @type {Record<string, string | undefined>}
     */
    this.labels = { client, provider, account, priority: pace ? priority : undefined };
    /**
     * Empty if the host is to decide. An account that is learned from responses cannot be the shard: it is unknown to
     * a first call, which would go to another agent than the rest.
     * @type {string}
     */
    this.shard = shard ?? account ?? provider ?? "";
    /** @type {string[]} */
    this.extraHeaders = extraHeaders;
    this.hostFilter = hostFilterFor(hosts.join());
    /** @type {boolean} */
    this.pace = pace;
    /** @type {number} */
    this.maxWaitMs = maxWaitMs;
    /** @type {string} */
    this.priority = priority;
    this.reporter = reporterFor(url, token);
    if (pace) this.reporter.sendPromptly();
  }
}

module.exports = { Options, fromArguments, fromEnvironment };
