// Demand against the limit: over time, and by the hour of the week.

import { at, axisCount, frame, plot, roundTimes, roundUp, timeLabel, xLabel, yAxis } from "./charts.js";
import { html, svg } from "./dom.js";
import { amount, count, dotted, instant, known } from "./words.js";

const DAY = 86400;
const WEEKDAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];
/** Where each of the heat map's shades begins, as a share of the limit. */
const SHADES = [0, 0.2, 0.4, 0.6, 0.8, 1];

/** A share of the limit, which may be above 100%. @type {(share: number) => string} */
export const ofLimit = (share) => (share > 0 && share < 0.005 ? "<1%" : `${count(share * 100)}%`);

/** @type {(keys: [string, string][]) => Element} */
const legend = (keys) =>
  html("ul", { class: "legend" }, ...keys.map(([name, text]) => html("li", { class: name }, text)));

/** @type {(bucket: BucketPlan, chart: DemandChart) => Child} */
export function demandChart({ limit, peak = 0, lower_bound: isLeast }, { step, points }) {
  const first = points[0][0];
  const span = points[points.length - 1][0] + step - first;
  const top = roundUp(Math.max(peak, limit ?? 0));
  const x = (/** @type {number} */ time) => (time - first) / span;
  /** @type {(className: string, range: (point: number[]) => number[]) => Element} */
  const bars = (className, range) => {
    const bar = (/** @type {number[]} */ point) => {
      const [from, to] = range(point).map((units) => (1 - units / top).toFixed(4));
      return from === to ? "" : `M${x(point[0])} ${from}V${to}H${x(point[0] + step)}V${from}Z`;
    };
    return svg("path", { class: className, d: points.map(bar).join("") });
  };
  const readout = (/** @type {number[]} */ [time, highest, mean]) => {
    const share = known(limit, (size) => `${ofLimit(highest / size)} of the limit`);
    const text = dotted(
      instant(time).slice(0, step < DAY ? 16 : 10),
      `peak ${isLeast ? "≥" : ""}${amount(highest)}`,
      share,
    );
    const place = { class: "readout", x: at(x(time)), width: at(step / span), height: "100%" };
    return svg("rect", place, svg("title", {}, dotted(text, `mean ${amount(mean)}`)));
  };
  const label = (/** @type {number} */ time) => timeLabel(time, span).slice(0, span > 3 * DAY || span <= DAY ? 5 : 11);
  const y = at(1 - (limit ?? 0) / top);
  return [
    legend([
      ["demand-peak", `Peak of each ${step < DAY ? "hour" : "day"}${isLeast ? ", at least" : ""}`],
      ["demand-mean", "Mean"],
      ["demand-over", "Above the limit"],
    ]),
    frame(
      "chart demand",
      `Demand peaked at ${count(peak)}${isLeast ? " or more" : ""}${known(limit, (size) => `, against a limit of ${count(size)}`)}`,
      yAxis([0, top / 2, top].map(axisCount)),
      plot(
        bars("demand-peak", ([, highest]) => [0, highest]),
        bars("demand-mean", ([, , mean]) => [0, mean]),
        bars("demand-over", ([, highest]) => [Math.min(highest, limit ?? highest), highest]),
      ),
      limit !== undefined && [
        svg("line", { class: "demand-limit", x1: 0, x2: "100%", y1: y, y2: y }),
        svg("text", { class: "demand-limit", x: 4, y, dy: -5 }, `Limit ${amount(limit)}`),
      ],
      roundTimes(first, span).map((time, index) => xLabel(x(time), label(time), index % 2 === 1)),
      points.map(readout),
    ),
  ];
}

/** With no limit, shades are shares of the peak. @type {(bucket: BucketPlan, chart: DemandChart) => Child} */
export function heatMap({ limit, peak = 0 }, { week }) {
  const whole = limit ?? peak * 1.001;
  const hour = (/** @type {number} */ index) => String(index).padStart(2, "0");
  /** @type {(day: string, units: number | null, index: number) => Element} */
  const cell = (day, units, index) => {
    const shade = units === null ? "none" : SHADES.filter((from) => units / whole > from).length - 1;
    const share = units !== null && known(limit, (size) => `${ofLimit(units / size)} of the limit`);
    const title = dotted(`${day} ${hour(index)}:00`, units === null ? "no calls" : amount(units), share);
    return html("td", { class: `heat-${shade}`, title, "aria-label": title });
  };
  const hours = week[0].map((_, index) => html("th", { scope: "col" }, index % 3 === 0 && hour(index)));
  const days = WEEKDAYS.map((day, row) =>
    html("tr", {}, html("th", { scope: "row" }, day), ...week[row].map((units, index) => cell(day, units, index))),
  );
  return [
    html("table", { class: "heat" }, html("thead", {}, html("tr", {}, html("th"), hours)), html("tbody", {}, days)),
    legend(SHADES.map((from, shade) => [`heat-${shade}`, `${ofLimit(from)}+`])),
  ];
}
