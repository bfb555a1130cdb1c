// What is reporting, and what is missing from the picture.

import { badge, card, html, stacked, table } from "./dom.js";
import { ago, count, duration, known, spaced } from "./words.js";

/** A source that has sent nothing for this long is quiet. */
const QUIET = 60;

/** @type {Record<string, string>} */
const NAMES = {
  captures: "Hooks and logs",
  otlp: "OpenTelemetry",
  litellm: "LiteLLM",
  poll: "Polls",
  demo: "Demo (simulated)",
};

/** For how long every source has been quiet, if they all are. @type {(overview: Overview) => number | undefined} */
export function silence({ sources, time, uptime }) {
  const seconds = Math.min(uptime, ...sources.map(({ last_capture: last = 0 }) => time - last));
  return seconds > QUIET ? seconds : undefined;
}

/** @type {(overview: Overview) => Element} */
export function sourceList({ sources, time, uptime, dropped, refused }) {
  const busiestFirst = [...sources].sort((a, b) => b.captures - a.captures);
  const rows = busiestFirst.map(({ source, captures, last_capture: last }) => {
    const [look, word] =
      last === undefined ? ["none", "None yet"] : time - last > QUIET ? ["low", "Quiet"] : ["ok", "Reporting"];
    return [NAMES[source] ?? source, badge(look, word), count(captures), known(last, (at) => ago(time - at)) || "–"];
  });
  /** @type {(title: string, counts: Record<string, number>) => Child} */
  const losses = (title, counts) => {
    const parts = Object.entries(counts).map(([reason, times]) => `${count(times)} ${spaced(reason)}`);
    return parts.length > 0 && html("p", { class: "detail" }, `${title}: ${parts.join(", ")}`);
  };
  return card(
    "sources",
    "Sources",
    table(["Source", "State", "#Captures", "#Last"], rows),
    html("p", { class: "detail" }, `Counted since the agent started, ${duration(uptime)} ago`),
    losses("Records rejected", dropped),
    losses("Requests rejected", refused),
  );
}

/** @type {(notices: Overview["notices"]) => Child} */
export function noticeList(notices) {
  // Only advice is the agent's own text throughout, so only there do backticks mark code.
  const withCode = (/** @type {string} */ text) =>
    text.split("`").map((part, index) => (index % 2 ? html("code", {}, part) : part));
  const items = notices.map(({ kind, problem, advice }) =>
    html("li", { "data-kind": kind }, stacked(problem, withCode(advice))),
  );
  return items.length > 0 && card("notices", "Notices", html("ul", {}, items));
}
