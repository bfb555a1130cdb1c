"use strict";

const { inScope, instrumentWith } = require("./context.js");
const { watchFetch } = require("./libraries/fetch.js");
const { hookAll } = require("./libraries/index.js");
const { fromArguments, fromEnvironment } = require("./options.js");
const { flush, stats } = require("./reporters.js");

/** @param {import("./index.d.ts").InstrumentOptions} [options] */
function instrument(options = {}) {
  instrumentWith({ environment: fromEnvironment(), arguments: fromArguments(options, []) });
  hookAll();
}

/**
 * @template {object} Target
 * @param {Target} target
 * @param {import("./index.d.ts").Options} [options]
 * @returns {Target}
 */
function watch(target, options = {}) {
  const holder = /** @type {{fetch: typeof fetch}} */ (typeof target === "function" ? { fetch: target } : target);
  if (typeof holder?.fetch !== "function" || /^class\b/.test(String(holder.fetch))) {
    throw new TypeError(
      "ratewatch can watch an instance of an OpenAI or Anthropic client, or a fetch function. For anything else, " +
        "call instrument() and put the calls in a scope()",
    );
  }
  const choice = { environment: fromEnvironment(), arguments: fromArguments(options, ["hosts"]) };
  // The SDKs make every attempt through `fetch`, and pass it to the copies that `withOptions` makes.
  holder.fetch = watchFetch(holder.fetch, choice);
  return typeof target === "function" ? /** @type {Target} */ (holder.fetch) : target;
}

/**
 * @template Result
 * @param {import("./index.d.ts").ScopeOptions} options
 * @param {() => Result} block
 */
function scope(options, block) {
  return inScope(fromArguments(options, ["hosts", "extraHeaders", "url", "token"]), block);
}

module.exports = { instrument, watch, scope, flush, stats };
