// Lists of storms.

import { getJson } from "./agent.js";
import { card, html, stacked } from "./dom.js";
import { linkTo, stormLink } from "./route.js";
import { KINDS, gapText, lasted, shortName, stormBadges, stormHeading } from "./storm-words.js";
import { count, instant, plural, spaced } from "./words.js";

const PAGE_SIZE = 50;
const DOWNTIME_ROWS = 10;
const PERIODS = { "12h": "12 hours", "7d": "7 days", "": "All" };
const FILTERS = ["provider", "account", "kind", "from", "to", "since", "until"];
const NO_STORMS = "No storms. When calls are refused, the post-mortem appears here.";

/** @type {(listing: StormListing) => Element} */
export function recentStorms({ storms, total }) {
  const item = (/** @type {Storm} */ storm) =>
    html(
      "li",
      {},
      html("a", { href: stormLink(storm) }, html("div", { class: "meta" }, stormHeading(storm)), storm.conclusion),
    );
  const list =
    storms.length > 0 ? html("ul", { class: "storms" }, storms.map(item)) : html("p", { class: "blank" }, NO_STORMS);
  const more = total > storms.length && html("a", { href: "#/storms" }, `All ${count(total)} storms →`);
  return card("recent-storms", "Recent storms", list, more);
}

/** @type {(route: Route) => Promise<View>} */
export async function stormsView(route) {
  const { from, to, ...params } = Object.fromEntries(route.params);
  const period = { since: from || params.since, until: to ? `${to}T23:59:59.999Z` : params.until };
  /** @type {StormListing} */
  const listing = await getJson("v1/storms", { ...params, ...period, limit: String(PAGE_SIZE) });
  const { storms, total, refused, gaps = [], caveats = [] } = listing;
  const headline = total > 0 ? `${plural(total, "storm")}, ${plural(refused, "call")} refused` : "Storms";
  return {
    title: "Storms",
    content: [
      html("div", { class: "heading summary" }, html("h1", {}, headline), periods(route)),
      filters(storms),
      html(
        "div",
        { hidden: caveats.length === 0 },
        caveats.map((caveat) => html("p", { class: "banner warning" }, caveat)),
      ),
      html(
        "div",
        { id: "storm-list", class: "card" },
        storms.length > 0 ? [stormTable(storms), pager(route, listing)] : noStorms(route),
      ),
      downtime(gaps),
    ],
  };
}

/** A period that the address gives in another way is shown too. @type {(route: Route) => Element} */
function periods(route) {
  const { since = "", until, from, to } = Object.fromEntries(route.params);
  /** @type {(text: string, value: string, isCurrent: boolean) => Element} */
  const chip = (text, value, isCurrent) => {
    const href = linkTo(route, { since: value, until: "", from: "", to: "", after: "" });
    return html("a", { class: "chip", href, "aria-current": isCurrent }, text);
  };
  const other = [!Object.hasOwn(PERIODS, since) && `since ${since}`, until && `until ${until}`]
    .filter(Boolean)
    .join(" ");
  const usual = Object.entries(PERIODS).map(([age, text]) => chip(text, age, age === since && !until && !from && !to));
  return html("nav", { "aria-label": "Period" }, usual, other && chip(`${other} ×`, "", true));
}

/** @type {(storms: Storm[]) => Element} */
function filters(storms) {
  /** @type {(name: "provider" | "account", label: string) => Element} */
  const text = (name, label) => {
    const names = [...new Set(storms.map((storm) => storm[name]))].filter(Boolean);
    const suggestions = html(
      "datalist",
      { id: `${name}s` },
      names.map((value) => html("option", { value })),
    );
    return html(
      "label",
      {},
      label,
      html("input", { name, list: `${name}s`, placeholder: "Any", autocomplete: "off" }),
      suggestions,
    );
  };
  /** @type {(name: string, label: string, options: Record<string, string>) => Element} */
  const menu = (name, label, options) =>
    html(
      "label",
      {},
      label,
      html(
        "select",
        { name },
        Object.entries(options).map(([value, text]) => html("option", { value }, text)),
      ),
    );
  /** @type {(name: string, label: string, replaces: string) => Element} */
  const date = (name, label, replaces) =>
    html(
      "label",
      {},
      label,
      html("input", { name, type: "date", max: "9999-12-31", "data-resets": `after ${replaces}` }),
    );
  return html(
    "form",
    { id: "storm-filters", role: "search", "data-resets": "after" },
    text("provider", "Provider"),
    text("account", "Account"),
    menu("kind", "Kind", { "": "Any", ...KINDS }),
    date("from", "From (UTC)", "since"),
    date("to", "To (UTC)", "until"),
    menu("order", "Order", { "": "Newest first", largest: "Largest first" }),
  );
}

/** @type {(storms: Storm[]) => Element} */
function stormTable(storms) {
  const number = { class: "number" };
  const titles = ["Start (UTC)", "Kind", "Where", "Bucket", "Cause"].map((title) => html("th", {}, title));
  const row = (/** @type {Storm} */ storm) =>
    html(
      "tr",
      { "data-key": storm.id },
      html("td", {}, html("a", { href: stormLink(storm), title: storm.conclusion }, instant(storm.start))),
      html("td", {}, html("div", { class: "meta" }, stormBadges(storm))),
      html("td", {}, stacked([shortName(storm.provider), " ", shortName(storm.model)], shortName(storm.account))),
      html(
        "td",
        {},
        stacked(
          shortName(storm.first_bucket) || "–",
          storm.findings && plural(storm.findings.length - 1, "other limit"),
        ),
      ),
      html("td", {}, stacked(spaced(storm.cause), shortName(storm.culprit))),
      html("td", number, lasted(storm)),
      html("td", number, count(storm.refused)),
    );
  const head = html("tr", {}, titles, html("th", number, "Lasted"), html("th", number, "Refused"));
  return html(
    "div",
    { class: "scroller" },
    html("table", {}, html("thead", {}, head), html("tbody", {}, storms.map(row))),
  );
}

/** @type {(route: Route, listing: StormListing) => Child} */
function pager(route, { storms, total, next }) {
  /** @type {(text: string, after: string) => Element} */
  const link = (text, after) =>
    html("a", { class: "button", href: linkTo(route, { after }), "data-action": "top" }, text);
  const links = [route.params.has("after") && link("First page", ""), next && link("Next page", next)];
  return (
    total > storms.length &&
    html("nav", { class: "pager" }, html("span", {}, `${count(storms.length)} of ${count(total)}`), links)
  );
}

/** @type {(route: Route) => Element} */
function noStorms(route) {
  const isFiltered = [...FILTERS, "after"].some((name) => route.params.has(name));
  return html(
    "p",
    { class: "blank" },
    isFiltered ? ["No storm matches. ", html("a", { href: "#/storms" }, "Show all")] : NO_STORMS,
  );
}

/** @type {(gaps: Gap[]) => Child} */
function downtime(gaps) {
  const longest = [...gaps].sort((a, b) => b.end - b.start - (a.end - a.start)).slice(0, DOWNTIME_ROWS);
  const items = longest.sort((a, b) => b.start - a.start).map((gap) => html("li", {}, gapText(gap, 0)));
  const more =
    gaps.length > items.length &&
    html("p", { class: "detail" }, `${plural(gaps.length - items.length, "shorter gap")} not listed`);
  return gaps.length > 0 && card("downtime", "Storms may be missing from these times", html("ul", {}, items), more);
}
