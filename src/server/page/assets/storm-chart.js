// A storm's timeline.

import {
  SILENCE,
  area,
  at,
  axisCount,
  frame,
  plot,
  roundTimes,
  roundUp,
  rule,
  timeLabel,
  xLabel,
  yAxis,
} from "./charts.js";
import { html, svg } from "./dom.js";
import { timeNear } from "./storm-words.js";
import { clock, count, dotted, duration, known, percent, plural } from "./words.js";

/** Headroom over calls, on one time axis. @type {(storm: Storm, timeline: Timeline) => Child} */
export function timelineChart(storm, { step, points }) {
  const [first, span, width] = [points[0].time, points.length * step, 1 / points.length];
  const x = (/** @type {number} */ time) => Math.min(1, Math.max(0, (time - first) / span));
  /** @type {(className: string, from: number, to: number) => Element} */
  const band = (className, from, to) =>
    svg("rect", { class: className, x: at(x(from)), width: at(x(to) - x(from)), height: "100%" });
  const lowered = storm.quota?.lowered_at;
  const events = () => [
    storm.gaps.map((gap) => band("gap", gap.start, gap.end)),
    storm.warned_at !== undefined && band("warned", storm.warned_at, storm.model_start ?? storm.start),
    band("refusing", storm.start, storm.end),
    rule(x(storm.start), "first-refusal"),
    lowered !== undefined && rule(x(lowered), "lowered"),
  ];
  const readouts = () =>
    points.map(({ time, served, refused, headroom }) => {
      const level = known(headroom, (share) => `headroom ${percent(share)}`);
      const text = dotted(timeNear(time, storm.start), `${count(served)} served`, `${count(refused)} refused`, level);
      return svg(
        "rect",
        { class: "readout", x: at(x(time)), width: at(width), height: "100%" },
        svg("title", {}, text),
      );
    });

  const levels = points.flatMap(({ time, headroom }) =>
    headroom === undefined ? [] : [/** @type {[number, number]} */ ([time + step / 2, headroom])],
  );
  const peak = roundUp(Math.max(...points.map((point) => point.served + point.refused)));
  /** @type {(className: string, range: (point: Timeline["points"][0]) => number[]) => Element} */
  const bars = (className, range) => {
    const bar = (/** @type {Timeline["points"][0]} */ point) => {
      const [from, to] = range(point).map((calls) => 1 - calls / peak);
      return from === to ? "" : `M${x(point.time) + width * 0.1} ${from}V${to}h${width * 0.8}V${from}Z`;
    };
    return svg("path", { class: className, d: points.map(bar).join("") });
  };
  const legend = [
    ["served", "Served"],
    ["refused", "Refused"],
    storm.warned_at !== undefined && ["warned", "Warning"],
    lowered !== undefined && ["lowered", "Limit lowered"],
    storm.gaps.length > 0 && ["gap", "No data"],
  ];
  return [
    html("ul", { class: "legend" }, ...legend.map((key) => key && html("li", { class: key[0] }, key[1]))),
    levels.length > 0 && [
      html("h3", {}, `Headroom of ${storm.first_bucket ?? "the bucket"}`),
      frame(
        "chart levels",
        "Headroom before and during the storm",
        events(),
        yAxis(["0%", "50%", "100%"]),
        plot(area(levels, x, Math.max(SILENCE, 2 * step))),
        readouts(),
      ),
    ],
    html("h3", {}, `Calls per ${step === 1 ? "second" : duration(step)}`),
    frame(
      "chart calls",
      `${plural(storm.refused, "call")} refused from ${clock(storm.start)} to ${timeNear(storm.end, storm.start)}`,
      events(),
      yAxis([0, peak / 2, peak].map(axisCount)),
      plot(
        bars("served", (point) => [0, point.served]),
        bars("refused", (point) => [point.served, point.served + point.refused]),
      ),
      roundTimes(first, span).map((time, index) => xLabel(x(time), timeLabel(time, span), index % 2 === 1)),
      readouts(),
    ),
  ];
}
