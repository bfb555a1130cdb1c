// What the package takes from URLs, headers and bodies. The Python package and the agent run the same cases.
"use strict";

const assert = require("node:assert/strict");
const { test } = require("node:test");
const cases = require("../../tests/cases.json");
const prompts = require("../src/prompt.js");
const { safeBody } = require("../src/refusal.js");
const { keepEnds, usage } = require("../src/usage.js");
const redact = require("../src/redact.js");

const endsOf = (body) => keepEnds("", Buffer.from(body));
const kept = (name, value) => redact.headers([[name, value]], "the_secret", [])[name] ?? null;

const readers = {
  endpoint: (url) => redact.endpoint(url).url,
  model: (body) => prompts.model(prompts.parse(body)),
  usage: (body) => usage(endsOf(body)),
  estimate: (body) => prompts.estimate(prompts.parse(Buffer.from(body))),
};
for (const [name, read] of Object.entries(readers)) {
  test(name, () => {
    for (const [input, expected] of cases[name]) assert.deepEqual(read(input) ?? null, expected, input);
  });
}

test("body", () => {
  for (const [status, body, expected] of cases.body) {
    const sent = safeBody(status, endsOf(body))?.replace(/[\s\\]/g, "");
    const found = sent && [...expected.keeps, ...expected.drops].filter((part) => sent.includes(part));
    assert.deepEqual(found, expected?.keeps, body);
  }
});

test("headers", () => {
  for (const name of cases.kept_headers) assert.equal(kept(name, "text"), "text", name);
  for (const name of cases.dropped_headers) assert.equal(kept(name, "text"), null, name);
  for (const [name, value, expected] of cases.header_values) assert.equal(kept(name, value), expected);
  assert.equal(kept("ratelimit", "1".repeat(2000)), null);
});

test("usage is found in bounded memory, however long the stream and wherever it is split", () => {
  const start = 'event: message_start\ndata: {"usage":{"input_tokens":5,"output_tokens":1}}\n\n';
  const end = 'data: {"type":"message_delta","usage":{"output_tokens":7}}\n\n';
  for (const events of [0, 700, 5500, 30_000]) {
    for (const size of [7, 5000, 200_000]) {
      const body = Buffer.from(start + 'data: {"text":"é"}\n\n'.repeat(events) + end);
      let ends = "";
      for (let at = 0; at < body.length; at += size) ends = keepEnds(ends, body.subarray(at, at + size));
      assert.ok(ends.length <= 112 * 1024);
      assert.deepEqual(usage(ends), { input_tokens: 5, output_tokens: 7 });
    }
  }
});
