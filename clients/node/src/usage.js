// Token counts from a response's body: JSON, server-sent events or an AWS event stream.
"use strict";

const { at, isCount, objectsUnder } = require("./json.js");
const { usage: RULES } = require("./rules.json");

/** @typedef {Record<string, number | boolean>} Usage */

const OBJECT_KEYS = RULES.objects.map((key) => `"${key}"`);
const FIELDS = RULES.fields.map(([path, field]) => ({ path: path.split("."), field }));
const WRAPPED_CHUNK = new RegExp(RULES.wrapped_chunk, "g");

/**
 * Adds a chunk, and forgets the middle of a long body: usage and errors come at the start or the end.
 * @param {string} ends One character a byte.
 * @param {Uint8Array} chunk
 */
function keepEnds(ends, chunk) {
  const all = ends + Buffer.from(chunk.buffer, chunk.byteOffset, chunk.byteLength).toString("latin1");
  if (all.length <= RULES.head_bytes + 2 * RULES.tail_bytes) return all;
  // No JSON holds a NUL, so nothing parses across the cut.
  return `${all.slice(0, RULES.head_bytes)}\0${all.slice(-RULES.tail_bytes)}`;
}

/**
 * The amounts as the provider gave them.
 * @param {string} ends
 * @returns {Usage}
 */
function usage(ends) {
  if (!/^event: ?message_start/.test(ends)) return lastUsage(ends) ?? lastUsage(unwrappedChunk(ends)) ?? {};
  // Anthropic's first event has the input, and a placeholder for the output that only `message_delta` replaces.
  const delta = ends.lastIndexOf('"message_delta"');
  const [start, end] = delta < 0 ? [ends, ""] : [ends.slice(0, delta), ends.slice(delta)];
  const first = lastUsage(start.slice(0, RULES.head_bytes));
  delete first?.output_tokens;
  return { ...first, ...lastUsage(end) };
}

/**
 * Bedrock's InvokeModel stream wraps each of the model's events in base64.
 * @param {string} ends
 */
const unwrappedChunk = (ends) =>
  Buffer.from([...ends.matchAll(WRAPPED_CHUNK)].at(-1)?.[1] ?? "", "base64").toString("latin1");

/** @param {string} text */
function lastUsage(text) {
  for (const key of OBJECT_KEYS) {
    // A search from the front is much the faster.
    if (!text.includes(key)) continue;
    for (const reported of objectsUnder(text, key)) {
      const counts = countsIn(reported);
      if (Object.keys(counts).length > 0) return counts;
    }
  }
  return undefined;
}

/** @param {Record<string, unknown>} reported */
function countsIn(reported) {
  /** @type {Usage} */
  const counts = {};
  for (const { path, field } of FIELDS) {
    const count = at(reported, path);
    if (isCount(count)) counts[field] ??= count;
  }
  const hasCache = "cache_read_tokens" in counts || "cache_write_tokens" in counts;
  if (hasCache && RULES.cache_is_in_input.some((key) => key in reported)) counts.input_includes_cache = true;
  return counts;
}

module.exports = { keepEnds, usage };
