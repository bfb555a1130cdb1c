// Hooks for the `undici` package: its `fetch`, and the dispatchers that `request`, `stream` and the rest send through.
"use strict";

const { begin } = require("../call.js");
const { neverThrows } = require("../log.js");
const { pace } = require("../pacing.js");
const { hookFetch } = require("./fetch.js");
const { lookUpIn, pairsOf } = require("./headers.js");
const { observe } = require("./raw-body.js");

/** @typedef {import("../call.js").Call} Call */

// An agent passes a request to a pool, and the pool to a client. This marks one that the first of them has seen.
const SEEN = Symbol("ratewatch.seen");

/** @type {WeakSet<object>} */
const hooked = new WeakSet();

/** @param {any} undici */
function hookUndici(undici) {
  hookFetch(undici);
  // The global dispatcher may come from Node's own copy of undici.
  for (let holder of [undici.Agent.prototype, undici.getGlobalDispatcher()]) {
    while (holder && holder.constructor?.name !== "DispatcherBase") holder = Object.getPrototypeOf(holder);
    if (holder && !hooked.has(holder)) hookDispatch(holder);
  }
}

/** @param {any} prototype */
function hookDispatch(prototype) {
  hooked.add(prototype);
  const { dispatch } = prototype;
  prototype.dispatch = function (/** @type {any} */ request, /** @type {any} */ handler) {
    const call = request?.[SEEN] ? undefined : beginDispatch(this, request);
    if (!call) return dispatch.call(this, request, handler);
    const marked = { ...request, [SEEN]: true };
    const send = () => dispatch.call(this, marked, watchedHandler(call, handler));
    if (!call.lane) return send();
    void pace(call, request.signal instanceof AbortSignal ? request.signal : undefined).then(send);
    return true;
  };
}

const beginDispatch = neverThrows((/** @type {any} */ dispatcher, /** @type {any} */ request) => {
  const header = lookUpIn(request.headers);
  // Only `fetch` sends this header, and it has a hook of its own.
  if (header("sec-fetch-mode") || request.upgrade || request.method === "CONNECT") return undefined;
  const origin = String(request.origin ?? originOf(dispatcher)).replace(/\/$/, "");
  return begin(undefined, request.method, origin + request.path, () => ({ header, body: request.body }))?.prepare();
});

/** @param {any} dispatcher A pool or a client, whose requests need not name their origin. */
function originOf(dispatcher) {
  const key = Object.getOwnPropertySymbols(dispatcher).find((symbol) => symbol.description === "url");
  return key && dispatcher[key].origin;
}

/**
 * The handler, with the call looking on. Version 7 renamed the handlers' methods, and takes either set.
 * @param {Call} call
 * @param {any} handler
 */
function watchedHandler(call, handler) {
  /** @type {import("./raw-body.js").Sink | undefined} */
  let sink;
  const onHeaders = neverThrows((/** @type {number} */ status, /** @type {unknown} */ headers) => {
    if (status >= 200) sink = observe(call, status, pairsOf(headers));
  });
  const finish = () => (sink ?? call).finish();
  /** @type {Record<string | symbol, (...args: any[]) => void>} */
  const watchers = {
    onHeaders,
    onData: (chunk) => sink?.feed(chunk),
    onComplete: finish,
    onError: finish,
    onResponseStart: (_, status, headers) => onHeaders(status, headers),
    onResponseData: (_, chunk) => sink?.feed(chunk),
    onResponseEnd: finish,
    onResponseError: finish,
  };
  return new Proxy(handler, {
    get(_, name) {
      const member = handler[name];
      if (typeof member !== "function" || !String(name).startsWith("on")) return member;
      return (/** @type {unknown[]} */ ...args) => (watchers[name]?.(...args), member.apply(handler, args));
    },
  });
}

module.exports = { hookUndici };
