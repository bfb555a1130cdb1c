// One storm's post-mortem.

import { AgentError, getJson, getText } from "./agent.js";
import { meter } from "./charts.js";
import { badge, card, figures, html, placeholder, snippet, table } from "./dom.js";
import { timelineChart } from "./storm-chart.js";
import { findingsOf, gapText, lasted, stormHeading, timeNear } from "./storm-words.js";
import { amount, count, dotted, duration, known, per, percent, plural, spaced } from "./words.js";

const CLIENT_ROWS = 20;

/** @type {(id: string) => Promise<View>} */
export async function stormView(id) {
  const path = `v1/storms/${encodeURIComponent(id)}`;
  /** @type {[Storm, string] | undefined} */
  const found = await Promise.all([getJson(path), getText(path, { format: "markdown" })]).catch((error) => {
    if (error instanceof AgentError && error.status === 404) return undefined;
    throw error;
  });
  if (!found) {
    const all = html("a", { href: "#/storms" }, "See all storms");
    return {
      title: "No such storm",
      content: placeholder("No such storm", "It may have aged out of the history. ", all),
    };
  }
  const [storm, markdown] = found;
  const { timeline, findings } = storm;
  return {
    title: `Storm at ${storm.provider}`,
    content: [
      html(
        "div",
        { class: "lead" },
        html("div", { class: "meta" }, stormHeading(storm)),
        html("h1", {}, storm.conclusion),
      ),
      !findings && html("div", { class: "card" }, keyFigures(storm)),
      timeline && timeline.points.length > 0 && card("timeline", "Timeline", timelineChart(storm, timeline)),
      findings ? findings.map(findingSection) : spenders(storm, "spenders"),
      advice(storm),
      html("div", { class: "pair" }, details(storm), unknowns(storm)),
      card("markdown", "For the incident review", snippet(markdown, "Copy as Markdown")),
    ],
  };
}

/** @type {(finding: Storm, index: number) => Element} */
const findingSection = (finding, index) =>
  html(
    "section",
    { class: "finding" },
    html(
      "div",
      { class: "lead" },
      html("div", { class: "meta" }, stormHeading(finding)),
      html("p", {}, finding.conclusion),
    ),
    html("div", { class: "card" }, keyFigures(finding)),
    spenders(finding, `spenders-${index}`),
  );

/** @type {(storm: Storm) => Child} */
function advice({ advice: steps }) {
  const items = steps?.map(({ text, paste }) => html("li", {}, text, paste && snippet(paste, "Copy this step")));
  return items && card("advice", "What to do", html("ol", {}, items));
}

/** @type {(storm: Storm) => Element} */
function keyFigures(storm) {
  const { quota = { headroom_before: [] }, warned_at: warnedAt } = storm;
  const { limit, window, needed_limit: needed } = quota;
  const clock = (/** @type {number} */ time) => timeNear(time, storm.start);
  const couldWarn = !storm.backlog && !storm.reason && storm.kind !== "spend_cap" && storm.kind !== "overload";
  const lead = known(warnedAt, (at) => `${duration(Math.round((storm.model_start ?? storm.start) - at))} ahead`);
  const factor = needed !== undefined && limit !== undefined && `${(needed / limit).toFixed(1)}× the limit`;
  return figures([
    ["Refused", plural(storm.refused, "call"), storm.ongoing && "so far"],
    ["Lasted", lasted(storm), `${clock(storm.start)} to ${clock(storm.end)}`],
    [
      storm.reason ? "Limit" : "Ran out first",
      storm.first_bucket,
      dotted(
        known(limit, (size) => `limit ${amount(size)} ${per(window)}`),
        quota.inferred && "inferred",
      ),
    ],
    [
      "Forecast",
      lead || (couldWarn && "No warning"),
      known(warnedAt, (at) => `${storm.backlog ? "would have warned" : "warned"} at ${clock(at)}`),
    ],
    [
      "Would have been enough",
      known(needed, amount) || known(quota.needed_at_least, (least) => `Over ${amount(least)}`),
      dotted(
        per(window),
        factor,
        quota.needed_limit_is_estimated && "estimated",
        quota.needed_limit_counts_retries && "less if calls were retries",
        quota.culprit_takes_any_limit && "the culprit would have sent more",
      ),
    ],
    ["Enough without the culprit", known(quota.needed_by_others, amount), per(window)],
  ]);
}

