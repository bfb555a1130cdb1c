// What the front page shows while there is no bucket.

import { agentUrl } from "./agent.js";
import { html, snippet } from "./dom.js";

/** @type {(overview: Overview) => Element} */
export function welcome({ sources }) {
  const url = String(agentUrl("v1/captures")).replaceAll("'", "%27");
  const command = `curl '${url}' -H "Authorization: Bearer \${RATEWATCH_SENDER_TOKEN:-$RATEWATCH_TOKEN}" -d '{
  "provider": "example", "client": "my-first-capture", "status": 200,
  "headers": {"x-ratelimit-limit": "100", "x-ratelimit-remaining": "42", "x-ratelimit-reset": "60"}
}'`;
  const hasCaptures = sources.some((source) => source.captures > 0);
  const explanation = hasCaptures
    ? "Captures have arrived, but no recent one had rate-limit headers. For a provider that sends none, declare its limits in the config. This capture has them:"
    : "A capture is the status and headers of one API response. Paste this into a terminal, and its bucket appears here:";
  const code = (/** @type {string} */ text) => html("code", {}, text);
  return html(
    "section",
    { id: "welcome", class: "card" },
    html("h1", {}, hasCaptures ? "No live buckets" : "Waiting for the first capture"),
    html("p", {}, explanation),
    snippet(command, "Copy the command"),
    html(
      "p",
      { class: "detail" },
      "If the agent has tokens, put the sender’s in ",
      code("RATEWATCH_SENDER_TOKEN"),
      " first.",
    ),
    html(
      "ul",
      {},
      html("li", {}, "From a Python or Node SDK: wrap the client with ", code("ratewatch.watch(client)")),
      html("li", {}, "From a proxy’s access log: ", code("ratewatch send --follow FILE")),
      html("li", {}, "From OpenTelemetry: export traces to this address"),
      html("li", {}, "To see a simulated storm: ", code("ratewatch demo")),
    ),
  );
}
