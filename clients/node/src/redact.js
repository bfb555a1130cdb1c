// Decides which parts of a URL and which response headers may leave the process.
"use strict";

const { isUtf8 } = require("node:buffer");
const { gzipSync } = require("node:zlib");
const { memoized } = require("./memo.js");
const { headers: HEADERS, url: URLS } = require("./rules.json");

/** @typedef {Iterable<[string, string]>} AllHeaders With names in lower case, and values decoded as Latin-1. */

const SENT = new RegExp(HEADERS.send);
const SECRET_NAME = new RegExp(HEADERS.secret_name);
const QUANTITY = new RegExp(HEADERS.quantity);
const STRIPPED = new RegExp(HEADERS.strip, "g");
const SECRET_SEGMENTS = URLS.secret_segment.map((row) => row.map((pattern) => new RegExp(pattern)));
// `ratewatch proxy` sets these on a response that it has reported itself, or that is its own failure.
const PROXY_MARKS = ["ratewatch-counted", "ratewatch-error"];

const isSent = memoized((name) => SENT.test(name.replaceAll("_", "-")) || PROXY_MARKS.includes(name));
const soundsSecret = memoized((name) => SECRET_NAME.test(name.replaceAll("_", "-")));

/** @param {string} segment */
const isSecret = (segment) => SECRET_SEGMENTS.some((row) => row.every((pattern) => pattern.test(segment)));

const rememberedEndpoint = memoized((url) => {
  const { protocol, host, pathname } = new URL(url);
  const segments = pathname.split("/").map((segment) => segment.split(";", 1)[0]);
  /** @type {(segment: string, index: number) => boolean} */
  const isModel = (_, index) => URLS.before_a_model.includes(segments[index - 1]);
  const path = segments.map((segment, index) => (!isModel(segment, index) && isSecret(segment) ? "_" : segment));
  return { url: `${protocol}//${host}${path.join("/")}`, host, model: segments.findLast(isModel) };
});

/**
 * Drops the user, password, query and fragment, and masks path segments that may be secret. `model` is the segment that
 * names a model or a deployment, if there is one.
 * @param {string} url Its query may hold a key, and so is not remembered.
 */
const endpoint = (url) => rememberedEndpoint(url.split("?", 1)[0]);

// Node has a CRC-32 function only from 20.15 on, but gzip ends with one.
const checksum = memoized((text) => gzipSync(text).subarray(-8, -4).reverse().toString("hex"));

/**
 * A name that holds the request's key becomes what the agent would make of it.
 * @param {string | undefined} name
 * @param {string} secret
 */
const label = (name, secret) => (secret && name?.includes(secret) ? `redacted-${checksum(name)}` : name);

/**
 * HTTP's own encoding is Latin-1, but a server in Go writes a reset such as 900µs in UTF-8.
 * @param {string} value
 */
function redecoded(value) {
  const bytes = /[\x80-\xff]/.test(value) && Buffer.from(value, "latin1");
  return bytes && isUtf8(bytes) ? bytes.toString() : value;
}

/**
 * The headers that the agent reads and the `extra` ones, but for any that repeats the request's `secret`.
 * @param {AllHeaders} all
 * @param {string} secret
 * @param {string[]} extra
 */
function headers(all, secret, extra) {
  /** @type {Record<string, string>} */
  const kept = {};
  for (const [name, sent] of all) {
    if (!(isSent(name) || extra.includes(name)) || sent.length > HEADERS.max_value_bytes) continue;
    const value = redecoded(sent.includes(";") ? sent.replace(STRIPPED, "") : sent);
    if ((secret && value.includes(secret)) || (soundsSecret(name) && !QUANTITY.test(value))) continue;
    kept[name] = kept[name] === undefined ? value : `${kept[name]}, ${value}`;
  }
  return kept;
}

/**
 * Those of the headers that name an account, if any does.
 * @param {Record<string, string>} kept
 */
function accountHeaders(kept) {
  /** @type {Record<string, string> | undefined} */
  let account;
  for (const name of HEADERS.scope) {
    if (name in kept) (account ??= {})[name] = kept[name];
  }
  return account;
}

module.exports = { PROXY_MARKS, endpoint, label, headers, accountHeaders };
