import { createAnthropic } from "@ai-sdk/anthropic";
import { createOpenAI } from "@ai-sdk/openai";
import { generateText, streamText } from "ai";

const [url, apiKey, prompt] = process.argv.slice(2);
globalThis.AI_SDK_LOG_WARNINGS = false;
const settings = { baseURL: `${url}/v1`, apiKey };
for (const model of [createOpenAI(settings).chat("model-1"), createAnthropic(settings)("model-1")]) {
  const call = { model, prompt, maxOutputTokens: 100, maxRetries: 5 };
  console.log((await generateText(call)).text);
  console.log(await streamText(call).text);
}
