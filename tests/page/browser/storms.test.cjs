// The list of storms, and one storm's page.

const assert = require("node:assert/strict");
const { test } = require("node:test");
const { agentFor, open, storm } = require("./fixtures.cjs");

const DAY = 86400;
const today = Math.floor(Date.now() / 1000 / DAY) * DAY;
const date = (time) => new Date(time * 1000).toISOString().slice(0, 10);
const refusal = (fields) => ({ provider: "shop", status: 429, headers: {}, ...fields });

const rows = (page) => page.locator("#storm-list tbody tr");
const rowCount = (page, count) =>
  page.waitForFunction((count) => document.querySelectorAll("#storm-list tbody tr").length === count, count);
const ids = (page) => rows(page).evaluateAll((all) => all.map((row) => row.dataset.key));

test("a storm has a page of its own", async (t) => {
  const agent = await agentFor(t);
  await agent.send(storm("batch", { model: "hot" }));
  const page = await open(t, agent.url, { permissions: ["clipboard-read", "clipboard-write"] });
  await page.locator("#recent-storms a").click();
  await page.locator("#timeline").waitFor();
  await page.reload();
  assert.match(await page.locator("h1").textContent(), /batch spent 90% .* 30 calls were refused/);
  const clients = await page.locator("#spenders tbody tr").allInnerTexts();
  assert.match(clients[0], /^batch Culprit\s+90%/);
  assert.match(clients[1], /^checkout\s+10%\s+30\s/);
  const readouts = await page.locator("#timeline .calls title").allTextContents();
  assert.equal(
    readouts.reduce((sum, text) => sum + Number(/(\d+) refused/.exec(text)[1]), 0),
    30,
  );
  assert.match(await page.locator("#advice").innerText(), /Pace batch.*ratewatch wait --provider shop/s);
  await page.getByRole("button", { name: "Copy as Markdown" }).click();
  assert.match(await page.evaluate(() => navigator.clipboard.readText()), /^# Rate-limit post-mortem/);

  await page.goto(`${agent.url}/#/storms/gone`);
  await page.getByRole("link", { name: "See all storms" }).click();
  await page.getByRole("heading", { name: "1 storm, 30 calls refused" }).waitFor();
});

test("each limit has its own section, and clients that are not listed are counted", async (t) => {
  const agent = await agentFor(t);
  const midnight = today - DAY;
  const throttles = Array.from({ length: 300 }, (_, pod) =>
    refusal({ client: `pod-${pod}`, time: midnight - 10 + pod / 15 }),
  );
  await agent.send([...throttles, refusal({ error_code: "insufficient_quota", client: "web", time: midnight + 20 })]);
  const page = await open(t, agent.url);
  await page.locator("#recent-storms a").click();
  const [throttled, capped] = [0, 1].map((index) => page.locator(".finding").nth(index));
  assert.match(await capped.innerText(), /Spend cap.*web/s);
  const listed = await throttled.locator("tbody tr").count();
  assert.match(await throttled.innerText(), new RegExp(`${300 - listed} smaller clients not listed`));
  assert.match(await throttled.innerText(), new RegExp(`23:59:50 to ${date(midnight)} 00:00:09`));
});

test("the list is filtered, sorted and paged by its address", async (t) => {
  const agent = await agentFor(t);
  const longName = `org-${"long-".repeat(20)}end`;
  // Sixty storms begin at each of two instants, so no page can end at a time alone.
  const many = Array.from({ length: 120 }, (_, number) =>
    refusal({ account: `a${number}`, time: today - (2 + (number % 2)) * DAY }),
  );
  const capped = [1, 2, 3].map((second) =>
    refusal({ provider: "bank", account: longName, error_code: "insufficient_quota", time: today - 5 * DAY + second }),
  );
  await agent.send([...capped, ...many]);
  const page = await open(t, agent.url);
  await page.goto(`${agent.url}/#/storms`);

  const seen = [];
  for (const count of [50, 50, 21]) {
    await page.waitForFunction(
      (last) => ![undefined, last].includes(document.querySelector("#storm-list tbody tr")?.dataset.key),
      seen.at(-50),
    );
    await rowCount(page, count);
    seen.push(...(await ids(page)));
    if (count === 50) await page.getByRole("link", { name: "Next page" }).click();
  }
  assert.equal(new Set(seen).size, 121);
  await rows(page).last().getByRole("link").click();
  await page.locator("#advice").waitFor();
  await page.goBack();
  await rowCount(page, 21);

  await page.getByLabel("Order").selectOption("largest");
  await rowCount(page, 50);
  assert.match(await rows(page).first().innerText(), /Spend cap\s+bank\s+org-long-long-…long-long-end\s/);
  await page.getByLabel("Kind").selectOption("spend_cap");
  await rowCount(page, 1);
  await page.reload();
  await rowCount(page, 1);
  assert.equal(await page.getByLabel("Kind").inputValue(), "spend_cap");

  await page.getByLabel("Kind").selectOption("");
  await page.getByLabel("From").fill(date(today - 3 * DAY));
  await page.getByLabel("To (UTC)").fill(date(today - 3 * DAY));
  await page.getByRole("heading", { name: "60 storms" }).waitFor();
  await page.getByLabel("Account").fill("A7");
  await rowCount(page, 1);
  await page.getByLabel("Provider").fill("bank");
  await page.getByText("No storm matches").waitFor();
});

test("the list shows when the agent was down", async (t) => {
  const agent = await agentFor(t);
  const page = await open(t, agent.url);
  const gaps = [{ start: today - 60, end: today + 60, reason: "agent_down" }];
  await page.route("**/v1/storms?*", (route) => route.fulfill({ json: { storms: [], total: 0, refused: 0, gaps } }));
  await page.goto(`${agent.url}/#/storms`);
  const expected = `The agent was not running from ${date(today - DAY)} 23:59:00 to ${date(today)} 00:01:00 (2 min).`;
  assert.equal(await page.locator("#downtime li").innerText(), expected);
});
