// Reads the few facts that a capture takes from bodies: the model, the usage and the error code.
"use strict";

/** @typedef {Record<string, number>} Counts */

const HEAD_BYTES = 16 * 1024;
const TAIL_BYTES = 48 * 1024;
const MAX_USAGE_BYTES = 4096;

const MODEL_NAME = /^[\w.:/@+-]{1,200}$/;
const LEADING_MODEL = /^\{\s*"model"\s*:\s*("[\w.:/@+-]{1,200}")/;
const USAGE_KEY = /"usage(?:Metadata)?"\s*:\s*(?=\{)/y;
const USAGE_FIELDS = Object.entries({
  tokens: ["total_tokens", "totalTokens", "totalTokenCount"],
  input_tokens: ["prompt_tokens", "input_tokens", "inputTokens", "promptTokenCount"],
  output_tokens: ["completion_tokens", "output_tokens", "outputTokens", "candidatesTokenCount"],
});

// Words or a small number: a message has spaces, and a key mixes letters with digits or dashes.
const CODE = /^([A-Za-z][A-Za-z_.]{0,63}|\d{1,6})$/;

const PROMPT_FIELDS = ["messages", "input", "prompt", "contents", "system", "instructions", "tools"];
const BYTES_PER_TOKEN = 4;
const TOKENS_PER_ATTACHMENT = 1000;
const ATTACHMENT = /^(data:[\w/.+-]+;base64,|[A-Za-z0-9+/]{1000})/;

/**
 * Adds a chunk, and forgets the middle of a long body: usage is reported at the start or the end.
 * @param {string} ends One character a byte.
 * @param {Uint8Array} chunk
 */
function keepEnds(ends, chunk) {
  const all = ends + Buffer.from(chunk.buffer, chunk.byteOffset, chunk.byteLength).toString("latin1");
  // No JSON holds a NUL, so nothing parses across the cut.
  return all.length > HEAD_BYTES + 2 * TAIL_BYTES ? `${all.slice(0, HEAD_BYTES)}\0${all.slice(-TAIL_BYTES)}` : all;
}

/**
 * @param {string} text
 * @returns {any}
 */
function parse(text) {
  try {
    return JSON.parse(text.replace(/^\uFEFF/, ""));
  } catch {
    return undefined;
  }
}

/** @param {any} value */
const isCount = (value) => Number.isSafeInteger(value) && value >= 0;

/** @param {unknown} value */
const modelName = (value) => (typeof value === "string" && MODEL_NAME.test(value) ? value : undefined);

/**
 * The top-level `model`. The prompt is parsed only if that is neither the first key nor the last so named.
 * @param {string} request
 * @returns {string | undefined}
 */
function model(request) {
  const leading = LEADING_MODEL.exec(request);
  // Parsing makes a copy. A slice would keep the whole prompt alive in the queue.
  if (leading) return parse(leading[1]);
  const last = /^\s*\{/.test(request) ? request.lastIndexOf('"model"') : -1;
  if (last < 0) return undefined;
  // The rest is an object of its own only if this key is at the top level.
  const rest = request[last - 1] === "\\" ? undefined : parse(`{${request.slice(last)}`);
  return modelName((rest ?? parse(request))?.model);
}

/**
 * The object that starts at `start`. A usage object has no braces inside its strings.
 * @param {string} text
 * @param {number} start
 */
function objectAt(text, start) {
  const limit = Math.min(text.length, start + MAX_USAGE_BYTES);
  for (let end = start, depth = 0; end < limit; end++) {
    if (text[end] === "{") depth++;
    else if (text[end] === "}" && --depth === 0) return parse(text.slice(start, end + 1));
  }
  return undefined;
}

/**
 * @param {string} text
 * @returns {Counts}
 */
function lastUsage(text) {
  for (let at = text.lastIndexOf('"usage'); at > 0; at = text.lastIndexOf('"usage', at - 1)) {
    USAGE_KEY.lastIndex = at;
    const reported = USAGE_KEY.test(text) && objectAt(text, USAGE_KEY.lastIndex);
    if (!reported) continue;
    /** @type {Counts} */
    const counts = {};
    for (const [field, spellings] of USAGE_FIELDS) {
      const spelling = spellings.find((name) => isCount(reported[name]));
      if (spelling) counts[field] = reported[spelling];
    }
    // Anthropic's input limit counts what is written to the prompt cache, and not what is read from it.
    if (isCount(reported.input_tokens) && isCount(reported.cache_creation_input_tokens)) {
      counts.input_tokens += reported.cache_creation_input_tokens;
    }
    if (Object.keys(counts).length > 0) return counts;
  }
  return {};
}

/**
 * Token counts from a JSON body or an event stream.
 * @param {string} ends
 * @returns {Counts}
 */
function usage(ends) {
  if (!/^event: ?message_start/.test(ends)) return lastUsage(ends);
  // Anthropic's first event has the input, and a placeholder for the output that only `message_delta` replaces.
  const delta = ends.lastIndexOf('"message_delta"');
  const first = lastUsage(ends.slice(0, delta < 0 ? HEAD_BYTES : Math.min(delta, HEAD_BYTES)));
  delete first.output_tokens;
  return delta < 0 ? first : { ...first, ...lastUsage(ends.slice(delta)) };
}

/**
 * @param {string} ends
 * @param {number} status
 * @param {string} secret
 * @returns {string | undefined}
 */
function errorCode(ends, status, secret) {
  const body = parse(Buffer.from(ends, "latin1").toString());
  const error = body?.error;
  const first = body?.errors?.[0];
  // The most specific first.
  const codes = [
    ...[error?.details?.error_code, error?.errors?.[0]?.reason, error?.code, error?.type, error?.status],
    ...[first?.extensions?.code, first?.type, first?.code],
    ...[body?.[0]?.errorCode, body?.code, error],
  ];
  return codes
    .filter((value) => typeof value === "string" || typeof value === "number")
    .map(String)
    .find((code) => CODE.test(code) && code !== String(status) && !(secret && code.includes(secret)));
}

/**
 * The tokens to reserve for a call to a model. Empty for any other call.
 * @param {string} request
 * @returns {Counts}
 */
function estimate(request) {
  const body = parse(request);
  if (!(body?.model || body?.messages || body?.contents)) return {};
  let tokens = 0;
  const pending = PROMPT_FIELDS.map((field) => body[field]);
  while (pending.length > 0) {
    const value = pending.pop();
    if (typeof value === "string") {
      tokens += ATTACHMENT.test(value) ? TOKENS_PER_ATTACHMENT : Buffer.byteLength(value) / BYTES_PER_TOKEN;
    } else if (value && typeof value === "object") {
      for (const part of Object.values(value)) pending.push(part);
    } else if (isCount(value)) {
      tokens += 1; // Input that is already tokenized.
    }
  }
  const cap = [
    ...[body.max_completion_tokens, body.max_output_tokens, body.max_tokens],
    ...[body.generationConfig?.maxOutputTokens, body.inferenceConfig?.maxTokens],
  ].find(isCount);
  const input = { input_tokens: Math.ceil(tokens) };
  return cap === undefined ? input : { ...input, max_tokens: cap * (isCount(body.n) ? body.n : 1) };
}

module.exports = { keepEnds, modelName, model, usage, errorCode, estimate, parse };
