// Takes the pictures in docs/images from the running demo. docs/status.md has the command.

const { join } = require("node:path");
const { launchBrowser, startAgent } = require("./harness.cjs");

async function main(folder) {
  const browser = await launchBrowser();
  const demo = await startAgent({ command: "demo" });
  try {
    const page = await browser.newPage({ viewport: { width: 1280, height: 850 }, deviceScaleFactor: 1.5 });
    page.setDefaultTimeout(90_000);
    await page.goto(demo.url);
    await page.locator("#close-up.warning").waitFor();
    await page.waitForTimeout(8000);
    await page.screenshot({ path: join(folder, "page.png") });
    await page.locator("#close-up.recovering").waitFor();
    await page.locator(".banner").click();
    await page.locator("#timeline").waitFor();
    await page.setViewportSize({ width: 1280, height: 935 });
    await page.mouse.move(0, 0);
    await page.screenshot({ path: join(folder, "storm.png") });
  } finally {
    await Promise.all([demo.stop(), browser.close()]);
  }
}

main(process.argv[2]);
