// Records a HAR file of a page that is refused, retries, loads one file twice, and makes a request that fails.
const { chromium } = require("playwright-core");

const [executablePath, url, path] = process.argv.slice(2);

async function record() {
  const browser = await chromium.launch({ executablePath });
  const context = await browser.newContext({ recordHar: { path } });
  const page = await context.newPage();
  await page.goto(`${url}/page`);
  await page.evaluate(async () => {
    const body = JSON.stringify({ model: "gpt-4o", messages: ["CANARY-PROMPT"] });
    for (const path of ["/v1/chat/completions", "/v1/chat/completions"]) {
      await (await fetch(path, { method: "POST", body })).text();
    }
    for (const path of ["/cached", "/cached"]) await (await fetch(path)).text();
    await fetch("/hang", { signal: AbortSignal.timeout(100) }).catch(() => {});
  });
  await context.close();
  await browser.close();
}

record();
