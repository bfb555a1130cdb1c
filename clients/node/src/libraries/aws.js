// Hooks for the AWS SDK's HTTP/2 handler, which Bedrock's and Kinesis' clients use. The others send through `node:http`.
"use strict";

const { begin } = require("../call.js");
const { neverThrows } = require("../log.js");
const { pace } = require("../pacing.js");
const { lookUpIn, pairsOf } = require("./headers.js");
const { observe, tapReadable } = require("./raw-body.js");

/** @typedef {import("../call.js").Call} Call */

const beginRequest = neverThrows((/** @type {any} */ { method, protocol, hostname, port, path, headers, body }) => {
  const url = `${protocol}//${hostname}${port ? `:${port}` : ""}${path}`;
  return begin(undefined, method, url, () => ({ header: lookUpIn(headers), body }))?.prepare();
});

const onResponse = neverThrows((/** @type {Call} */ call, /** @type {any} */ { statusCode, headers, body }) => {
  const sink = observe(call, statusCode, pairsOf(headers));
  if (sink) tapReadable(body, sink);
});

/** @param {any} handlers What `@smithy/node-http-handler` exports. */
function hookAws({ NodeHttp2Handler: { prototype } }) {
  const { handle } = prototype;
  prototype.handle = async function (/** @type {unknown} */ request, /** @type {any} */ options) {
    const call = beginRequest(request);
    if (!call) return handle.call(this, request, options);
    await pace(call, options?.abortSignal instanceof AbortSignal ? options.abortSignal : undefined);
    try {
      const result = await handle.call(this, request, options);
      onResponse(call, result.response);
      return result;
    } catch (error) {
      call.finish();
      throw error;
    }
  };
}

module.exports = { hookAws };
