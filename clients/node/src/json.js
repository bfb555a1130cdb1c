// Finds values in JSON that may be cut short, or be one event of a stream.
"use strict";

const MAX_OBJECT_LENGTH = 4096;
const BEFORE_AN_OBJECT = /\s*:\s*(?=\{)/y;

/**
 * @param {string} text
 * @returns {any} Nothing if it is not JSON.
 */
function parse(text) {
  try {
    return JSON.parse(text.charCodeAt(0) === 0xfeff ? text.slice(1) : text);
  } catch {
    return undefined;
  }
}

/**
 * @param {any} value
 * @param {string[]} path
 */
const at = (value, path) => path.reduce((inner, key) => inner?.[key], value);

/** @param {any} value */
const isCount = (value) => Number.isSafeInteger(value) && value >= 0;

/**
 * At any depth, last first. A key inside a JSON string does not match, since its quotes are escaped.
 * @param {string} text
 * @param {string} quotedKey
 */
function* objectsUnder(text, quotedKey) {
  for (let found = text.lastIndexOf(quotedKey); found > 0; found = text.lastIndexOf(quotedKey, found - 1)) {
    BEFORE_AN_OBJECT.lastIndex = found + quotedKey.length;
    const object = BEFORE_AN_OBJECT.test(text) && objectAt(text, BEFORE_AN_OBJECT.lastIndex);
    if (object) yield object;
  }
}

/**
 * The objects that are looked for have no braces inside their strings.
 * @param {string} text
 * @param {number} start
 */
function objectAt(text, start) {
  const limit = Math.min(text.length, start + MAX_OBJECT_LENGTH);
  for (let end = start, depth = 0; end < limit; end++) {
    if (text[end] === "{") depth++;
    else if (text[end] === "}" && --depth === 0) return parse(text.slice(start, end + 1));
  }
  return undefined;
}

module.exports = { parse, at, isCount, objectsUnder };