/** @type {(storm: Storm, id: string) => Element} */
function spenders({ clients, unlisted_clients: notSent = 0, spending, cause, culprit, start }, id) {
  const mostRefused = [...clients].sort((a, b) => b.refused - a.refused).slice(0, CLIENT_ROWS / 2);
  const listed = clients.filter((part, rank) => rank < CLIENT_ROWS || (part.refused > 0 && mostRefused.includes(part)));
  /** @type {(share: number, look: string) => Element} */
  const gauge = (share, look) =>
    html("div", { class: `gauge ${look}` }, meter(share), html("span", {}, percent(share)));
  /** @type {Child[][]} */
  const rows = listed.map(({ client, share, spent, served, refused, retries }) => {
    const isCulprit = client !== undefined && client === culprit;
    const counts = [served, retries.count, retries.count === undefined ? retries.sent_during_wait : retries.early];
    return [
      [html("bdi", {}, client ?? "(unnamed)"), " ", isCulprit && badge("throttled", "Culprit")],
      spending.total === 0 ? "–" : gauge(share, isCulprit ? "throttled" : ""),
      count(refused),
      spending.total === 0 ? "–" : count(spent),
      ...counts.map((calls) => known(calls, count) || "–"),
    ];
  });
  const unseen = spending.unseen_share;
  if (unseen) {
    rows.push([
      html("i", {}, cause === "unseen_consumer" ? "Unseen consumers" : "In no capture"),
      gauge(unseen, "none"),
      "–",
      count(unseen * spending.total),
      "–",
      "–",
      "–",
    ]);
  }
  const unit = spending.unit === "other" ? "units" : spaced(spending.unit);
  const unlisted = clients.length - listed.length + notSent;
  const note = dotted(
    `From ${timeNear(spending.since, start)} to the last refusal`,
    spending.estimated && "spending is estimated from headers",
    unlisted > 0 && `${plural(unlisted, "smaller client")} not listed`,
  );
  const titles = ["Client", "Share", "#Refused", `#Spent (${unit})`, "#Served", "#Retries", "#Sent too early"];
  return card(
    id,
    "Who spent the quota, and who was refused",
    html("div", { class: "spenders" }, table(titles, rows)),
    html("p", { class: "detail" }, note),
  );
}

/** @type {(storm: Storm) => Element} */
function details({ quota, waits, retries, buckets, start }) {
  const clock = (/** @type {number} */ time) => timeNear(time, start);
  const before = quota?.headroom_before.map(({ seconds, headroom }) => `${percent(headroom)} at −${duration(seconds)}`);
  const range = waits && [...new Set([waits.min, waits.max].map(duration))].join(" to ");
  const refusing = buckets.map(
    ({ model, bucket, refused }) => `${model ?? ""} ${bucket ?? "unnamed limit"} (${count(refused)})`,
  );
  const retrying = dotted(
    known(retries.count, (all) => `${count(all)} in all`),
    known(retries.amplification, (factor) => `${factor.toFixed(1)} attempts per call`),
    known(retries.early, (early) => `${count(early)} sent before Retry-After had passed`),
    retries.count === undefined &&
      known(retries.call_rate_growth, (factor) => `calls came ${factor.toFixed(1)}× as fast as before`),
  );
  const facts = {
    "Headroom before": before?.join(" · "),
    "Limit lowered": known(quota?.lowered_from, (from) => `from ${amount(from)} at ${known(quota?.lowered_at, clock)}`),
    "Waits asked for": waits ? `${range}, on ${plural(waits.count, "refusal")}` : "No refusal said how long to wait",
    Retries: retrying,
    "All that refused": buckets.length > 1 && refusing.join(" · "),
  };
  const items = Object.entries(facts).map(([name, text]) => text && [html("dt", {}, name), html("dd", {}, text)]);
  return card("details", "Details", html("dl", { class: "facts" }, items));
}

/** @type {(storm: Storm) => Child} */
function unknowns(storm) {
  const lines = findingsOf(storm).flatMap(({ gaps, unknowns }) => [
    ...gaps.map((gap) => gapText(gap, storm.start)),
    ...unknowns,
  ]);
  const items = [...new Set(lines)].map((text) => html("li", {}, text));
  return items.length > 0 && card("unknowns", "Gaps, and what cannot be known", html("ul", {}, items));
}
