// Workers that each make paced calls in a row. The query of a call names its worker.
import { watch } from "ratewatch";

const job = JSON.parse(process.argv[2]);
const paced = watch(fetch, { pace: true, maxWaitMs: job.max_wait * 1000 || Infinity });

async function work(_, worker) {
  for (let call = 0; call < job.calls; call++) {
    await (await paced(`${job.provider}/chat/completions?${worker}`, { method: "POST", body: '{"model":"m"}' })).text();
  }
}

await Promise.all(Array.from({ length: job.workers }, work));
