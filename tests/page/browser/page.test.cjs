const assert = require("node:assert/strict");
const { execFileSync } = require("node:child_process");
const { once } = require("node:events");
const http = require("node:http");
const { test } = require("node:test");
const { agentFor, bucket, names, open, rowCount, storm } = require("./fixtures.cjs");

const MARKUP = `<img src=x onerror="document.title='run'"><b>&amp;`;

test("the empty page gives a command that fills it, when the roles have separate tokens too", async (t) => {
  const env = { RATEWATCH_READER_TOKEN: "read-me", RATEWATCH_SENDER_TOKEN: "send-me" };
  const agent = await agentFor(t, { env });
  const page = await open(t, agent.url, { httpCredentials: { username: "anyone", password: "read-me" } });
  assert.match(await page.textContent("#sources"), /None yet.*Counted since the agent started/);
  const command = await page.locator("#welcome pre").textContent();
  assert.ok(command.startsWith(`curl '${agent.url}/v1/captures'`), command);
  execFileSync("sh", ["-c", command], { env: { PATH: process.env.PATH, ...env }, stdio: "pipe" });
  assert.equal(await page.locator("#buckets .level").textContent(), "42%");
  assert.match(await page.locator("#sources tbody tr").first().textContent(), /^Hooks and logsReporting1/);
});

test("buckets come worst first", async (t) => {
  const agent = await agentFor(t);
  await agent.send([bucket(900, { model: "calm" }), bucket(50, { model: "low" }), ...storm("batch", { model: "hot" })]);
  const page = await open(t, agent.url);
  await rowCount(page, 3);
  assert.deepEqual(await names(page), ["hot requests", "low requests", "calm requests"]);
  assert.deepEqual(await page.locator("#buckets .badge").allTextContents(), ["Throttled", "Low", "OK"]);
  assert.equal(await page.title(), "1 throttled · ratewatch");
  // Headroom fell from full to empty, so the line spans the chart.
  await page.waitForFunction(() => document.querySelector("#close-up .line").getBBox().height > 0.9);
});

test("the forecast is drawn from now down to empty", async (t) => {
  const agent = await agentFor(t, { config: "forecast: {horizon: 10m}" });
  const page = await open(t, agent.url);
  const [start, warning] = [Date.now() / 1000 - 120, page.locator("#close-up.warning")];
  // Two calls a second leave about 380 s, and go on until the page shows the warning.
  for (let sent = 0; !(await warning.isVisible()); await page.waitForTimeout(250)) {
    assert.ok(sent < 400, "no warning came");
    const due = Array.from({ length: Math.floor((Date.now() / 1000 - start) * 2) - sent }, () => ++sent);
    const captures = due.map((call) => bucket(1000 - call, { time: start + call / 2 }));
    for (const { headers } of captures) headers["x-ratelimit-reset"] = Math.floor(start) + 3600;
    await agent.send(captures);
  }
  assert.match(await warning.locator(".verdict").textContent(), /^WarningRuns out in [56] min/);
  await page.getByLabel("Chart period").selectOption("Last hour");
  await warning.getByRole("img", { name: /last 1 h/ }).waitFor();
  assert.match(await warning.locator(".forecast").getAttribute("d"), /^M0\.83\d* 0\.[23]\d*L0\.9\d* 1\.0+$/);
});

test("labels that hold HTML stay text, and fit a phone in light and dark", async (t) => {
  const agent = await agentFor(t);
  const labels = { provider: MARKUP, account: MARKUP, model: MARKUP + "w".repeat(150) };
  const stripped = { url: "https://api.anthropic.com/v1/messages", status: 200, client: MARKUP, headers: {} };
  await agent.send([...storm(MARKUP, labels), stripped]);
  const page = await open(t, agent.url, { viewport: { width: 360, height: 740 } });
  const check = async (...selectors) => {
    for (const selector of selectors) assert.ok((await page.textContent(selector)).includes(MARKUP), selector);
    assert.equal(await page.locator("main img, main [onerror]").count(), 0);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);
  };
  await check("#buckets", "#close-up", "#notices", "#recent-storms", "[name=provider]");
  await page.locator("#buckets a").first().click();
  await page.getByRole("link", { name: "Follow the worst" }).waitFor();
  await page.locator("#recent-storms a").click();
  await check("#spenders", "h1");

  const brightness = () =>
    page.evaluate(() => {
      const { backgroundColor, color } = getComputedStyle(document.body);
      return [backgroundColor, color].map((rgb) => (Number(/\d+/.exec(rgb)) > 128 ? "light" : "dark"));
    });
  assert.deepEqual(await brightness(), ["light", "dark"]);
  await page.emulateMedia({ colorScheme: "dark" });
  assert.deepEqual(await brightness(), ["dark", "light"]);
});

