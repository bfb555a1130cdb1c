// Measures the CPU time that the hooks add to a call. The last line is JSON.
//
// Usage: node bench.js [CALLS]
//
// Rounds of plain and watched calls take turns on an in-memory fetch, so that no network noise hides the difference.
// Captures go over loopback to a sink in another process.
"use strict";

const { fork } = require("node:child_process");
const { once } = require("node:events");
const http = require("node:http");
const call = require("../tests/bench-call.json");
const { flush, instrument, stats } = require("./src/index.js");

const ROUNDS = 20;
const WARM_UP_ROUNDS = 4;
const [PROVIDER, INTERNAL] = ["http://provider.test/v1/chat/completions", "http://orders.test/v1/orders"];
const REPLY = JSON.stringify({ choices: [{ message: { content: "word ".repeat(200) } }], usage: call.usage });

/** @param {number} promptBytes */
const request = (promptBytes) =>
  JSON.stringify({ messages: [{ role: "user", content: "word ".repeat(promptBytes / 5) }], model: "m" });

/** @param {string} url */
const fetchImpl = async (url) =>
  new Response(REPLY, { headers: url === INTERNAL ? call.internal_headers : call.response_headers });

/** Has the shape of Node's own `fetch`, which the hooks know to send through no other library. */
const plainFetch = function fetch(/** @type {string} */ url) {
  return fetchImpl(url);
};

/** @param {number[]} values */
const median = (values) => Math.round(values.sort((a, b) => a - b)[values.length >> 1] * 10) / 10;

/**
 * Microseconds of CPU a call, in the whole process.
 * @param {typeof fetch} send
 * @param {string} url
 * @param {string} body
 * @param {number} calls
 */
async function measure(send, url, body, calls) {
  const before = process.cpuUsage();
  for (let made = 0; made < calls; made++) {
    await (await send(url, { method: "POST", headers: new Headers(call.request_headers), body })).json();
  }
  await flush(60_000);
  const { user, system } = process.cpuUsage(before);
  return (user + system) / calls;
}

function runSink() {
  const server = http.createServer((request, response) => request.resume().on("end", () => response.end()));
  server.listen(0, "127.0.0.1", () => process.send(server.address().port));
  process.on("disconnect", () => process.exit());
}

async function main() {
  const calls = Math.max(1, Math.floor(Number(process.argv[2] ?? 10_000) / ROUNDS));
  const sink = fork(__filename, ["sink"]);
  const [port] = await once(sink, "message");
  globalThis.fetch = plainFetch;
  instrument({ client: "bench", url: `http://127.0.0.1:${port}` });
  const added = async (url, body, count) => {
    const differences = [];
    for (let round = 0; round < WARM_UP_ROUNDS + ROUNDS; round++) {
      differences.push((await measure(fetch, url, body, count)) - (await measure(plainFetch, url, body, count)));
    }
    return median(differences.slice(WARM_UP_ROUNDS));
  };
  const report = {
    language: "node",
    calls: calls * ROUNDS,
    overhead_us: await added(PROVIDER, request(2000), calls),
    large_prompt_us: await added(PROVIDER, request(400_000), Math.ceil(calls / 10)),
    ignored_host_us: await added(INTERNAL, request(2000), calls),
    captures_received: stats().sent,
  };
  sink.disconnect();
  console.log(JSON.stringify(report));
}

if (process.argv[2] === "sink") runSink();
else main();
