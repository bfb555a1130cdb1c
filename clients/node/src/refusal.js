// The part of a body that may be sent: a limit's refusal or a success's cost.
// A gateway may quote the prompt in its refusal, so every word that the agent does not read is masked.
"use strict";

const { at, objectsUnder, parse } = require("./json.js");
const { body: RULES } = require("./rules.json");

const VOCABULARY = new Set(RULES.vocabulary);
const WORD = new RegExp(RULES.word, "g");
const NUMBER = new RegExp(RULES.number);
const MASKED_RUN = new RegExp(RULES.masked_run, "g");
const SUCCESS_HINT = new RegExp(RULES.success_hint);
const STREAM_EXCEPTION = new RegExp(RULES.stream_exception);
const LIMIT_WORDS = new RegExp(RULES.limit_words, "i");
// An error ends a stream, but an end marker may follow it.
const LAST_EVENTS = 3;

/**
 * @param {number} status
 * @param {string} ends One character a byte, which will do since all that is not ASCII is masked.
 * @returns {string | undefined}
 */
function safeBody(status, ends) {
  if (RULES.never_statuses.includes(status)) return undefined;
  if (status >= 400) {
    const text = ends.slice(0, RULES.max_bytes);
    return text && (RULES.always_statuses.includes(status) || LIMIT_WORDS.test(text)) ? mask(text) : undefined;
  }
  if (!SUCCESS_HINT.test(ends)) return undefined;
  const error = errorInSuccess(ends);
  const cost = objectsUnder(ends, '"extensions"').next().value?.cost;
  const parts = {
    error: LIMIT_WORDS.test(error) ? mask(error) : undefined,
    extensions: cost?.[RULES.cost_marker] === undefined ? undefined : mask(JSON.stringify(cost)),
  };
  return parts.error || parts.extensions ? JSON.stringify(parts) : undefined;
}

/** @param {string} ends */
function errorInSuccess(ends) {
  const exception = STREAM_EXCEPTION.exec(ends);
  if (exception) return `type: ${exception[1]}`;
  const error = documents(ends)
    .flatMap((one) => (one?.type === "error" ? [one] : RULES.error_paths.map((path) => at(one, path.split(".")))))
    .find((value) => Object.keys(value ?? {}).length > 0);
  return error ? JSON.stringify(error).slice(0, RULES.max_bytes) : "";
}

/**
 * The body as JSON, or else the last events of a stream, last first.
 * @param {string} ends
 */
function documents(ends) {
  const whole = parse(ends.replace(/^\xEF\xBB\xBF/, ""));
  if (whole !== undefined) return Array.isArray(whole) ? whole.slice(-1) : [whole];
  const events = [];
  for (const line of ends.split("\n").reverse()) {
    const event = line.startsWith("data:") ? parse(line.slice(5)) : undefined;
    if (event !== undefined && events.push(event) === LAST_EVENTS) break;
  }
  return events;
}

/**
 * A number is kept only after a word that is, so that the numbers in quoted text are masked with it.
 * @param {string} text
 */
function mask(text) {
  let isKept = true;
  const masked = text.replace(WORD, (word) => {
    isKept = VOCABULARY.has(word.toLowerCase()) || (isKept && NUMBER.test(word));
    return isKept ? word : "*";
  });
  return masked.replace(MASKED_RUN, "*");
}

module.exports = { LIMIT_WORDS, safeBody };
