// The package's own warnings. None quotes a request, a response or an exception's message.
"use strict";

const MAX_WARNINGS = 64;

/** @type {Set<string>} */
const warned = new Set();

/** @param {string} message */
function warnOnce(message) {
  if (warned.has(message) || warned.size >= MAX_WARNINGS) return;
  warned.add(message);
  process.emitWarning(message, "RatewatchWarning");
}

/** @param {unknown} error */
function hookFailed(error) {
  warnOnce(`a hook failed with ${error instanceof Error ? error.name : typeof error}; the call went ahead`);
}

/**
 * A fault in a hook must not reach the application's call.
 * @template {any[]} Args
 * @template Result
 * @param {(...args: Args) => Result} hook
 * @returns {(...args: Args) => Result | undefined}
 */
function neverThrows(hook) {
  return (...args) => {
    try {
      return hook(...args);
    } catch (error) {
      hookFailed(error);
      return undefined;
    }
  };
}

module.exports = { warnOnce, hookFailed, neverThrows };
