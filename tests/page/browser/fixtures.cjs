// What every `*.test.cjs` here shares: one browser, an agent and a page for each test, and captures to send.

const assert = require("node:assert/strict");
const { after, before } = require("node:test");
const { launchBrowser, startAgent } = require("./harness.cjs");

let browser;
before(async () => (browser = await launchBrowser()));
after(() => browser.close());

async function agentFor(t, options) {
  const agent = await startAgent(options);
  t.after(agent.stop);
  return agent;
}

/** Fails the test on any script error or policy violation, and on any request but a GET under `base`. */
async function open(t, base, options = {}) {
  const context = await browser.newContext(options);
  const [page, faults] = [await context.newPage(), []];
  page.setDefaultTimeout(60_000);
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (line) => line.text().startsWith("Failed to load resource") || faults.push(line.text()));
  page.on("request", (request) => {
    if (request.method() !== "GET" || !request.url().startsWith(base)) faults.push(request.url());
  });
  t.after(async () => {
    await context.close();
    assert.deepEqual(faults, []);
  });
  await page.goto(base);
  return page;
}

const bucket = (remaining, fields = {}) => ({
  provider: "shop",
  status: 200,
  headers: { "x-ratelimit-limit": 1000, "x-ratelimit-remaining": remaining, "x-ratelimit-reset": 3000 },
  ...fields,
});

/** Over 50 s, `greedy` makes 900 calls and checkout 100. Then checkout is refused 30 times. */
function storm(greedy, fields = {}) {
  const start = Math.floor(Date.now() / 1000) - 60;
  return Array.from({ length: 1030 }, (_, call) => {
    const isRefused = call >= 1000;
    const capture = bucket(Math.max(0, 999 - call), { time: start + call / 20, ...fields });
    capture.headers["x-ratelimit-reset"] = start + 3600;
    if (isRefused) capture.headers["retry-after"] = 3000;
    return { ...capture, status: isRefused ? 429 : 200, client: isRefused || call % 10 === 0 ? "checkout" : greedy };
  });
}

const names = (page) => page.locator("#buckets .name > :first-child a").allTextContents();
const rowCount = (page, rows) =>
  page.waitForFunction((rows) => document.querySelectorAll("#buckets tbody tr").length === rows, rows);

module.exports = { agentFor, bucket, names, open, rowCount, storm };
