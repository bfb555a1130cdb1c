import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import axios from "axios";

const [baseURL, key, prompt] = process.argv.slice(2);
const http = axios.create({ baseURL, headers: { Authorization: `Bearer ${key}` }, validateStatus: null });
for (const stream of [false, true, false, true]) {
  const body = { model: "model-1", messages: [prompt], max_tokens: 100, stream };
  const post = () => http.post("/chat/completions", body, { responseType: stream ? "stream" : "json" });
  let response;
  while ((response = await post()).status === 429) await sleep(30);
  console.log(JSON.stringify(stream ? await text(response.data) : response.data));
}
