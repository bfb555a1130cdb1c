"use strict";

const MAX_RESULTS = 1024;

/**
 * The same few names, hosts and URLs come with every call.
 * @template Result
 * @param {(text: string) => Result} compute
 * @returns {(text: string) => Result}
 */
function memoized(compute) {
  const results = new Map();
  return (text) => {
    let result = results.get(text);
    if (result === undefined) {
      if (results.size >= MAX_RESULTS) results.clear();
      results.set(text, (result = compute(text)));
    }
    return result;
  };
}

module.exports = { memoized };