test("10,000 buckets are searched, filtered and paged by keyboard", async (t) => {
  const agent = await agentFor(t);
  const fields = (index) => ({ provider: `api-${index % 4}`, model: `model-${String(index).padStart(5, "0")}` });
  await agent.send(Array.from({ length: 10_000 }, (_, index) => bucket(index < 30 ? index : 500, fields(index))));
  const page = await open(t, agent.url);
  await page.getByText("1–25 of 10,000").waitFor();
  const answer = await page.waitForResponse(/v1\/status/);
  assert.ok((await answer.body()).length < 100_000);

  await page.getByRole("link", { name: "30 Low" }).press("Enter");
  await page.getByText("1–25 of 30").waitFor();
  await page.getByRole("link", { name: "Next" }).press("Enter");
  await rowCount(page, 5);
  assert.equal(await page.evaluate(() => document.activeElement.textContent), "Buckets");
  assert.equal((await names(page))[0], "model-00025 requests");
  await page.getByRole("link", { name: "10,000 All" }).press("Enter");
  await rowCount(page, 25);

  await page.keyboard.press("/");
  await page.keyboard.type("REQUESTS model-0999");
  await rowCount(page, 10);
  await page.getByLabel("Provider").selectOption("api-3");
  await page.reload();
  await rowCount(page, 3);
  assert.deepEqual(await names(page), ["model-09991 requests", "model-09995 requests", "model-09999 requests"]);

  await page.locator("#buckets a").last().press("Enter");
  await page.locator("#close-up h2", { hasText: "model-09999" }).waitFor();
  await page.waitForResponse(/v1\/status/);
  assert.equal(await page.evaluate(() => document.activeElement.textContent), "model-09999 requests");
  await page.getByLabel("Search buckets").fill("no such thing");
  await page.getByText("No bucket matches").waitFor();
});

test("it shows lost headers, unread headers, declared limits and overflow", async (t) => {
  const config = "limits: [{provider: gemini, rpm: 10}]\ncapacity: {max_series: 200}";
  const agent = await agentFor(t, { config });
  const call = (client, status, headers) => ({ url: "https://api.anthropic.com/v1/messages", client, status, headers });
  await agent.send([
    call("direct", 200, { "anthropic-ratelimit-requests-limit": 50, "anthropic-ratelimit-requests-remaining": 49 }),
    call("proxied", 200, {}),
    call("proxied", 429, {}),
    { provider: "odd", status: 200, headers: { "x-ratelimit-mood": "gloomy" } },
    { provider: "gemini", status: 200, headers: {} },
    ...Array.from({ length: 20 }, (_, index) => bucket(999, { model: `flood-${index}` })),
  ]);
  const page = await open(t, agent.url);
  const notice = (kind) => page.textContent(`#notices [data-kind=${kind}]`);
  assert.match(await notice("headers_missing"), /anthropic to proxied had no rate-limit headers, though .* direct/);
  assert.match(await notice("retry_after_missing"), /anthropic to proxied had no retry-after/);
  assert.match(await notice("unread_headers"), /odd .* x-ratelimit-mood/);
  assert.match(await notice("overflow"), /of 200 series/);
  assert.match(await page.locator("#buckets tr", { hasText: "declared" }).textContent(), /gemini.*90%/);
});

test("it works under a proxy's path prefix with a reader token", async (t) => {
  const agent = await agentFor(t, { env: { RATEWATCH_READER_TOKEN: "read-me", RATEWATCH_SENDER_TOKEN: "send-me" } });
  await agent.send(storm("batch"));
  const proxy = http.createServer((request, response) => {
    const target = agent.url + request.url.slice("/tools/limits".length);
    const pass = (answer) => answer.pipe(response.writeHead(answer.statusCode, answer.rawHeaders));
    http.get(target, { headers: request.headers }, pass).on("error", () => response.destroy());
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  t.after(() => proxy.close().closeAllConnections());
  const base = `http://127.0.0.1:${proxy.address().port}/tools/limits/`;
  assert.equal((await fetch(base)).status, 401);

  const page = await open(t, base, { httpCredentials: { username: "anyone", password: "read-me" } });
  await rowCount(page, 1);
  await page.locator("#recent-storms a").click();
  await page.locator("#timeline").waitFor();
});

test("it says when the agent is gone, and carries on when it is back", async (t) => {
  const agent = await agentFor(t);
  await agent.send([bucket(500)]);
  const page = await open(t, agent.url);
  await rowCount(page, 1);
  await agent.stop();
  await page
    .getByRole("alert")
    .getByText(/cannot be reached. These figures are from/)
    .waitFor();
  assert.deepEqual(await names(page), ["shop requests"]);

  await agentFor(t, { listen: new URL(agent.url).host });
  await page.locator("#welcome").waitFor();
  assert.ok(await page.getByRole("alert").isHidden());
});
