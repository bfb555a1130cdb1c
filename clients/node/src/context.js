// Which options apply to the call that is being made. From weakest: environment, `instrument`, `watch`, `scope`.
"use strict";

const { AsyncLocalStorage } = require("node:async_hooks");
const { Options } = require("./options.js");

/** @typedef {import("./options.js").Layer} Layer */

/**
 * What one call of `instrument` or `watch` found and was given.
 * @typedef {{environment: Layer, arguments: Layer}} Choice
 */

/** @type {Choice | undefined} Set once the whole process is watched. */
let instrumented;
/** @type {AsyncLocalStorage<Layer>} The innermost scope's options, joined with those of the scopes around it. */
const scopes = new AsyncLocalStorage();
/** @type {AsyncLocalStorage<{isSending: boolean}>} */
const outerCalls = new AsyncLocalStorage();
/** @type {WeakMap<Layer, WeakMap<Choice, Options>>} By scope. */
let resolved = new WeakMap();
const NO_SCOPE = {};

/** @param {Choice} choice */
function instrumentWith(choice) {
  instrumented = choice;
  resolved = new WeakMap();
}

/**
 * Nothing if this call is not watched.
 * @param {Choice | undefined} watch
 */
function currentOptions(watch) {
  const choice = watch ?? instrumented;
  if (!choice || outerCalls.getStore()?.isSending) return undefined;
  const scope = scopes.getStore() ?? NO_SCOPE;
  let options = resolved.get(scope)?.get(choice);
  if (!options) {
    options = new Options({ ...choice.environment, ...instrumented?.arguments, ...choice.arguments, ...scope });
    resolved.set(scope, (resolved.get(scope) ?? new WeakMap()).set(choice, options));
  }
  return options;
}

/**
 * @template Result
 * @param {Layer} layer
 * @param {() => Result} block
 */
const inScope = (layer, block) => scopes.run({ ...scopes.getStore(), ...layer }, block);

/**
 * Runs a function that may send through another hooked library, which then does not count the call again.
 * @template Result
 * @param {() => Promise<Result>} send
 */
async function countedOnce(send) {
  // Tracking async context slows every promise in the process, so it is used only where two hooks can meet.
  if (!instrumented) return send();
  const outer = { isSending: true };
  try {
    return await outerCalls.run(outer, send);
  } finally {
    outer.isSending = false;
  }
}

module.exports = { instrumentWith, currentOptions, inScope, countedOnce };
