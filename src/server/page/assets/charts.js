// Charts in SVG. Positions are percentages, so a chart fits any width with no script, and its text keeps its size.

import { html, svg } from "./dom.js";
import { clock, duration, instant, percent } from "./words.js";

/** The share of a live chart that lies before now. The forecast gets the rest. */
const PAST = 5 / 6;
/** A line is broken where reports are further apart than this. */
export const SILENCE = 60;
const DAY = 86400;
const TICKS = [1, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 43200];

/** @typedef {[number, number]} Point */

/** @type {(share: number) => string} */
export const at = (share) => `${(share * 100).toFixed(2)}%`;

/** A bar filled to a share. @type {(share: number) => Element} */
export const meter = (share) =>
  svg("svg", { class: "meter", "aria-hidden": true }, svg("rect", { width: at(share), height: "100%" }));

/** Paths on a unit square that is stretched over the chart. @type {(...paths: Child[]) => Element} */
export const plot = (...paths) => svg("svg", { viewBox: "0 0 1 1", preserveAspectRatio: "none", class: "plot" }, paths);

/** @type {(points: Point[]) => string} */
const through = (points) => points.map(([x, y]) => `${x.toFixed(4)} ${(1 - y).toFixed(4)}`).join("L");

/** Nothing is drawn across a gap. @type {(points: Point[], x: (time: number) => number, gap: number) => Element[]} */
export function area(points, x, gap) {
  /** @type {Point[][]} */
  const runs = [];
  points.forEach(([time, value], index) => {
    if (index === 0 || time - points[index - 1][0] > gap) runs.push([]);
    runs[runs.length - 1].push([x(time), value]);
  });
  const closed = (/** @type {Point[]} */ run) => through([[run[0][0], 0], ...run, [run[run.length - 1][0], 0]]);
  return [
    svg("path", { class: "area", d: runs.map((run) => `M${closed(run)}Z`).join("") }),
    svg("path", { class: "line", d: runs.map((run) => `M${through(run)}h0`).join("") }),
  ];
}

/** @type {(x: number, className: string) => Element} */
export const rule = (x, className) => svg("line", { class: className, x1: at(x), x2: at(x), y1: 0, y2: "100%" });

/** Gridlines with their labels, from the bottom up. @type {(labels: string[]) => Child} */
export const yAxis = (labels) =>
  labels.map((label, index) => {
    const y = at(1 - index / (labels.length - 1));
    return [
      svg("line", { class: "grid", x1: 0, x2: "100%", y1: y, y2: y }),
      svg("text", { x: -8, y, dy: 4, "text-anchor": "end" }, label),
    ];
  });

/** @type {(x: number, label: string, isMinor?: boolean) => Element} */
export function xLabel(x, label, isMinor) {
  const anchor = x < 0.03 ? "start" : x > 0.97 ? "end" : "middle";
  return svg("text", { class: isMinor && "minor", x: at(x), y: "100%", dy: 18, "text-anchor": anchor }, label);
}

/** @type {(className: string, label: string, ...content: Child[]) => Element} */
export const frame = (className, label, ...content) =>
  html("div", { class: className }, svg("svg", { role: "img", "aria-label": label }, content));

/** Headroom until now, and from there the forecast. @type {(bucket: Bucket, span: number, hasAxes: boolean) => Child} */
export function headroomChart({ chart, headroom, time: now, throttle_eta: eta }, span, hasAxes) {
  if (headroom === undefined)
    return hasAxes && html("p", { class: "blank" }, "Headroom needs a limit and a remaining.");
  const x = (/** @type {number} */ time) => Math.max(0, PAST * (1 + (time - now) / span));
  const { step, points: lows } = chart ?? { step: 0, points: [] };
  /** @type {Point[]} */
  const points = lows.map(([start, low]) => [Math.min(now, start + step / 2), low]);
  points.push([now, headroom]);
  const marks = [area(points, x, Math.max(SILENCE, 2 * step))];
  if (eta) {
    const end = Math.min(1, x(now + eta));
    const level = headroom * (1 - (end - PAST) / (x(now + eta) - PAST));
    marks.push([svg("path", { class: "forecast", d: `M${PAST} ${1 - headroom}L${through([[end, level]])}` })]);
  }
  const ticks = [5, 4, 3, 2, 1].map((fifths) => (span * fifths) / 5);
  const lowest = percent(Math.min(...points.map(([, value]) => value)));
  return frame(
    hasAxes ? "chart" : "spark",
    `Headroom over the last ${duration(span)}: lowest ${lowest}, now ${percent(headroom)}`,
    hasAxes && [
      svg("rect", { class: "future", x: at(PAST), width: at(1 - PAST), height: "100%" }),
      yAxis(["0%", "50%", "100%"]),
      ticks.map((before, index) => xLabel(x(now - before), `−${duration(before)}`, index % 2 === 1)),
      xLabel(PAST, "now"),
      svg("text", { class: "minor", x: at((1 + PAST) / 2), y: 0, dy: -7, "text-anchor": "middle" }, "forecast"),
    ],
    plot(marks),
    svg("circle", { class: "dot", cx: at(PAST), cy: at(1 - headroom), r: hasAxes ? 4 : 2.5 }),
  );
}

/** At most six round times within a period. @type {(first: number, span: number) => number[]} */
export function roundTimes(first, span) {
  const step = TICKS.find((seconds) => seconds * 6 > span) ?? Math.ceil(span / 5 / DAY) * DAY;
  const times = Array.from({ length: 6 }, (_, index) => (Math.ceil(first / step) + index) * step);
  return times.filter((time) => time <= first + span);
}

/** @type {(time: number, span: number) => string} */
export const timeLabel = (time, span) => (span > DAY ? instant(time).slice(5, 16) : clock(time));

export const axisCount = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 }).format;

/** The next round number whose half is whole. @type {(value: number) => number} */
export function roundUp(value) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(1, value / 2)));
  return 2 * unit * Math.max(1, Math.ceil(value / 2 / unit));
}
