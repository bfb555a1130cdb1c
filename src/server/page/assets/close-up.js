// One bucket in close-up: its chart, who is spending it, and its figures.

import { keyOf, leftOfLimit, name, outlook, owner, stateBadge } from "./buckets.js";
import { headroomChart, meter } from "./charts.js";
import { badge, figures, html } from "./dom.js";
import { linkTo } from "./route.js";
import { ago, count, dotted, fromNow, known, per, percent } from "./words.js";

const LIMITERS = {
  token_bucket: "refills steadily",
  fixed_window: "fixed window",
  sliding_log: "sliding window",
  concurrency: "calls in flight",
};
/** A smaller share that no capture accounts for is rounding. */
const SMALLEST_SHARE = 0.01;

/** @type {(route: Route) => Element} */
const unpin = (route) => html("a", { class: "unpin", href: linkTo(route, { focus: "" }) }, "Follow the worst");

/** @type {(bucket: Bucket, route: Route, span: number) => Element} */
export function closeUp(bucket, route, span) {
  const isPinned = route.params.get("focus") === keyOf(bucket);
  const verdict = outlook(bucket) || "no throttling in sight";
  const details = html("div", { class: "detail" }, owner(bucket, route), isPinned && unpin(route));
  return html(
    "section",
    { id: "close-up", class: `card ${bucket.advisory ? "none" : bucket.state}` },
    html(
      "div",
      { class: "heading" },
      html("div", {}, html("h2", {}, name(bucket)), details),
      html("p", { class: "verdict" }, stateBadge(bucket), verdict[0].toUpperCase() + verdict.slice(1)),
    ),
    html("div", { class: "columns" }, headroomChart(bucket, span, true), spending(bucket, route)),
    keyFigures(bucket),
  );
}

/** For a link to a bucket that the agent does not have. @type {(key: string, route: Route) => Element} */
export function missingBucket(key, route) {
  const labels = key.split("\n");
  const storms = linkTo({ path: "storms", params: new URLSearchParams() }, { provider: labels[0], account: labels[1] });
  return html(
    "section",
    { id: "missing-bucket", class: "card" },
    html("h2", {}, "That bucket is not live"),
    html("p", {}, `This agent has no recent response for ${dotted(...labels)}.`),
    html("p", {}, html("a", { href: storms }, "See its storms"), " · ", unpin(route)),
  );
}

/** @type {(bucket: Bucket, route: Route) => Child} */
function spending({ spenders = [], unaccounted_share: unaccounted = 0 }, route) {
  /** @type {(key: string, title: Child, share: number) => Element} */
  const item = (key, title, share) =>
    html(
      "li",
      { "data-key": key },
      title,
      html("div", { class: "gauge" }, meter(share), html("span", {}, percent(share))),
    );
  const items = spenders.map(({ client, share, rising }) => {
    const href = linkTo(route, { search: `"${client}"`, offset: "" });
    const link = client
      ? html("a", { href, title: "Show this client’s buckets" }, client)
      : html("i", {}, "Unnamed clients");
    return item(client, [link, rising && [" ", badge("warning", "Rising")]], share);
  });
  if (unaccounted >= SMALLEST_SHARE) items.push(item("\n", html("i", {}, "Not in any capture"), unaccounted));
  return (
    items.length > 0 && html("div", { id: "spending" }, html("h3", {}, "Who is spending it now"), html("ul", {}, items))
  );
}

/** Each says whether it was reported, assumed or estimated. @type {(bucket: Bucket) => Element} */
function keyFigures(bucket) {
  const { headroom, limiter, declared, assumed_full: isAssumed } = bucket;
  const source = declared ? "counted by the agent" : `reported ${ago(bucket.time - bucket.last_seen)}`;
  return figures([
    ["Headroom", known(headroom, percent), isAssumed ? "assumed: idle since its reset" : source],
    [
      isAssumed ? "Left before the reset" : "Left / limit",
      leftOfLimit(bucket),
      dotted(per(bucket.window), isAssumed && source),
    ],
    ["Demand", known(bucket.utilization, (share) => `${count(share * 100)}%`), "of what the limit sustains"],
    ["Chance of a refusal", known(bucket.throttle_probability, percent), "within the forecast horizon"],
    [
      limiter === "token_bucket" ? "Full again" : "Reset",
      !isAssumed && known(bucket.reset_after, fromNow),
      limiter && LIMITERS[limiter],
    ],
  ]);
}
