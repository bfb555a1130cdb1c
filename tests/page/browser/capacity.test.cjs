const assert = require("node:assert/strict");
const { test } = require("node:test");
const { agentFor, open } = require("./fixtures.cjs");

const DAY = 86400;
const HOSTILE = "<img src=x>";

/** One call at 14:30 UTC on each of the last 20 days, against a limit of 100,000 tokens a minute. */
function days(model, tokens) {
  const today = Math.floor(Date.now() / 1000 / DAY) * DAY;
  return Array.from({ length: 20 }, (_, day) => ({
    provider: "openai",
    model,
    client: "checkout",
    status: 200,
    time: today - (20 - day) * DAY + 14.5 * 3600,
    tokens: tokens(day),
    headers: { "x-ratelimit-limit-tokens": 100_000, "x-ratelimit-remaining-tokens": 100_000 - tokens(day) },
  }));
}

test("the capacity view ranks buckets, draws the chosen one, and answers what-ifs", async (t) => {
  const agent = await agentFor(t);
  const page = await open(t, agent.url);
  await page.getByRole("link", { name: "Capacity" }).click();
  await page.getByRole("heading", { name: "No demand is on record" }).waitFor();

  await agent.send([...days("tight", () => 95_000), ...days(HOSTILE, (day) => 20_000 + 500 * day)]);
  await page.reload();
  await page.getByRole("heading", { name: "1 of 2 limits should be raised" }).waitFor();
  assert.deepEqual(await page.locator("#plans tbody a").allTextContents(), ["tight · tokens", `${HOSTILE} · tokens`]);
  assert.match(await page.locator("#demand pre").textContent(), /^Please raise our tokens limit on tight from 100,000/);
  assert.equal(await page.locator("#demand .readout").count(), 20);
  assert.equal(await page.locator("#week td.heat-4").count(), 7);
  assert.equal(
    await page.locator("#week td.heat-4").first().getAttribute("title"),
    "Mon 14:00 · 95,000 · 95% of the limit",
  );

  await page.getByRole("link", { name: `${HOSTILE} · tokens` }).click();
  await page.getByRole("img", { name: "Demand peaked at 29,500, against a limit of 100,000" }).waitFor();
  assert.match(await page.locator(".findings").textContent(), /growing by .* It reaches the limit/);
  assert.equal(await page.locator("#demand pre, main img").count(), 0);

  await page.locator("#what-if [name=scale]").fill("4");
  await page.getByRole("heading", { name: "2 of 2 limits should be raised at 4 times today's traffic" }).waitFor();
  await page.locator("#what-if [name=backfill]").fill("6000");
  await page.locator("#what-if [name=tokens]").fill("1000");
  await page.getByText("A backfill of 6,000 calls of 1,000 tokens takes 1 h").waitFor();
  await page.reload();
  await page.getByText("A backfill of 6,000 calls").waitFor();
});
