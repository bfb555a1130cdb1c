// The watched fetch from inside a process.
"use strict";

const assert = require("node:assert/strict");
const { once } = require("node:events");
const { text } = require("node:stream/consumers");
const { test } = require("node:test");
const { setTimeout: sleep } = require("node:timers/promises");
const { flush, stats, watch } = require("../src/index.js");
const { reporterFor } = require("../src/reporters.js");
const { eventually, listen, standIn } = require("./servers.js");

const REPLY = JSON.stringify({ usage: { total_tokens: 42 } });
const POST = { method: "POST", body: '{"model":"m"}' };

async function setUp(t, { provider = (_, response) => response.end(REPLY), onAcquire, inner, ...options } = {}) {
  const agent = await standIn(t, { onAcquire });
  const { url } = await listen(t, provider);
  return { url, agent, watched: watch(inner ?? fetch, { url: agent.url, ...options }) };
}

const tokensIn = (captures) => captures.reduce((sum, capture) => sum + (capture.tokens ?? 0), 0);

const waysToRead = {
  text: (response) => response.text(),
  json: async (response) => JSON.stringify(await response.json()),
  arrayBuffer: async (response) => Buffer.from(await response.arrayBuffer()).toString(),
  iteration: (response) => text(response.body),
  pipeThrough: (response) => text(response.body.pipeThrough(new TextDecoderStream())),
  "a new response": (response) => new Response(response.body, response).text(),
  "a reader with its own buffer": async (response) => {
    const reader = response.body.getReader({ mode: "byob" });
    const { value } = await reader.read(new Uint8Array(1000));
    await reader.cancel();
    return Buffer.from(value).toString();
  },
};
for (const [way, read] of Object.entries(waysToRead)) {
  test(`usage is seen through ${way}`, async (t) => {
    const { url, agent, watched } = await setUp(t);
    assert.equal(await read(await watched(url, POST)), REPLY);
    assert.equal(tokensIn(await agent.captures()), 42);
  });
}

test("a response that is never read still counts", async (t) => {
  const { url, agent, watched } = await setUp(t);
  await watched(new Request(url, POST));
  assert.equal((await agent.captures())[0].status, 200);
});

test("the arguments and the response pass through untouched, and the agent's traffic does not", async (t) => {
  const calls = [];
  const response = new Response(REPLY);
  const { url, agent, watched } = await setUp(t, { inner: async (...args) => (calls.push(args), response) });
  assert.equal(await watched(url, POST), response);
  await agent.captures();
  assert.equal(calls.length, 1);
  assert.equal(calls[0][1], POST);
});

test("a refusal looks as it would unwatched, however large", async (t) => {
  const body = JSON.stringify({ error: "x".repeat(500_000) });
  const provider = (request, response) =>
    request.url === "/"
      ? response.writeHead(307, { location: "/to" }).end()
      : response.writeHead(429, "Slow").end(body);
  const { url, agent, watched } = await setUp(t, { provider });
  const describe = async (r) => [r.url, r.redirected, r.type, r.status, r.statusText, r.ok, await r.text()];
  const [plain, refusal] = [await describe(await fetch(url)), await watched(url)];
  assert.deepEqual(await Promise.all([describe(refusal.clone()), describe(refusal)]), [plain, plain]);
  assert.equal((await agent.captures())[0].url, `${url}/to`);
});

for (const status of [200, 429]) {
  test(`an abort in the body of a ${status} reaches the caller alone`, async (t) => {
    const { url, watched } = await setUp(t, { provider: (_, response) => response.writeHead(status).write("{") });
    for (const use of [
      (r) => assert.rejects(r.text(), { name: "AbortError" }),
      (r) => void r.body.cancel(),
      () => {},
    ]) {
      const controller = new AbortController();
      const used = use(await watched(url, { ...POST, signal: controller.signal }));
      await sleep(5);
      controller.abort();
      await used;
    }
  });
}

test("a response that the hook cannot read is returned as it is", async (t) => {
  const odd = { status: 200 };
  const { url, watched } = await setUp(t, { inner: async () => odd });
  assert.equal(await watched(url), odd);
  assert.equal(await watched(null), odd);
});

test("watching twice counts once, and other schemes not at all", async (t) => {
  const { url, agent, watched } = await setUp(t, { client: "old" });
  const sdk = watch({ fetch: watched }, { url: agent.url, client: "new", extraHeaders: ["Connection"] });
  const form = new FormData();
  form.set("model", "whisper-1");
  await sdk.fetch("data:,");
  await sdk.fetch(url, { method: "POST", body: form });
  const seen = (await agent.captures()).map(({ client, model, headers }) => [client, model, headers.connection]);
  assert.deepEqual(seen, [["new", "whisper-1", "keep-alive"]]);
});

test("an abort while waiting frees the place, and rejects as fetch does", async (t) => {
  let waiting;
  const { url, watched } = await setUp(t, { pace: true, onAcquire: (response) => (waiting = response) });
  const controller = new AbortController();
  const call = watched(url, { signal: controller.signal });
  await eventually(() => waiting);
  controller.abort(new RangeError("the caller's reason"));
  await Promise.all([assert.rejects(call, RangeError), once(waiting, "close")]);
});

test("arguments that are reused while a call waits do not change it", async (t) => {
  const provider = (request, response) => response.end(`${request.url} ${request.headers.page}`);
  const { url, watched } = await setUp(t, { pace: true, provider });
  const [address, init] = [new URL(url), { headers: {} }];
  const calls = ["1", "2"].map((page) => {
    address.pathname = init.headers.page = page;
    return watched(address, init).then((response) => response.text());
  });
  assert.deepEqual(await Promise.all(calls), ["/1 1", "/2 2"]);
});

test("a call that gets no response settles its reservation", async (t) => {
  const { url, agent, watched } = await setUp(t, { pace: true, provider: (request) => request.socket.destroy() });
  await assert.rejects(watched(url, POST), TypeError);
  const [{ phase, reservation }] = await agent.captures();
  assert.deepEqual([phase, reservation], ["usage", "r"]);
});

test("the queue is bounded, and delivered when the agent returns", async (t) => {
  const gone = await standIn(t);
  gone.stop();
  const watched = watch(async () => ({ status: 200, headers: [] }), { url: gone.url, pace: true });
  const before = stats();
  for (let number = 0; number < 10_003; number++) await watched(`${gone.url}/${number}`);
  assert.equal(await flush(60_000), false);
  assert.deepEqual(stats(), { sent: before.sent, dropped: before.dropped + 3, queued: 10_000 });

  const returned = await standIn(t, { port: gone.port });
  await eventually(() => stats().queued === 0);
  await eventually(() => !reporterFor(gone.url, undefined).link.isDown);
  await watched(gone.url);
  const captures = await returned.captures();
  assert.deepEqual([captures.length, captures[0].url], [10_001, `${gone.url}/3`]);
  assert.equal(captures.at(-1).reservation, "r", "pacing has resumed");
});

test("a bad target or option is named and not quoted", () => {
  for (const target of [null, {}, class Client {}]) assert.throws(() => watch(target), /can watch an instance/);
  const bad = {
    priority: "canary",
    maxWaitMs: NaN,
    account: 7,
    url: "ftp://canary",
    hosts: [],
    token: "canary\nx",
    maxWait: 1,
  };
  Object.assign(bad, { shard: 7, pace: "false", extraHeaders: [7] });
  for (const [name, value] of Object.entries(bad)) {
    const isClear = ({ message }) => message.includes(name) && !message.includes("canary");
    assert.throws(() => watch(fetch, { [name]: value }), isClear);
  }
});
