// What the page says when it gets no good answer.

const assert = require("node:assert/strict");
const { test } = require("node:test");
const { agentFor, bucket, open, rowCount } = require("./fixtures.cjs");

const TOKENS = { RATEWATCH_READER_TOKEN: "read-me", RATEWATCH_SENDER_TOKEN: "send-me" };

async function openWithBucket(t) {
  const agent = await agentFor(t);
  await agent.send([bucket(500)]);
  const page = await open(t, agent.url);
  await rowCount(page, 1);
  return { agent, page };
}

test("a bad link says so, and offers a way out", async (t) => {
  const { agent, page } = await openWithBucket(t);
  await page.goto(`${agent.url}/#/nowhere`);
  await page.getByRole("heading", { name: "No such page" }).waitFor();
  await page.goto(`${agent.url}/#/?state=bogus`);
  await page.getByRole("heading", { name: "This link is not valid" }).waitFor();
  assert.match(await page.getByRole("alert").textContent(), /state is one of/);
  await page.getByRole("link", { name: "Start over" }).click();
  await rowCount(page, 1);
});

test("a proxy's error or login page is told in plain words", async (t) => {
  const { page } = await openWithBucket(t);
  for (const [answer, words] of [
    [{ status: 502, json: { message: "upstream" } }, "a proxy answered 502"],
    [{ status: 200, body: "<html>Log in</html>" }, "did not come from the agent"],
  ]) {
    await page.route(/v1\/status/, (route) => route.fulfill(answer));
    await page.reload();
    await page.locator("#placeholder", { hasText: words }).waitFor();
  }
});

test("a hung agent is not called live", async (t) => {
  const { page } = await openWithBucket(t);
  await page.route(/v1\/status/, () => {});
  // It shows only until the request times out, and the page then says that the agent cannot be reached.
  await page.getByRole("alert").getByText("slow to answer. These figures are from").waitFor();
  assert.notEqual(await page.textContent("#pulse"), "Live");
});

test("a changed token is asked for once", async (t) => {
  const { page } = await openWithBucket(t);
  await page.clock.install();
  let prompts = 0;
  await page.route(/v1\//, (route) => route.fulfill({ status: 401, json: { error: `prompt ${++prompts}` } }));
  const button = page.getByRole("button", { name: "Enter the token" });
  await button.waitFor();
  const asked = prompts;
  await page.clock.runFor(60_000);
  await page.waitForTimeout(300);
  assert.equal(prompts, asked);
  await page.unrouteAll();
  await button.click();
  await page.locator("#pulse", { hasText: "Live" }).waitFor();
});

test("the sender's token gets the browser to ask again", async (t) => {
  const agent = await agentFor(t, { env: TOKENS });
  const answer = await fetch(agent.url, { headers: { authorization: `Basic ${btoa("anyone:send-me")}` } });
  assert.equal(answer.status, 401);
  assert.match(answer.headers.get("www-authenticate"), /Basic/);
});
