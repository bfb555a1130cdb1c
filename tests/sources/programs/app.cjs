// Calls a model with fetch, and retries its 429 with node:http.
const http = require("node:http");

const url = `${process.argv[2]}/v1/chat/completions?key=CANARY-QUERY`;
fetch(url, { method: "POST", body: "CANARY-PROMPT" })
  .then((response) => response.text())
  .then(() => http.request(url, { method: "POST" }, (response) => response.resume()).end());
