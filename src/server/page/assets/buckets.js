// The table of live buckets, and the words for a bucket that the close-up shares with it.

import { headroomChart, meter } from "./charts.js";
import { badge, html, stacked } from "./dom.js";
import { linkTo } from "./route.js";
import { ago, amount, count, fromNow, known, per, percent } from "./words.js";

export const PAGE_SIZE = 25;

/** Worst first. @type {Record<State, string>} */
export const STATES = {
  throttled: "Throttled",
  warning: "Warning",
  recovering: "Recovering",
  low: "Low",
  unknown: "Unknown",
  ok: "OK",
};

/** As the agent's `focus` parameter takes it. @type {(bucket: Bucket) => string} */
export const keyOf = ({ provider, account, model, bucket }) => [provider, account, model, bucket].join("\n");

/** @type {(bucket: Bucket) => Child} */
export const name = ({ provider, model, bucket }) => [
  html("bdi", {}, model ?? provider),
  " ",
  html("bdi", { class: "quota" }, bucket),
];

/** @type {(bucket: Bucket, route: Route) => Child} */
export function owner({ provider, account, model, declared, ambiguous, advisory }, route) {
  const href = linkTo(route, { account: account ?? "", offset: "", focus: "" });
  const tag = (/** @type {string} */ text, /** @type {string} */ title) => [
    " ",
    html("span", { class: "tag", title }, text),
  ];
  return [
    model && provider,
    model && account && " · ",
    account && html("a", { class: "account", href, title: "Show only this account" }, account),
    declared && tag("declared", "The limit comes from the config, not from headers"),
    ambiguous && tag("lowest of several", "The captures do not tell these quotas apart: see the notice"),
    advisory && tag("advisory", "The provider reports this limit, and refuses no call for it"),
  ];
}

/** @type {(bucket: Bucket) => Element} */
export const stateBadge = ({ state, advisory }) => (advisory ? badge("none", "Advisory") : badge(state, STATES[state]));

/** Empty if there is nothing to say. @type {(bucket: Bucket) => string} */
export function outlook({ state, time, headroom, advisory, retry_at, last_throttled, throttle_eta: eta }) {
  if (advisory) return "refuses no calls";
  if (retry_at !== undefined) return `retry ${fromNow(retry_at - time)}`;
  if (state === "throttled" || state === "recovering")
    return known(last_throttled, (at) => `last refused ${ago(time - at)}`);
  if (eta !== undefined) return eta > 0 ? `runs out ${fromNow(eta)}` : "out of room now";
  if (state === "warning") return "a burst may run it out";
  if (state === "unknown") return "headroom not reported";
  return headroom === 0 ? "empty when last seen" : "";
}

/** By the newest response. A declared limit refills by fractions, which no call can use. @type {(bucket: Bucket) => string} */
export function leftOfLimit({ remaining, limit, declared }) {
  const left = known(remaining, (units) => amount(declared ? Math.floor(units) : units));
  return limit === undefined ? left : `${left || "?"} / ${amount(limit)}`;
}

/** @type {(bucket: Bucket) => Child} */
function level({ headroom, assumed_full }) {
  if (headroom === undefined) return "unknown";
  const gauge = html("div", { class: "gauge" }, meter(headroom), html("span", {}, percent(headroom)));
  return assumed_full ? stacked(gauge, "assumed: idle since its reset") : gauge;
}

/** @type {(buckets: Bucket[], focus: Bucket | undefined, route: Route, span: number) => Element} */
export function bucketTable(buckets, focus, route, span) {
  const titles = ["Bucket", "Headroom", "Trend", "Left / limit", "Reset", "Forecast"];
  const row = (/** @type {Bucket} */ bucket) => {
    const key = keyOf(bucket);
    const link = html("a", { href: linkTo(route, { focus: key }), "data-action": "top" }, name(bucket));
    const [top] = bucket.state === "warning" || bucket.state === "throttled" ? (bucket.spenders ?? []) : [];
    const cells = {
      name: stacked(link, owner(bucket, route)),
      level: level(bucket),
      trend: headroomChart(bucket, span, false),
      usage: stacked(
        leftOfLimit(bucket.assumed_full ? { ...bucket, remaining: undefined } : bucket) || "–",
        per(bucket.window),
      ),
      reset: (!bucket.assumed_full && known(bucket.reset_after, fromNow)) || "–",
      outlook: stacked(stateBadge(bucket), [
        outlook(bucket),
        top?.client && html("div", {}, `${top.client} ${percent(top.share)}`),
      ]),
    };
    const tags = Object.entries(cells).map(([column, content]) => html("td", { class: column }, content));
    const isFocus = focus !== undefined && keyOf(focus) === key;
    return html(
      "tr",
      { class: bucket.advisory ? "none" : bucket.state, "aria-current": isFocus, "data-key": key },
      tags,
    );
  };
  const head = html("tr", {}, ...titles.map((title) => html("th", {}, title)));
  return html("table", { id: "buckets" }, html("thead", {}, head), html("tbody", {}, buckets.map(row)));
}

/** @type {(overview: Overview, route: Route) => Child} */
export function pager({ offset, buckets, matching }, route) {
  /** @type {(text: string, to: number) => Element} */
  const step = (text, to) => {
    const href = to > -PAGE_SIZE && to < matching && linkTo(route, { offset: to > 0 ? String(to) : "" });
    return html("a", { class: "button", href, "data-action": href && "list" }, text);
  };
  const range = html("span", {}, `${count(offset + 1)}–${count(offset + buckets.length)} of ${count(matching)}`);
  const steps = [step("Previous", offset - PAGE_SIZE), step("Next", offset + PAGE_SIZE)];
  return matching > buckets.length && html("nav", { class: "pager", "aria-label": "More buckets" }, range, steps);
}
