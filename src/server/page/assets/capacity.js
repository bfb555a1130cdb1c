// Which limits demand will outgrow, and what to ask for.

import { getJson } from "./agent.js";
import { demandChart, heatMap, ofLimit } from "./capacity-charts.js";
import { meter } from "./charts.js";
import { badge, card, figures, html, snippet, stacked, table } from "./dom.js";
import { linkTo } from "./route.js";
import { amount, count, dotted, duration, instant, known, per, percent } from "./words.js";

const LISTED = 100;
/** A plan is costly, and changes slowly. */
const REFRESH_MS = 30_000;
const PERIODS = { "7d": "7 days", "": "30 days", "90d": "90 days", "13months": "13 months" };
/** The address's parameters that are passed on to the agent. */
const ASKED = ["since", "until", "scale", "client", "backfill", "tokens"];

/** @type {(bucket: BucketPlan) => string} */
const keyOf = ({ provider, account, model, bucket }) => JSON.stringify([provider, account, model, bucket]);

/** @type {(bucket: BucketPlan) => boolean} */
const isOutgrown = ({ advised_limit: advised = 0, limit = Infinity }) => advised > limit;

/** @type {(bucket: BucketPlan, figure: string) => string} */
const atLeast = (bucket, figure) => (bucket.lower_bound && figure ? `≥${figure}` : figure);

/** @type {(bucket: BucketPlan, units: number | undefined) => string} */
const demand = (bucket, units) => atLeast(bucket, known(units, amount));

/** @type {(bucket: BucketPlan, units: number | undefined) => string} */
const share = (bucket, units) =>
  bucket.limit && units !== undefined ? atLeast(bucket, ofLimit(units / bucket.limit)) : demand(bucket, units);

/** That nothing is refused is only ever said when it is certain. @type {(bucket: BucketPlan) => string} */
function refused(bucket) {
  const text = known(bucket.refused_share, percent);
  if (!bucket.lower_bound || !bucket.refused_share) return text;
  return bucket.refused_share < 0.01 ? "some" : atLeast(bucket, text);
}

/** @type {(bucket: BucketPlan) => string} */
const needed = (bucket) => (bucket.lower_bound ? "cannot tell" : known(bucket.needed_limit, amount));

/** @type {(route: Route) => Promise<View>} */
export async function capacityView(route) {
  const asked = Object.fromEntries(ASKED.map((name) => [name, route.params.get(name)]));
  /** @type {Plan} */
  const plan = await getJson("v1/plan", { ...asked, limit: String(LISTED), charts: "1" });
  const focus = plan.buckets.find((bucket) => keyOf(bucket) === route.params.get("focus")) ?? plan.buckets[0];
  const chips = Object.entries(PERIODS).map(([since, text]) => {
    const isCurrent = since === (asked.since ?? "") && !asked.until;
    return html("a", { class: "chip", href: linkTo(route, { since, until: "" }), "aria-current": isCurrent }, text);
  });
  const [verdict, ...rest] = plan.conclusion.split(/(?<=\.) (?=The tightest)/);
  const content = [
    html(
      "div",
      { class: "heading summary" },
      html("div", {}, html("h1", {}, verdict), html("p", { class: "detail" }, rest)),
      html("nav", { "aria-label": "Period" }, chips),
    ),
    (plan.caveats ?? []).map((caveat) => html("p", { class: "banner warning" }, caveat)),
    whatIf(),
    focus ? [details(focus, await chartOf(focus, asked)), listing(plan, focus, route)] : nothingYet(),
  ];
  return { title: "Capacity", content, refreshMs: REFRESH_MS };
}

/** @type {(bucket: BucketPlan, asked: Record<string, string | null>) => Promise<DemandChart | undefined>} */
async function chartOf(focus, { since, until }) {
  if (focus.chart) return focus.chart;
  const { provider, account = "", model = "", bucket } = focus;
  /** @type {Plan} */
  const plan = await getJson("v1/plan", { since, until, provider, account, model, bucket, limit: "20", charts: "20" });
  return plan.buckets.find((other) => keyOf(other) === keyOf(focus))?.chart;
}

const nothingYet = () =>
  html("p", { class: "card blank" }, "As captures arrive, each bucket's demand is compared with its limit here.");

