// What the list of storms and a storm's own page both say.

import { badge, html } from "./dom.js";
import { clock, duration, instant } from "./words.js";

const DAY = 86400;
const LONGEST_NAME = 28;

/** @type {Record<StormKind, string>} */
export const KINDS = {
  rate_limit: "Rate limit",
  spend_cap: "Spend cap",
  overload: "Overload",
  lowered_limit: "Lowered limit",
};

/** @type {(storm: Storm) => Storm[]} */
export const findingsOf = (storm) => storm.findings ?? [storm];

/** @type {(storm: Storm) => string} */
export const lasted = (storm) => duration(Math.round(storm.end - storm.start));

/** With its date, unless that is the date of `near`. @type {(time: number, near: number) => string} */
export const timeNear = (time, near) => (Math.floor(time / DAY) === Math.floor(near / DAY) ? clock : instant)(time);

/** Both ends are kept, since long names often differ only at one. @type {(name: string | undefined) => Child} */
export function shortName(name) {
  const letters = [...(name ?? "")];
  if (letters.length <= LONGEST_NAME) return name && html("bdi", {}, name);
  const half = LONGEST_NAME / 2;
  return html("bdi", { title: name }, [...letters.slice(0, half), "…", ...letters.slice(1 - half)].join(""));
}

/** @type {(storm: Storm) => Child} */
export const stormBadges = (storm) => [
  storm.ongoing && badge("throttled", "Ongoing"),
  [...new Set(findingsOf(storm).map(({ kind }) => kind))].map((kind) => badge(`kind-${kind}`, KINDS[kind])),
];

/** @type {(storm: Storm) => Child} */
export function stormHeading(storm) {
  const names = [storm.provider, storm.account, storm.model].map((name) => name && [" · ", shortName(name)]);
  return [stormBadges(storm), html("span", { class: "detail" }, `${instant(storm.start)} UTC`, names)];
}

/** @type {(gap: Gap, near: number) => string} */
export function gapText({ start, end, reason }, near) {
  const what = reason === "agent_down" ? "The agent was not running" : "No captures came";
  return `${what} from ${timeNear(start, near)} to ${timeNear(end, start)} (${duration(end - start)}).`;
}
