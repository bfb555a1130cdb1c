// The loopback servers that the tests talk to.
"use strict";

const assert = require("node:assert/strict");
const { once } = require("node:events");
const http = require("node:http");
const { text } = require("node:stream/consumers");
const { setTimeout: sleep } = require("node:timers/promises");
const { flush } = require("../src/index.js");

async function listen(t, handler, port = 0) {
  const server = http.createServer(handler).listen(port, "127.0.0.1");
  await once(server, "listening");
  const stop = () => server.close().closeAllConnections();
  t.after(stop);
  return { url: `http://127.0.0.1:${server.address().port}`, port: server.address().port, stop };
}

const grant = (response) => response.end('{"reservation":"r"}');

async function standIn(t, { onAcquire = grant, port } = {}) {
  const captures = [];
  const handler = async (request, response) => {
    const body = await text(request);
    if (request.url === "/v1/acquire") return onAcquire(response);
    if (request.url === "/v1/captures") captures.push(...JSON.parse(body));
    response.end("{}");
  };
  // Hooks run in order, so this empties the queue before the server stops.
  t.after(() => flush(60_000));
  const server = await listen(t, handler, port);
  return { ...server, captures: async () => (assert.ok(await flush(60_000)), captures) };
}

async function eventually(condition) {
  for (const deadline = Date.now() + 60_000; !condition(); await sleep(10)) assert.ok(Date.now() < deadline);
}

module.exports = { listen, standIn, eventually };
