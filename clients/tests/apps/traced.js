// Makes a call with each client under OpenTelemetry, and prints how many spans there were.
"use strict";

const { HttpInstrumentation } = require("@opentelemetry/instrumentation-http");
const { UndiciInstrumentation } = require("@opentelemetry/instrumentation-undici");
const { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } = require("@opentelemetry/sdk-trace-node");

const spans = new InMemorySpanExporter();
const tracer = new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(spans)] });
for (const Instrumentation of [HttpInstrumentation, UndiciInstrumentation])
  new Instrumentation().setTracerProvider(tracer);
const ratewatch = require("ratewatch");
ratewatch.instrument();

async function main() {
  const url = `${process.argv[2]}/users/someone`;
  await (await fetch(url)).text();
  await new Promise((done) => require("node:http").get(url, (response) => response.resume().on("close", done)));
  await ratewatch.flush(60_000);
  console.log(spans.getFinishedSpans().length);
}

main();
