// Watches a response's body as it comes off the wire, where it may still be compressed.
"use strict";

const zlib = require("node:zlib");

/** @typedef {import("../call.js").Call} Call */
/** @typedef {{feed(chunk: Uint8Array): void, finish(): void}} Sink */

/** @type {Map<string, (() => import("node:stream").Transform) | undefined>} */
const DECODERS = new Map([
  ["gzip", zlib.createUnzip],
  ["x-gzip", zlib.createUnzip],
  ["deflate", zlib.createUnzip],
  ["br", zlib.createBrotliDecompress],
  ["zstd", /** @type {any} */ (zlib).createZstdDecompress],
]);

/**
 * Reports the response, and gives what its body is to be fed to, if the call needs it.
 * @param {Call} call
 * @param {number} status
 * @param {[string, string][]} headers
 * @returns {Sink | undefined}
 */
function observe(call, status, headers) {
  if (!call.responded(status, headers)) return undefined;
  const encoding = headers.find(([name]) => name === "content-encoding")?.[1] ?? "";
  const decoder = DECODERS.get(encoding.toLowerCase())?.();
  if (!decoder) return call;
  const finish = () => call.finish();
  decoder
    .on("data", (chunk) => call.feed(chunk))
    .on("error", finish)
    .on("end", finish);
  return {
    // A copy, since the library may reuse its buffer before the decoder's thread reads it.
    feed: (chunk) => void (decoder.writable && decoder.write(Buffer.from(chunk))),
    finish: () => void (decoder.writable && decoder.end()),
  };
}

/**
 * Sees the chunks as they enter the stream, so it neither reads from it nor changes its mode.
 * @param {any} stream
 * @param {Sink} sink
 */
function tapReadable(stream, sink) {
  for (const chunk of stream.readableBuffer ?? []) sink.feed(chunk);
  const { push } = stream;
  stream.push = (/** @type {any} */ chunk, /** @type {unknown} */ encoding) => {
    if (chunk === null) sink.finish();
    else sink.feed(chunk);
    return push.call(stream, chunk, encoding);
  };
  stream.once("close", () => sink.finish());
}

module.exports = { observe, tapReadable };
