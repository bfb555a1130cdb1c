// The front page never gives a false all-clear, a wrong bucket or figures that disagree.

const assert = require("node:assert/strict");
const { test } = require("node:test");
const { agentFor, bucket, names, open, rowCount, storm } = require("./fixtures.cjs");

const secondsAgo = (seconds) => Date.now() / 1000 - seconds;
const headline = (page, name) => page.getByRole("heading", { level: 1, name }).waitFor();
const isInView = (page, selector) =>
  page.$eval(selector, (element) => {
    const { top, bottom } = element.getBoundingClientRect();
    return top >= 0 && bottom <= innerHeight;
  });

test("there is no all-clear during an old spend cap or a long Retry-After, whatever the filters", async (t) => {
  const agent = await agentFor(t);
  const refusal = { status: 429, time: secondsAgo(150), headers: {} };
  await agent.send([bucket(900), { provider: "vague", status: 200, headers: { "x-ratelimit-remaining": 7 } }]);
  const page = await open(t, agent.url);
  await headline(page, "1 bucket of unknown headroom");
  assert.deepEqual(await page.locator("#buckets .badge").allTextContents(), ["Unknown", "OK"]);

  await page.getByLabel("Provider").selectOption("shop");
  await agent.send([{ ...refusal, provider: "slow", headers: { "retry-after": 3000 } }]);
  await headline(page, "1 storm not yet over");
  assert.match(await page.textContent("#banners"), /Not shown here: 1 ongoing storm/);
  await agent.send([{ ...refusal, provider: "openai", error_code: "insufficient_quota" }]);
  await headline(page, "1 account out of credit or over a spend cap");
});

test("the close-up names the spenders, and search finds a client or an exact name", async (t) => {
  const agent = await agentFor(t);
  const accounts = ["acct-4", "acct-402", "acct-403"].map((account) => bucket(50, { account, client: "web" }));
  await agent.send([...accounts, ...storm("nightly-batch", { model: "hot" })]);
  const page = await open(t, agent.url);
  await page.locator("#spending").waitFor();
  assert.match(await page.locator("#spending li").first().innerText(), /^nightly-batch.*\s+(8[5-9]|9[0-5])%/);

  const search = page.getByLabel("Search buckets");
  await search.fill("NIGHTLY");
  await rowCount(page, 1);
  assert.deepEqual(await names(page), ["hot requests"]);
  await search.fill("acct-4");
  await rowCount(page, 3);
  const chips = await page.locator("#summary a.chip:not(.none)").allTextContents();
  assert.deepEqual(chips, ["3 All", "3 Low"]);
  await search.fill('"acct-4"');
  await rowCount(page, 1);
  await search.fill("");
  await rowCount(page, 4);
  await page.locator("#buckets").getByRole("link", { name: "acct-4", exact: true }).click();
  await rowCount(page, 1);
  await page.getByRole("link", { name: "Account: acct-4" }).click();
  await rowCount(page, 4);
});

test("the close-up moves to the sooner of two warnings, and a dead link shows no other bucket", async (t) => {
  const agent = await agentFor(t);
  await agent.send([bucket(500, { model: "first" }), bucket(600, { model: "second" })]);
  const page = await open(t, agent.url);
  // Real forecasts would take a minute to cross.
  const etas = { first: 44, second: 50 };
  await page.route(/v1\/status/, async (route) => {
    const overview = await (await fetch(route.request().url())).json();
    for (const row of [...overview.buckets, overview.focus ?? {}]) {
      Object.assign(row, { state: "warning", throttle_eta: etas[row.model] });
    }
    overview.buckets.sort((a, b) => a.throttle_eta - b.throttle_eta);
    await route.fulfill({ json: overview });
  });
  await page.locator("#close-up", { hasText: /first.*Runs out in 44 s/ }).waitFor();
  etas.second = 6;
  await page.locator("#close-up", { hasText: /second.*Runs out in 6 s/ }).waitFor();
  await page.unrouteAll({ behavior: "wait" });

  await page.goto(`${agent.url}/#/?focus=shop%0A%0Aretired%0Arequests`);
  assert.match(await page.textContent("#missing-bucket"), /not live.*shop · retired · requests/);
  assert.equal(await page.locator("#close-up").count(), 0);
});

test("figures agree, and say what is assumed", async (t) => {
  const agent = await agentFor(t);
  const headers = (remaining, reset) => ({
    "ratelimit-limit": "100;w=60",
    "ratelimit-remaining": remaining,
    "ratelimit-reset": reset,
  });
  await agent.send([
    bucket(0, { model: "idle", time: secondsAgo(100), headers: headers(42, 5) }),
    bucket(0, { model: "busy", headers: headers(30, 60) }),
  ]);
  const page = await open(t, agent.url);
  await rowCount(page, 2);
  assert.match(await page.locator("#buckets tr", { hasText: "busy" }).textContent(), /30%.*30 \/ 100/);
  await page.locator("#buckets a", { hasText: "idle" }).click();
  await page.locator("#close-up h2", { hasText: "idle" }).waitFor();
  const figures = await page.textContent("#close-up .figures");
  assert.match(
    figures,
    /^Headroom100%assumed: idle since its resetLeft before the reset42 \/ 100per minute · reported 1 min/,
  );
});

test("the keyboard's focus stays with its bucket when rows change places", async (t) => {
  const agent = await agentFor(t);
  await agent.send(["a", "b", "c"].map((model) => bucket(500, { model })));
  const page = await open(t, agent.url);
  await page.locator("#buckets a", { hasText: "b requests" }).focus();
  for (const [model, remaining, order] of [
    ["c", 50, "cab"],
    ["b", 0, "bca"],
  ]) {
    await agent.send([bucket(remaining, { model, status: remaining ? 200 : 429 })]);
    await page.locator("#buckets tbody tr:first-child", { hasText: `${model} requests` }).waitFor();
    assert.equal((await names(page)).map((name) => name[0]).join(""), order);
    assert.equal(await page.evaluate(() => document.activeElement.textContent), "b requests");
  }
});

test("on a phone, Next and a search with no match keep the filters in view, and nothing overflows", async (t) => {
  const agent = await agentFor(t);
  await agent.send(Array.from({ length: 60 }, (_, index) => bucket(500, { model: `model-${index}` })));
  const page = await open(t, agent.url, { viewport: { width: 320, height: 480 } });
  await page.getByRole("link", { name: "Next" }).click();
  await page.getByText("26–50 of 60").waitFor();
  assert.ok(await isInView(page, "#filters input"));

  await page.getByLabel("Search buckets").fill("no such thing");
  await page.getByText("No bucket matches").waitFor();
  assert.ok(await isInView(page, "#filters input"));
  for (const selector of ["html", "header", "#sources .scroller"]) {
    assert.ok(await page.$eval(selector, (box) => box.scrollWidth <= box.clientWidth), selector);
  }
});
