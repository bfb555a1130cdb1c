// An application on the real OpenAI SDK that knows nothing of ratewatch. Its job comes as JSON on standard input.
const readline = require("node:readline");
const OpenAI = require("openai");

const { completions } = new OpenAI().chat;
console.log("ready");
readline.createInterface({ input: process.stdin }).once("line", (line) => {
  const job = JSON.parse(line);
  let calls = 0;

  async function call() {
    const content = "word".repeat(job.sizes[calls++ % job.sizes.length]);
    try {
      await completions.create({ model: "gpt-4o", messages: [{ role: "user", content }], user: job.name });
    } catch (error) {
      if (!(error instanceof OpenAI.RateLimitError)) throw error;
    }
  }

  Array.from({ length: job.workers }, async () => {
    for (;;) await call();
  });
  if (job.gap) {
    call();
    setInterval(call, job.gap * 1000);
  }
});
