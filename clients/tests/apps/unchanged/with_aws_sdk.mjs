import * as aws from "@aws-sdk/client-bedrock-runtime";
import { NodeHttpHandler } from "@smithy/node-http-handler";

// Bedrock's client speaks HTTP/2 unless it is given the handler that the SDK's other clients have.
const [url, , prompt] = process.argv.slice(2);
const clients = [{ endpoint: process.env.HTTP2_URL }, { endpoint: url, requestHandler: new NodeHttpHandler() }];
const modelId = "model-1";
const converse = { modelId, messages: [{ role: "user", content: [{ text: prompt }] }] };
converse.inferenceConfig = { maxTokens: 100 };
const invoke = { modelId, body: JSON.stringify({ messages: [prompt], max_tokens: 100 }) };

async function collect(events, read) {
  const texts = [];
  for await (const event of events) texts.push(read(event));
  return texts.join();
}

for (const settings of clients) {
  const bedrock = new aws.BedrockRuntimeClient({ ...settings, maxAttempts: 9 });
  console.log(JSON.stringify((await bedrock.send(new aws.ConverseCommand(converse))).output));
  console.log(await collect((await bedrock.send(new aws.ConverseStreamCommand(converse))).stream, JSON.stringify));
  const { body } = await bedrock.send(new aws.InvokeModelWithResponseStreamCommand(invoke));
  console.log(await collect(body, (event) => Buffer.from(event.chunk.bytes).toString()));
  bedrock.destroy();
}
