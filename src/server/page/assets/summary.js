// The top of the front page: the headline, which is about everything, and the chips and banners, which follow the filters.

import { STATES } from "./buckets.js";
import { badge, html } from "./dom.js";
import { linkTo, stormLink } from "./route.js";
import { silence } from "./sources.js";
import { count, duration, known, plural } from "./words.js";

/** For the browser's tab. @type {(overview: Overview) => string} */
export function title({ states: { throttled, warning }, ongoing_storms: storms }) {
  if (throttled) return `${count(throttled)} throttled`;
  return warning ? plural(warning, "warning") : storms ? plural(storms, "storm") : "";
}

/** @type {(overview: Overview) => string} */
function headline(overview) {
  const { states, ongoing_storms: storms, ongoing_spend_caps: spendCaps } = overview;
  const buckets = (/** @type {number | undefined} */ many, /** @type {string} */ text) =>
    many && `${plural(many, "bucket")} ${text}`;
  return (
    (spendCaps && `${plural(spendCaps, "account")} out of credit or over a spend cap`) ||
    buckets(states.throttled, "throttled") ||
    buckets(states.warning, "about to run out") ||
    (storms && `${plural(storms, "storm")} not yet over`) ||
    buckets(states.recovering, "recovering") ||
    known(silence(overview), (seconds) => `No captures for ${duration(seconds)}`) ||
    buckets(states.low, "low on headroom") ||
    buckets(states.unknown, "of unknown headroom") ||
    "No throttling expected"
  );
}

/** @type {(overview: Overview, route: Route) => Element} */
export function summary(overview, route) {
  const { matching_states: states, notices } = overview;
  /** @type {(state: string, text: string, buckets: number) => Element} */
  const chip = (state, text, buckets) => {
    const isCurrent = state === (route.params.get("state") ?? "");
    const href = linkTo(route, { state, offset: "", focus: "" });
    const look = `chip ${buckets > 0 ? state : "none"}`;
    const attributes = { class: look, href, "aria-current": isCurrent, "data-key": state };
    return html("a", attributes, html("b", {}, count(buckets)), ` ${text}`);
  };
  const all = Object.values(states).reduce((sum, buckets) => sum + buckets, 0);
  const chips = Object.entries(STATES)
    .filter(([state]) => state !== "unknown" || overview.states.unknown)
    .map(([state, text]) => chip(state, text, states[/** @type {State} */ (state)] ?? 0));
  const toNotices = { type: "button", class: "chip", "data-action": "notices" };
  return html(
    "div",
    { id: "summary", class: "heading summary" },
    html("h1", {}, headline(overview)),
    html(
      "nav",
      { "aria-label": "Buckets by state" },
      chip("", "All", all),
      chips,
      notices.length > 0 && html("button", toNotices, `${plural(notices.length, "notice")} ↓`),
    ),
  );
}

/** @type {(overview: Overview) => Element} */
export function stormBanners({ storms, ongoing_storms: all }) {
  /** @type {(href: string, text: string, action: string) => Element} */
  const banner = (href, text, action) => {
    const parts = [badge("throttled", "Storm"), html("span", {}, text), html("b", {}, `${action} →`)];
    return html("a", { class: "banner throttled", href, "data-key": href }, parts);
  };
  const hidden = all - storms.length;
  return html(
    "div",
    { id: "banners" },
    storms.map((storm) => banner(stormLink(storm), storm.conclusion, "Post-mortem")),
    hidden > 0 && banner("#/storms", `Not shown here: ${plural(hidden, "ongoing storm")}.`, "All storms"),
  );
}
