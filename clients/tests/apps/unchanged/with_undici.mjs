import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { Agent, Pool, fetch as undiciFetch, request } from "undici";

const [origin, key, prompt] = process.argv.slice(2);
const path = "/chat/completions";
const pool = new Pool(origin);
const senders = [
  (call) => request(origin + path, call),
  (call) => pool.request({ path, ...call }),
  (call) => undiciFetch(origin + path, call),
  (call) => fetch(origin + path, { ...call, dispatcher: new Agent() }),
];
for (const [index, send] of senders.entries()) {
  const body = JSON.stringify({ model: "model-1", messages: [prompt], max_tokens: 100, stream: index % 2 === 1 });
  for (;;) {
    const response = await send({ method: "POST", headers: { Authorization: `Bearer ${key}` }, body });
    const reply = await text(response.body);
    if ((response.statusCode ?? response.status) === 429) {
      await sleep(30);
    } else {
      console.log(JSON.stringify(reply));
      break;
    }
  }
}
