// Watches a `fetch` response's body. `response.clone()` will not do: it buffers a stream that nobody reads, makes the caller's
// cancel wait for ours, and turns an abort into an unhandled rejection.
"use strict";

const { ERROR_BODY_WAIT_MS } = require("../call.js");

/** @typedef {import("../call.js").Call} Call */
/** @typedef {{done?: boolean, value?: unknown}} Step */

const MAX_READ_AHEAD_BYTES = 64 * 1024;
const native = ReadableStream.prototype;

/**
 * @template {Step} Result
 * @param {Call} call
 * @param {Promise<Result>} pending
 */
function observed(call, pending) {
  return pending.then(
    (step) => {
      call.feed(step.value);
      if (step.done) call.finish();
      return step;
    },
    (error) => {
      call.finish();
      throw error;
    },
  );
}

/**
 * Sees the chunks as the stream's owner reads them, and reads nothing ahead. `text()` and `json()` use `getReader`.
 * @param {ReadableStream} stream
 * @param {Call} call
 */
function tapStream(stream, call) {
  /** @type {any} */
  const patched = stream;
  /** @param {any} options */
  patched.getReader = (options) => {
    /** @type {any} */
    const reader = native.getReader.call(stream, options);
    const { read, cancel } = reader;
    reader.read = (/** @type {unknown[]} */ ...view) => observed(call, read.apply(reader, view));
    reader.cancel = (/** @type {unknown} */ reason) => (call.finish(), cancel.call(reader, reason));
    return reader;
  };
  /** @param {any} options */
  patched.values = patched[Symbol.asyncIterator] = (options) => {
    /** @type {any} */
    const iterator = native.values.call(stream, options);
    const { next, return: leave } = iterator;
    iterator.next = () => observed(call, next.call(iterator));
    iterator.return = (/** @type {unknown} */ value) => observed(call, leave.call(iterator, value));
    return iterator;
  };
  patched.cancel = (/** @type {unknown} */ reason) => (call.finish(), native.cancel.call(stream, reason));
  // Piping bypasses the reader's methods, so the chunks take one more step.
  const relayed = () => {
    const relay = new TransformStream({
      transform: (chunk, controller) => (call.feed(chunk), controller.enqueue(chunk)),
    });
    const finish = () => call.finish();
    native.pipeTo.call(stream, relay.writable).then(finish, finish);
    return relay.readable;
  };
  for (const method of /** @type {const} */ (["pipeThrough", "pipeTo"])) {
    patched[method] = (/** @type {any} */ destination, /** @type {any} */ options) =>
      Reflect.apply(native[method], stream.locked || options?.preventCancel ? stream : relayed(), [
        destination,
        options,
      ]);
  }
}

/**
 * The SDKs cancel a refusal's body unread when they retry, and many callers ignore it. So its start is read at once,
 * and the caller gets an equal response that replays it.
 * @param {Response} response
 * @param {ReadableStream} source
 * @param {Call} call
 */
function readAhead(response, source, call) {
  /** @type {ReadableStreamDefaultController} */
  let output;
  let isCancelled = false;
  let hasEnded = false;
  let size = 0;
  const forward = async () => {
    const { done, value } = await observed(call, reader.read());
    hasEnded = done;
    size += value?.length ?? 0;
    if (isCancelled) return;
    if (done) output.close();
    else output.enqueue(value);
  };
  const body = new ReadableStream({
    async start(controller) {
      output = controller;
      // The source stays untouched until the new response has been made.
      await undefined;
      while (!hasEnded && size < MAX_READ_AHEAD_BYTES) await forward();
    },
    pull: forward,
    cancel(reason) {
      isCancelled = true;
      if (!hasEnded) setTimeout(() => reader.cancel(reason).catch(() => {}), ERROR_BODY_WAIT_MS).unref();
    },
  });
  const Kind = /** @type {typeof Response} */ (response.constructor);
  const replay = disguise(new Kind(body, { status: response.status, headers: response.headers }), response);
  const reader = source.getReader();
  return replay;
}

/**
 * Gives a response what its constructor cannot set.
 * @param {Response} copy
 * @param {Response} original
 * @returns {Response}
 */
function disguise(copy, original) {
  const { url, redirected, type, statusText, headers } = original;
  const clone = () => disguise(Object.getPrototypeOf(copy).clone.call(copy), original);
  for (const [name, value] of Object.entries({ url, redirected, type, statusText, headers, clone })) {
    Object.defineProperty(copy, name, { value, configurable: true, writable: true });
  }
  return copy;
}

/**
 * @param {Response} response
 * @param {Call} call
 * @returns {Response} What the caller gets.
 */
function tap(response, call) {
  const { body, status } = response;
  const isPage = status >= 400 && response.headers.get("content-type")?.includes("html");
  if (!(body instanceof ReadableStream) || body.locked || isPage || status > 599) call.finish();
  else if (status >= 400) return readAhead(response, body, call);
  else tapStream(body, call);
  return response;
}

module.exports = { tap };
