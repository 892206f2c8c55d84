// @ts-check
// Bars in SVG. Widths are percentages, so they fit any screen while their text keeps its size.

/** @import { Period, Spent } from "loopx" */
/** @import { Child } from "../lib/dom.js" */
/** @import { Tone } from "./basics.js" */

import { h } from "../lib/dom.js";
import { legend } from "./basics.js";

/**
 * @typedef {{ tone: Tone, value: number }[]} Stack
 * @typedef {{ label: string, title: string, stack: Stack }} Bar
 */

/** @param {Stack} stack */
const heightOf = (stack) => stack.reduce((sum, { value }) => sum + value, 0);

/** @param {number} fraction */
const percent = (fraction) => `${(fraction * 100).toFixed(3)}%`;

/**
 * Spending by what came of it.
 * @param {Pick<Period, "all" | "progress" | "fruitless">} period @param {keyof Spent} unit @returns {Stack}
 */
export function byOutcome(period, unit) {
  const [all, progress, fruitless] = [period.all, period.progress, period.fruitless].map((spent) => spent[unit] ?? 0);
  return [
    { tone: "good", value: progress },
    { tone: "bad", value: fruitless },
    { tone: "plain", value: Math.max(0, all - progress - fruitless) },
  ];
}

export const outcomeLegend = () =>
  legend([
    ["good", "Progress"],
    ["bad", "Fruitless"],
    ["plain", "Replans, parked and live turns"],
  ]);

/** One bar on its side. @param {Stack} stack @param {number} whole @param {string} label */
export function meter(stack, whole, label) {
  const scale = Math.max(whole, heightOf(stack)) || 1;
  const parts = stack.map(({ tone, value }, n) =>
    h("rect", {
      "data-tone": tone,
      x: percent(heightOf(stack.slice(0, n)) / scale),
      width: percent(value / scale),
      height: "100%",
    }),
  );
  return h("svg.meter", { role: "img", "aria-label": label }, parts);
}

/**
 * Stacked columns, with a line at the limit if there is one and it would not flatten them.
 * @param {{ label: string, bars: Bar[], format: (value: number) => string, height: number, limit?: number | null, whole?: boolean }} chart
 *   `whole` says that values have no fractions.
 */
export function columns({ label, bars, format, height, limit, whole }) {
  const [top, bottom] = [18, height - 24];
  const highest = Math.max(...bars.map(({ stack }) => heightOf(stack)));
  const limitFits = limit != null && limit <= highest * 8;
  const most = Math.max(highest, limitFits ? limit : 0) || 1;
  const step = Math.max(whole ? 1 : 0, roundStep(most / 4));
  const steps = Math.ceil(most / step);
  const y = (/** @type {number} */ value) => bottom - (value / (steps * step)) * (bottom - top);

  const grid = Array.from({ length: steps + 1 }, (_, n) => [
    h("line.grid", { x2: "100%", y1: y(n * step), y2: y(n * step) }),
    h("text", { x: -8, y: y(n * step) + 4, "text-anchor": "end" }, format(n * step)),
  ]);
  const drawn = bars.map(({ title, stack }, n) => {
    const place = { x: percent((n + 0.14) / bars.length), width: percent(0.72 / bars.length) };
    const parts = stack.map(({ tone, value }, level) =>
      h("rect", { ...place, "data-tone": tone, y: y(heightOf(stack.slice(0, level + 1))), height: bottom - y(value) }),
    );
    return h("g", {}, h("title", {}, title), parts);
  });
  const every = Math.ceil(bars.length / 4);
  const ticks = bars.map(
    (bar, n) => n % every === 0 && h("text", { x: percent((n + 0.14) / bars.length), y: height - 6 }, bar.label),
  );
  const ceiling = limitFits
    ? [
        h("line.limit", { x2: "100%", y1: y(limit), y2: y(limit) }),
        h("text.limit", { x: 2, y: y(limit) - 6 }, `Budget: ${format(limit)}`),
      ]
    : limit != null && h("text.limit", { x: 2, y: top - 6 }, `↑ Budget: ${format(limit)}, far above`);
  return h("div.chart", {}, h("svg", { height, role: "img", "aria-label": label }, grid, drawn, ticks, ceiling));
}

/** @param {string} x */
const baselineMark = (x) => h("line.baseline", { x1: x, x2: x, y2: 14 });

/** @param {string} cx @param {boolean} hollow */
const valueMark = (cx, hollow) => h("circle.reading", { cx, cy: 7, r: 4, "data-hollow": hollow });

/**
 * Values against their baselines, a row each on one scale. They are points, not bars, since the scale need not start at
 * zero. The heading must say in words what its row shows.
 * @param {{ key: string, heading: Child, value: number, baseline?: number | null, hollow: boolean }[]} rows
 * @param {(value: number) => string} format
 */
export function comparison(rows, format) {
  const all = rows.flatMap(({ value, baseline }) => [value, baseline ?? value]);
  const [least, most] = [Math.min(...all), Math.max(...all)];
  // Halved, so that no difference overflows.
  const range = most / 2 - least / 2;
  const x = (/** @type {number} */ value) => percent(range ? (value / 2 - least / 2) / range : 0.5);
  const level = { y1: 7, y2: 7 };
  const drawn = rows.map(({ key, heading, value, baseline, hollow }) => {
    const marks = [
      h("line.track", { x2: "100%", ...level }),
      baseline != null && [h("line.gap", { x1: x(baseline), x2: x(value), ...level }), baselineMark(x(baseline))],
      valueMark(x(value), hollow),
    ];
    return h("li", { key }, h("p.spread.small", {}, heading), h("svg", { height: 14, "aria-hidden": true }, marks));
  });
  const ends = [least, most].map((end) => h("span", {}, format(end)));
  return h(
    "div.comparison",
    {},
    h("ul", {}, drawn),
    range > 0 && h("p.spread.small.muted", { "aria-hidden": true }, ends),
  );
}

/** @param {string} filled @param {string} hollow What each kind of point means. */
export function comparisonLegend(filled, hollow) {
  const entry = (/** @type {Child} */ mark, /** @type {string} */ label) =>
    h("li", {}, h("svg", { width: 10, height: 14, "aria-hidden": true }, mark), label);
  return h(
    "ul.legend",
    {},
    entry(baselineMark("50%"), "Baseline"),
    entry(valueMark("50%", false), filled),
    entry(valueMark("50%", true), hollow),
  );
}

/** The next 1, 2 or 5 times a power of ten. @param {number} rough */
function roundStep(rough) {
  const power = 10 ** Math.floor(Math.log10(rough));
  return power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
}