function whatIf() {
  /** @type {(name: string, label: string, placeholder: string, min?: number) => Element} */
  const field = (name, label, placeholder, min) => {
    const kind = min === undefined ? { type: "text" } : { type: "number", min, step: "any" };
    return html("label", {}, label, html("input", { name, placeholder, autocomplete: "off", ...kind }));
  };
  return html(
    "form",
    { id: "what-if", class: "card", "aria-label": "What if" },
    html("h2", {}, "What if"),
    field("scale", "traffic ×", "1", 0.001),
    field("client", "for", "every client"),
    field("backfill", "with a backfill of", "calls", 1),
    field("tokens", "of", "tokens each", 1),
  );
}

/** @type {(bucket: BucketPlan, chart: DemandChart | undefined) => Child} */
function details(bucket, chart) {
  const { limit, window, peak, clients, request } = bucket;
  const name = dotted(bucket.provider, bucket.account, bucket.model, bucket.bucket);
  const clientRows = clients.map((own) => [own.client, gauge(own.share), gauge(own.peak_share)]);
  return [
    card(
      "demand",
      [name, " ", verdictOf(bucket)],
      figures([
        ["Limit", known(limit, amount), per(window)],
        ["Peak", share(bucket, peak), demand(bucket, peak)],
        ["p99", share(bucket, bucket.p99), demand(bucket, bucket.p99)],
        ["p95", share(bucket, bucket.p95), demand(bucket, bucket.p95)],
        ["Would refuse", refused(bucket), "at today's limit"],
        ["Needed limit", needed(bucket), !bucket.lower_bound && "refuses nothing"],
        ["Backfill", backfill(bucket), bucket.backfill_bound_by && `held back by ${bucket.backfill_bound_by}`],
      ]),
      chart && demandChart(bucket, chart),
      html("ul", { class: "findings" }, ...bucket.findings.map((finding) => html("li", {}, finding))),
      request && [html("h3", {}, "For the provider's form"), snippet(request, "Copy the request")],
    ),
    html(
      "div",
      { class: "pair" },
      chart && card("week", "Highest demand by hour (UTC)", heatMap(bucket, chart)),
      clients.length > 0 && card("askers", "Who asks", table(["Client", "Overall", "At the peaks"], clientRows)),
    ),
  ];
}

/** @type {(plan: Plan, focus: BucketPlan, route: Route) => Element} */
function listing({ buckets, total }, focus, route) {
  const hasBackfill = buckets.some((bucket) => bucket.backfill_bound_by);
  const row = (/** @type {BucketPlan} */ bucket) => {
    const link = { href: linkTo(route, { focus: keyOf(bucket) }), "data-action": "top" };
    const name = html("a", { ...link, "aria-current": bucket === focus }, dotted(bucket.model, bucket.bucket));
    return [
      stacked(name, dotted(bucket.provider, bucket.account)),
      verdictOf(bucket),
      stacked(known(bucket.limit, amount), per(bucket.window)),
      share(bucket, bucket.peak),
      share(bucket, bucket.p95),
      refused(bucket),
      needed(bucket),
      trendOf(bucket),
      ...(hasBackfill ? [backfill(bucket)] : []),
    ];
  };
  const titles = ["Bucket", "Advice", "#Limit", "#Peak", "#p95", "#Refused", "#Needed", "#Trend", "#Backfill"];
  const more = total > buckets.length && `These are the tightest of ${count(total)}. ratewatch plan lists them all.`;
  return card(
    "plans",
    "Tightest first",
    table(titles.slice(0, hasBackfill ? 9 : 8), buckets.map(row)),
    more && html("p", { class: "detail" }, more),
  );
}

/** @type {(bucket: BucketPlan) => Element} */
function verdictOf(bucket) {
  if (bucket.limit === undefined || bucket.advised_limit === undefined) return badge("none", "Cannot tell");
  if (!isOutgrown(bucket)) return badge("ok", "Has room");
  return badge(bucket.refused_share ? "throttled" : "warning", `Ask for ${demand(bucket, bucket.advised_limit)}`);
}

/** @type {(bucket: BucketPlan) => Child} */
function trendOf({ trend }) {
  if (trend?.weekly_growth === undefined) return trend?.direction === "steady" && "steady";
  const growth = `${trend.weekly_growth < 0 ? "−" : "+"}${ofLimit(Math.abs(trend.weekly_growth))} a week`;
  return stacked(
    growth,
    known(trend.reaches_limit_earliest, (time) => `full from ${instant(time).slice(0, 10)}`),
  );
}

/** @type {(bucket: BucketPlan) => string} */
const backfill = ({ backfill_seconds: seconds, backfill_bound_by: bound }) =>
  seconds === undefined ? (bound ? "never" : "") : duration(seconds);

/** @type {(part: number) => Element} */
const gauge = (part) => html("div", { class: "gauge" }, meter(part), html("span", {}, percent(part)));
