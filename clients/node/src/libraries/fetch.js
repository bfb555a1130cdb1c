// The watched `fetch`. It passes its arguments on untouched, and no failure of its own reaches the caller.
"use strict";

const { begin } = require("../call.js");
const { countedOnce } = require("../context.js");
const { neverThrows } = require("../log.js");
const { pace } = require("../pacing.js");
const { lookUpIn } = require("./headers.js");
const { tap } = require("./web-stream.js");

/** @typedef {import("../call.js").Call} Call */
/** @typedef {import("../context.js").Choice} Choice */

/** @type {WeakMap<typeof fetch, typeof fetch>} What each watched function wraps, so that nothing is counted twice. */
const wrapped = new WeakMap();

/**
 * Whether this is Node's or undici's own, which sends through no other hook. Any other function may.
 * @param {typeof fetch} send
 */
const isUndici = (send) => send.name === "fetch" && /fetchImpl|lazyUndici/.test(String(send));

const beginFetch = neverThrows((/** @type {Choice | undefined} */ watch, /** @type {any[]} */ [input, init]) => {
  const request = input?.url ? input : undefined;
  const describe = () => ({ header: lookUpIn(init?.headers ?? request?.headers), body: init?.body });
  return begin(watch, init?.method ?? request?.method ?? "GET", request?.url ?? String(input), describe)?.prepare();
});

const observe = neverThrows((/** @type {Call} */ call, /** @type {Response} */ response) => {
  const redirectedTo = response.redirected ? response.url : undefined;
  return call.responded(response.status, response.headers, redirectedTo) ? tap(response, call) : response;
});

/**
 * @param {typeof fetch} given
 * @param {Choice} [watch] Without it, the function is watched as the whole process is.
 * @returns {typeof fetch}
 */
function watchFetch(given, watch) {
  const inner = wrapped.get(given) ?? given;
  const sendsDirectly = isUndici(inner);

  /** @type {typeof fetch} */
  const watched = async function fetch(...args) {
    const call = beginFetch(watch, args);
    if (!call) return inner(...args);
    if (call.lane) {
      args = snapshot(args) ?? args;
      await pace(call, args[1]?.signal ?? /** @type {Request} */ (args[0]).signal);
    }
    let response;
    try {
      response = await (sendsDirectly ? inner(...args) : countedOnce(() => inner(...args)));
    } catch (error) {
      call.finish();
      throw error;
    }
    return observe(call, response) ?? response;
  };

  wrapped.set(watched, inner);
  return Object.assign(watched, inner);
}

/** `fetch` reads its arguments before it returns, so a caller may reuse them for its next call while this one waits. */
const snapshot = neverThrows(
  /** @type {(args: Parameters<typeof fetch>) => Parameters<typeof fetch>} */
  ([input, init]) => {
    const url = input instanceof URL ? new URL(input) : input;
    if (!init || Object.getPrototypeOf(init) !== Object.prototype) return [url, init];
    const { headers } = init;
    const isRecord = headers && Object.getPrototypeOf(headers) === Object.prototype;
    const copied = isRecord ? { ...headers } : headers && new Headers(headers);
    return [url, headers ? { ...init, headers: /** @type {Headers} */ (copied) } : { ...init }];
  },
);

/** @param {{fetch?: typeof fetch}} holder `globalThis`, or a copy of undici. */
function hookFetch(holder) {
  if (holder.fetch && !wrapped.has(holder.fetch)) holder.fetch = watchFetch(holder.fetch);
}

module.exports = { watchFetch, hookFetch };
