// Headers in the forms that the HTTP libraries use.
"use strict";

/**
 * With names in lower case.
 * @param {any} headers An object, a list of pairs, or a list of names and values in turn.
 * @returns {[string, string][]}
 */
function pairsOf(headers) {
  /** @type {[string, string][]} */
  const pairs = [];
  /** @type {(name: any, value: any) => void} */
  const add = (name, value) => void pairs.push([textOf(name).toLowerCase(), textOf(value)]);
  if (!Array.isArray(headers)) for (const name of Object.keys(headers ?? {})) add(name, headers[name]);
  else if (Array.isArray(headers[0])) for (const [name, value] of headers) add(name, value);
  else for (let index = 0; index + 1 < headers.length; index += 2) add(headers[index], headers[index + 1]);
  return pairs;
}

/** @param {unknown} value */
const textOf = (value) => (value instanceof Buffer ? value.toString("latin1") : String(value ?? ""));

/**
 * An iterator is left unread, since that would use it up.
 * @param {any} headers Anything with a `get`, or what `pairsOf` takes.
 * @returns {(name: string) => unknown}
 */
function lookUpIn(headers) {
  const map = typeof headers?.get === "function" ? headers : new Map(pairsOf(headers));
  return (name) => map.get(name);
}

module.exports = { pairsOf, lookUpIn };
