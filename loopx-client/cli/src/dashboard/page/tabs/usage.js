// @ts-check
// What a goal has spent against its budget, and how much of that was fruitless.

/** @import { Period, Spent, UsageSeries } from "loopx" */
/** @import { Bar, Stack } from "../parts/charts.js" */

import { read } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { HOUR, clock, compact, day, dollars, hoursAgo, spending } from "../lib/format.js";
import { chosen } from "../lib/route.js";
import { empty, section, switcher } from "../parts/basics.js";
import { byOutcome, columns, meter, outcomeLegend } from "../parts/charts.js";

/** @typedef {{ name: string, spent: keyof Spent, budget: "turns" | "tokens" | "cost_usd" | "slots", format: (n: number) => string }} Unit */

/** @type {Unit[]} */
const UNITS = [
  { name: "Turns", spent: "turns", budget: "turns", format: compact },
  { name: "Tokens", spent: "tokens", budget: "tokens", format: compact },
  { name: "Cost", spent: "cost_usd", budget: "cost_usd", format: dollars },
];
/** @type {Unit} */
const SLOTS = { name: "Slots", spent: "slots_spent", budget: "slots", format: compact };

const RANGES = [
  { name: "Budget window", hours: 0, periods: 24 },
  { name: "7 days", hours: 168, periods: 28 },
  { name: "30 days", hours: 720, periods: 30 },
];

/** @type {import("../views/goal.js").Tab} */
export const usage = {
  name: "usage",
  title: "Usage",
  async load(goal) {
    const { hours, periods } = chosen("range", RANGES);
    const [window, longer] = await Promise.all([
      read("getUsage", { goal, periods }),
      hours ? read("getUsage", { goal, periods, since: hoursAgo(hours) }) : undefined,
    ]);
    const unit = chosen("unit", UNITS);
    const limited = window.budget.slots == null ? UNITS : [...UNITS, SLOTS];
    return (view) => [
      section(
        `Against the budget, in a rolling ${window.budget.window}`,
        h("span.muted.small", {}, `Since the start: ${spending(view.spent_in_all)}`),
        h(
          "div.tiles",
          {},
          limited.map((unit) => gauge(window, unit)),
        ),
      ),
      section(
        "Over time",
        h("div.row", {}, switcher("unit", UNITS), switcher("range", RANGES)),
        // The limit holds for one window, so over any other time it would mislead.
        charts(longer ?? window, unit, longer ? null : window.budget[unit.budget]),
      ),
    ];
  },
};

/** @param {UsageSeries} series @param {Unit} unit */
function gauge({ total, budget }, { name, format, ...unit }) {
  const [spent, limit, stack] = [total.all[unit.spent], budget[unit.budget], byOutcome(total, unit.spent)];
  const detail = spent == null ? "No turn has reported a cost" : described(stack, format);
  return h(
    "div.tile.panel",
    {},
    h("p.label", {}, name),
    h(
      "p.figure",
      {},
      spent == null ? "–" : format(spent),
      h("span.unit", {}, limit == null ? " no limit" : ` of ${format(limit)}`),
    ),
    meter(stack, limit ?? 0, detail),
    h("p.muted.small", {}, detail),
  );
}

/** @param {Stack} stack @param {Unit["format"]} format */
const described = ([progress, fruitless], format) =>
  `${format(progress.value)} progress, ${format(fruitless.value)} fruitless`;

/** @param {UsageSeries} series @param {Unit} unit @param {number | null | undefined} limit */
function charts({ total, periods = [] }, { name, spent, format }, limit) {
  if (!total.all[spent])
    return empty(`No ${name.toLowerCase()} to show for this time`, "Usage is what the agents' receipts report.");
  const label = Date.parse(total.to) - Date.parse(total.from) > 48 * HOUR ? day : clock;
  /** @param {Period} period @param {Stack} stack @returns {Bar} */
  const bar = ({ from, to }, stack) => ({
    label: label(from),
    title: `Until ${day(to)}, ${clock(to)}: ${described(stack, format)}`,
    stack,
  });
  const running = periods.map((period, n) => bar(period, byOutcome(together(periods.slice(0, n + 1), spent), spent)));
  // A turn can start in one period and end in the next, so only what has ended can be told apart by period.
  const each = periods.map((period) => bar(period, byOutcome(period, spent).slice(0, 2)));
  const common = { format, whole: spent !== "cost_usd" };
  return h(
    "div.panel.charts",
    {},
    h("div.heading", {}, h("h3", {}, "Running total"), outcomeLegend()),
    columns({
      ...common,
      label: `${name} in all: ${described(byOutcome(total, spent), format)}`,
      bars: running,
      height: 240,
      limit,
    }),
    h("h3", {}, "Progress and fruitless turns in each period"),
    columns({ ...common, label: `${name} in each period`, bars: each, height: 140 }),
  );
}

/** @param {Period[]} periods @param {keyof Spent} unit */
function together(periods, unit) {
  /** @param {"all" | "progress" | "fruitless"} part @returns {Spent} */
  const sum = (part) => ({
    turns: 0,
    tokens: 0,
    slots_spent: 0,
    [unit]: periods.reduce((total, period) => total + (period[part][unit] ?? 0), 0),
  });
  return { all: sum("all"), progress: sum("progress"), fruitless: sum("fruitless") };
}
