// The front page.

import { getJson } from "./agent.js";
import { PAGE_SIZE, STATES, bucketTable, keyOf, pager } from "./buckets.js";
import { closeUp, missingBucket } from "./close-up.js";
import { html } from "./dom.js";
import { linkTo } from "./route.js";
import { noticeList, sourceList } from "./sources.js";
import { recentStorms } from "./storms.js";
import { stormBanners, summary, title } from "./summary.js";
import { welcome } from "./welcome.js";
import { duration } from "./words.js";

const REFRESH_MS = 1000;
const DEFAULT_SPAN = 300;
const SPANS = { "": "Last 5 min", 3600: "Last hour", 86400: "Last day" };
const RECENT_STORMS = 4;
const RANKS = Object.keys(STATES);
/** By how much another bucket in the same state must be worse for the close-up to move on to it. */
const CLEARLY_SOONER = 3;
const CLEARLY_LOWER = 0.1;

/** What the last refresh of this address showed. */
let shown = { address: "", focus: "", order: [""] };

/** @type {(route: Route) => Promise<View>} */
export async function liveView(route) {
  const { params } = route;
  if (shown.address !== String(params)) shown = { address: String(params), focus: "", order: [] };
  const span = Number(params.get("chart")) || DEFAULT_SPAN;
  const pinned = params.get("focus");
  const search = { ...Object.fromEntries(params), limit: String(PAGE_SIZE), chart: String(span) };
  /** @type {Overview} */
  const overview = await getJson("v1/status", { ...search, focus: pinned || shown.focus });
  // One after the other, since each request may ask for the token. The overview says what is wrong with the history.
  const recent = { limit: String(RECENT_STORMS), provider: params.get("provider"), account: params.get("account") };
  const storms = await getJson("v1/storms", recent).catch(() => undefined);

  const buckets = steadied(overview.buckets);
  const focus = pinned ? overview.focus : followed(overview.focus, overview.buckets);
  shown = { ...shown, focus: focus ? keyOf(focus) : "", order: buckets.map(keyOf) };

  const inFocus = focus ? closeUp(focus, route, span) : pinned && missingBucket(pinned, route);
  const list = buckets.length > 0 ? [bucketTable(buckets, focus, route, span), pager(overview, route)] : noMatch();
  const hasBuckets = overview.total > 0;
  const content = [
    (hasBuckets || overview.ongoing_storms > 0) && summary(overview, route),
    stormBanners(overview),
    inFocus,
    hasBuckets ? [filters(overview, route), html("div", { id: "list", class: "card flush" }, list)] : welcome(overview),
    noticeList(overview.notices),
    html("div", { class: "pair" }, storms && recentStorms(storms), sourceList(overview)),
    html("footer", {}, `ratewatch ${overview.version} · up ${duration(overview.uptime)} · times are UTC`),
  ];
  return { title: title(overview), content, refreshMs: REFRESH_MS };
}

/**
 * The close-up does not flit between buckets that are about as bad.
 * @type {(current: Bucket | undefined, worstFirst: Bucket[]) => Bucket | undefined}
 */
function followed(current, [worst]) {
  if (!current || current.state !== worst?.state) return worst;
  const isClearlyWorse =
    worst.state === "warning"
      ? (worst.throttle_eta ?? Infinity) < (current.throttle_eta ?? Infinity) - CLEARLY_SOONER
      : (worst.headroom ?? 1) < (current.headroom ?? 1) - CLEARLY_LOWER;
  return isClearlyWorse ? worst : current;
}

/** Under the pointer or the keyboard's focus, a row moves only if its state does. @type {(buckets: Bucket[]) => Bucket[]} */
function steadied(buckets) {
  const isHovered = matchMedia("(hover: hover)").matches && document.querySelector("#buckets:hover");
  if (!isHovered && !document.querySelector("#buckets :focus-visible")) return buckets;
  const place = (/** @type {Bucket} */ bucket) => shown.order.indexOf(keyOf(bucket)) + 1 || PAGE_SIZE + 1;
  return [...buckets].sort((a, b) => RANKS.indexOf(a.state) - RANKS.indexOf(b.state) || place(a) - place(b));
}

/** @type {(overview: Overview, route: Route) => Element} */
function filters({ providers }, route) {
  /** @type {(name: string, label: string, choices: string[][], resets?: string) => Element} */
  const menu = (name, label, choices, resets) => {
    const options = choices.map(([value, text]) => html("option", { value }, text));
    return html("select", { name, "aria-label": label, "data-resets": resets }, options);
  };
  const account = route.params.get("account");
  const names = [...new Set([...providers, route.params.get("provider") ?? ""])].filter(Boolean);
  const spans = Object.entries(SPANS).sort(([a], [b]) => Number(a) - Number(b));
  return html(
    "form",
    { id: "filters", role: "search", "data-resets": "focus" },
    html("h2", { tabindex: -1 }, "Buckets"),
    account && html("a", { class: "chip", href: linkTo(route, { account: "", offset: "" }) }, `Account: ${account} ×`),
    html("input", {
      name: "search",
      type: "search",
      "aria-label": "Search buckets",
      placeholder: 'Bucket, client or "exact name"',
      title: "Press / to come here",
      autocomplete: "off",
    }),
    menu("provider", "Provider", [["", "All providers"], ...names.map((name) => [name, name])]),
    menu("chart", "Chart period", spans, ""),
  );
}

/** @type {() => Element} */
const noMatch = () => html("p", { class: "blank" }, "No bucket matches. ", html("a", { href: "#/" }, "Show all"));
