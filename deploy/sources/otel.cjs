// OpenTelemetry for a Node program, with the response headers that ratewatch reads. Keep headers.txt beside this file.
//
//   npm install @opentelemetry/sdk-node @opentelemetry/instrumentation-http @opentelemetry/instrumentation-undici
//   node --require ./otel.cjs app.js
//
// If the program sets up OpenTelemetry already, copy the two `headersToSpanAttributes` options into its setup.
const { readFileSync } = require("node:fs");
const { HttpInstrumentation } = require("@opentelemetry/instrumentation-http");
const { UndiciInstrumentation } = require("@opentelemetry/instrumentation-undici");
const { NodeSDK } = require("@opentelemetry/sdk-node");

const headers = {
  requestHeaders: ["x-stainless-retry-count"],
  responseHeaders: readFileSync(`${__dirname}/headers.txt`, "utf8").trim().split(/\s+/),
};
const sdk = new NodeSDK({
  instrumentations: [
    new UndiciInstrumentation({ headersToSpanAttributes: headers }), // fetch
    new HttpInstrumentation({ headersToSpanAttributes: { client: headers } }),
  ],
});
sdk.start();
process.once("beforeExit", () => sdk.shutdown());
