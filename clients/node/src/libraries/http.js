// Hooks for `node:http` and `node:https`, and so for axios, got, node-fetch and most of the AWS SDK.
// They are on the prototypes, which leaves `http.request` to tracers and covers references that were taken earlier.
"use strict";

const http = require("node:http");
const { begin } = require("../call.js");
const { ownPools } = require("../link.js");
const { neverThrows } = require("../log.js");
const { pace } = require("../pacing.js");
const { looksLikeJson } = require("../prompt.js");
const { pairsOf } = require("./headers.js");
const { observe, tapReadable } = require("./raw-body.js");

/** @typedef {import("../call.js").Call} Call */

/**
 * @typedef {object} Tracked
 * @property {Call} call
 * @property {(string | Uint8Array)[] | undefined} chunks The body so far, while it may be a prompt.
 * @property {number} size
 */

const MAX_PROMPT_BYTES = 32 * 1024 * 1024;

/** @type {WeakMap<object, Tracked | undefined>} */
const requests = new WeakMap();

/** @param {any} request */
function track(request) {
  if (!requests.has(request)) requests.set(request, startTracking(request));
  return requests.get(request);
}

const startTracking = neverThrows((/** @type {any} */ request) => {
  if (request.method === "CONNECT" || ownPools.has(request.agent)) return undefined;
  // A request to a proxy has the whole URL as its path.
  const origin = request.path.startsWith("/")
    ? `${request.protocol}//${request.getHeader("host") ?? request.host}`
    : "";
  const call = begin(undefined, request.method, origin + request.path, () => {
    const chunks = tracked.chunks ?? [];
    const body = chunks.length > 1 ? Buffer.concat(chunks.map((chunk) => Buffer.from(chunk))) : chunks[0];
    return { header: (name) => request.getHeader(name), body };
  });
  if (!call) return undefined;
  /** @type {Tracked} */
  const tracked = { call, chunks: [], size: 0 };
  return tracked;
});

const keepChunk = neverThrows((/** @type {object} */ request, /** @type {any} */ chunk) => {
  const tracked = track(request);
  if (!tracked?.chunks || !(typeof chunk === "string" || chunk instanceof Uint8Array) || chunk.length === 0) return;
  tracked.size += chunk.length;
  if (tracked.size <= MAX_PROMPT_BYTES && (tracked.chunks.length > 0 || looksLikeJson(chunk)))
    tracked.chunks.push(chunk);
  else tracked.chunks = undefined;
});

const onResponse = neverThrows((/** @type {Tracked} */ tracked, /** @type {any} */ response) => {
  const sink = observe(tracked.call.prepare(), response.statusCode, pairsOf(response.rawHeaders));
  tracked.chunks = undefined;
  if (sink) tapReadable(response, sink);
});

const prepare = neverThrows((/** @type {Call} */ call) => call.prepare());

/**
 * A request keeps what is written to it until it has a socket, so it is held by giving it one late.
 * @param {any} request
 * @param {Call} call
 * @param {() => void} connect
 */
async function connectWhenGranted(request, call, connect) {
  const destroyed = new AbortController();
  const { destroy } = request;
  request.destroy = (/** @type {unknown} */ error) => (destroyed.abort(), destroy.call(request, error));
  // By then its caller has written the body.
  await new Promise(setImmediate);
  prepare(call);
  await pace(call, destroyed.signal);
  try {
    connect();
  } catch (error) {
    request.onSocket(undefined, error);
  }
}

/**
 * @param {any} holder
 * @param {string} name
 * @param {(self: any, args: any[], proceed: () => unknown) => unknown} around
 */
function wrap(holder, name, around) {
  const own = Object.hasOwn(holder, name) ? holder[name] : undefined;
  holder[name] = function (/** @type {unknown[]} */ ...args) {
    // An inherited method is looked up each time, since `domain` and tracers replace `emit`.
    return around(this, args, () => (own ?? Object.getPrototypeOf(holder)[name]).apply(this, args));
  };
}

function hookHttp() {
  wrap(http.Agent.prototype, "addRequest", (_, [request], proceed) => {
    const call = track(request)?.call;
    return call?.options.pace && call.mayBeWatched ? void connectWhenGranted(request, call, proceed) : proceed();
  });
  for (const name of ["write", "end"]) {
    wrap(http.ClientRequest.prototype, name, (request, [chunk], proceed) => (keepChunk(request, chunk), proceed()));
  }
  // A listener would not do: a request with none throws its response away, and throws its errors.
  wrap(http.ClientRequest.prototype, "emit", (request, [event, response], proceed) => {
    const tracked = (event === "response" || event === "close") && requests.get(request);
    if (tracked && event === "response") onResponse(tracked, response);
    else if (tracked && !request.res) tracked.call.finish();
    return proceed();
  });
}

module.exports = { hookHttp };
