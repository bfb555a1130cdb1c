// What a request's body says of the call: its model, and how many tokens it may use.
"use strict";

const json = require("./json.js");
const { request: RULES } = require("./rules.json");

/** @typedef {Record<string, any> | undefined} Prompt */

const MODEL_NAME = new RegExp(RULES.model_name);
const ATTACHMENT = new RegExp(RULES.attachment);
const MAX_TOKENS_PATHS = RULES.max_tokens.map((path) => path.split("."));
const MODEL_PATH = new RegExp(RULES.model_paths);
const FREE_PATH = new RegExp(RULES.free_paths);
const JSON_START = /^\s*\{/;

/** @param {Uint8Array} bytes */
const decoded = (bytes) => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength).toString();

/** @param {unknown} body */
const looksLikeJson = (body) =>
  JSON_START.test(typeof body === "string" ? body : body instanceof Uint8Array ? decoded(body.subarray(0, 64)) : "");

/**
 * The request if it is a call to a model. Streams and blobs are left unread.
 * @param {any} body
 * @returns {Prompt}
 */
function parse(body) {
  if (body?.[Symbol.toStringTag] === "FormData") return body.has("model") ? { model: body.get("model") } : undefined;
  const request = looksLikeJson(body) && json.parse(typeof body === "string" ? body : decoded(body));
  return request && RULES.model_call_fields.some((field) => field in request) ? request : undefined;
}

/**
 * @param {Prompt} request
 * @returns {string | undefined}
 */
const model = (request) =>
  typeof request?.model === "string" && MODEL_NAME.test(request.model) ? request.model : undefined;

/** @param {Prompt} request */
function maxTokens(request) {
  const most = MAX_TOKENS_PATHS.map((path) => json.at(request, path)).find(json.isCount);
  return most === undefined ? undefined : most * (json.isCount(request?.n) ? request?.n : 1);
}

/**
 * A rough `input_tokens`, and `max_tokens` if the request sets it.
 * @param {Prompt} request
 * @returns {Record<string, number>}
 */
function estimate(request) {
  if (!request) return {};
  let tokens = 0;
  const pending = RULES.prompt_fields.map((field) => request[field]);
  while (pending.length > 0) {
    const value = pending.pop();
    if (typeof value === "string") {
      tokens += ATTACHMENT.test(value) ? RULES.tokens_per_attachment : Buffer.byteLength(value) / RULES.bytes_per_token;
    } else if (value && typeof value === "object") {
      for (const part of Object.values(value)) pending.push(part);
    } else if (json.isCount(value)) {
      tokens += 1; // Input that is already tokenized.
    }
  }
  const most = maxTokens(request);
  return { input_tokens: Math.ceil(tokens), ...(most !== undefined && { max_tokens: most }) };
}

module.exports = { MODEL_PATH, FREE_PATH, looksLikeJson, parse, model, maxTokens, estimate };
