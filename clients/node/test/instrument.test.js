// `instrument` and `scope` from inside a process.
"use strict";

const assert = require("node:assert/strict");
const { once } = require("node:events");
const http = require("node:http");
const { text } = require("node:stream/consumers");
const { test } = require("node:test");
const { setTimeout: sleep } = require("node:timers/promises");
const { brotliCompressSync } = require("node:zlib");
const { instrument, scope, watch } = require("../src/index.js");
const { eventually, listen, standIn } = require("./servers.js");

const LIMITED = { ratelimit: "1" };

/** The provider answers with the status and the headers in the query. */
async function setUp(t, { onAcquire, provider, ...options } = {}) {
  const agent = await standIn(t, { onAcquire });
  const echo = (request, response) => {
    const { status = 200, ...headers } = Object.fromEntries(new URL(request.url, "http://any").searchParams);
    response.writeHead(Number(status), headers).end("{}");
  };
  const { url } = await listen(t, provider ?? echo);
  instrument({ url: agent.url, ...options });
  const seen = async (field) => (await agent.captures()).map((capture) => capture[field]);
  return { agent, seen, url: (query = LIMITED, path = "") => `${url}/${path}?${new URLSearchParams(query)}` };
}

const senders = {
  fetch: async (url) => (await fetch(url)).text(),
  http: async (url) => text((await once(http.get(url), "response"))[0]),
};

for (const [name, get] of Object.entries(senders)) {
  for (const sign of [{ status: 429 }, LIMITED, { status: 400, "x-amzn-errortype": "ThrottlingException" }]) {
    test(`${name} watches a host from its first sign of a limit: ${Object.keys(sign)}`, async (t) => {
      const { url, seen } = await setUp(t, { pace: true });
      for (const query of [{}, { status: 500 }, sign, {}]) await get(url(query));
      assert.deepEqual(await seen("status"), [sign.status ?? 200, 200]);
      assert.deepEqual(await seen("reservation"), [undefined, "r"]);
    });
  }

  test(`${name} skips what the proxy marks, and the agent`, async (t) => {
    const { url, agent, seen } = await setUp(t, { hosts: ["*"] });
    for (const mark of ["Ratewatch-Counted", "Ratewatch-Error"]) await get(url({ [mark]: "1" }));
    await get(`${agent.url}/healthz`);
    assert.deepEqual(await seen("status"), []);
  });

  test(`scopes stay apart under ${name}`, async (t) => {
    const { url, agent } = await setUp(t, { client: "process", account: "a" });
    const call = (client) => sleep(5).then(() => get(url(LIMITED, client)));
    await Promise.all([...["b", "c", "d"].map((client) => scope({ client }, () => call(client))), call("process")]);
    await scope({ client: "e" }, () => scope({ pace: true }, () => call("e")));
    const captures = await agent.captures();
    assert.equal(captures.length, 5);
    for (const { url, client, account, reservation } of captures) {
      assert.deepEqual([url.split("/").at(-1), account, reservation], [client, "a", client === "e" ? "r" : undefined]);
    }
  });
}

test("a list of hosts widens and narrows", async (t) => {
  const lists = { "127.0.0.1": 2, "!127.*": 0, "!*, 127.0.0.1": 2, "127.*,!127.0.0.1": 0, a: 1 };
  for (const [hosts, count] of Object.entries(lists)) {
    const { url, seen } = await setUp(t, { hosts: [hosts] });
    for (const query of [{}, LIMITED]) await senders.fetch(url(query));
    assert.equal((await seen("status")).length, count, hosts);
  }
});

test("a call that `watch` and `instrument` both see counts once, with the options of `watch`", async (t) => {
  const { url, seen } = await setUp(t, { client: "process" });
  const later = (send) => (address) => sleep(1).then(() => send(address));
  const overHttp = async (address) => new Response(await senders.http(address));
  for (const send of [fetch, later(fetch), later(overHttp)]) await watch(send, { client: "object" })(url());
  await scope({ client: "scope" }, () => watch(fetch, { client: "object" })(url()));
  await fetch(url());
  assert.deepEqual(await seen("client"), ["object", "object", "object", "scope", "process"]);
});

test("a compressed reply that nobody reads, to a prompt written in parts, has its model and usage", async (t) => {
  const reply = brotliCompressSync(JSON.stringify({ usage: { total_tokens: 42 } }));
  const provider = (_, response) => response.writeHead(200, { "content-encoding": "br" }).end(reply);
  const { url, agent } = await setUp(t, { provider });
  const request = http.request(url({}, "v1/embeddings"), { method: "POST" });
  request.write('{"model":');
  await once(request.end(Buffer.from('"m"}')), "response");
  const captures = await agent.captures();
  await eventually(() => captures.some(({ model, tokens }) => model === "m" && tokens === 42));
});

test("a request with no listener still throws its response away", async (t) => {
  const { url, seen } = await setUp(t);
  await once(http.get(url()), "close");
  assert.deepEqual(await seen("status"), [200]);
});

test("destroying a request that waits frees its place, and sends nothing", async (t) => {
  let waiting;
  const onAcquire = (response) => (waiting = response);
  const { url } = await setUp(t, { hosts: ["*"], pace: true, onAcquire, provider: assert.fail });
  const request = http.get(url());
  await eventually(() => waiting);
  request.destroy(new RangeError("the caller's reason"));
  await Promise.all([assert.rejects(once(request, "response"), RangeError), once(waiting, "close")]);
});
