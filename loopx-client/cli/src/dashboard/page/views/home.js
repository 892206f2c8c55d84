// @ts-check
// Across all goals: what needs the owner, what was achieved, and what it cost.

/** @import { BoardCard, GoalReport, Spent } from "loopx" */
/** @import { Child } from "../lib/dom.js" */
/** @import { View } from "../main.js" */

import { read } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { compact, count, dollars, dotted, hoursAgo, number, spending } from "../lib/format.js";
import { amended, cardLink, chosen, limit, link } from "../lib/route.js";
import { empty, more, section, statusBadge, switcher } from "../parts/basics.js";
import { backing } from "../parts/card.js";
import { byOutcome, meter, outcomeLegend } from "../parts/charts.js";
import { countNeeds, needsList, needsOf } from "../parts/needs.js";
import { noGoals } from "./goals.js";

const PERIODS = [
  { name: "24 hours", hours: 24 },
  { name: "3 days", hours: 72 },
  { name: "7 days", hours: 168 },
];
const CARDS_PER_GOAL = 3;

/** @returns {Promise<View>} */
export async function loadHome() {
  const period = chosen("period", PERIODS);
  const { goals: reports } = await read("getReport", { since: hoursAgo(period.hours), limit: CARDS_PER_GOAL });
  return (goals) => [
    h("header.top", {}, h("h1", {}, "Overview"), goals.length > 0 && switcher("period", PERIODS)),
    goals.length === 0
      ? noGoals()
      : [
          h("div.tiles", {}, needsTile(reports), achievedTile(reports), costTile(reports)),
          h("div.split", {}, needs(reports), h("div.stack", {}, achieved(reports, period.name), cost(reports))),
        ],
  ];
}

/** @param {GoalReport[]} reports @param {(report: GoalReport) => number} value */
const sum = (reports, value) => reports.reduce((total, report) => total + value(report), 0);

/** @param {string} label @param {Child} figure @param {string} detail @param {boolean} [urgent] */
function tile(label, figure, detail, urgent) {
  const content = [h("p.label", {}, label), h("p.figure", {}, figure), h("p.muted.small", {}, detail)];
  return h("div.tile.panel", { "data-tone": urgent && "needs" }, content);
}

/** @param {GoalReport[]} reports */
function needsTile(reports) {
  const counts = reports.map(({ goal }) => countNeeds(goal)).filter(Boolean);
  const working = sum(reports, ({ goal }) => goal.agents?.filter((agent) => agent.turn).length ?? 0);
  const paused = sum(reports, ({ goal }) => Number(goal.status === "paused"));
  const detail = dotted(
    counts.length > 0 && `in ${count(counts.length, "goal")}`,
    `${count(working, "agent")} at work`,
    paused > 0 && `${count(paused, "goal")} paused`,
  );
  return tile("Needs you", number(counts.reduce((a, b) => a + b, 0)), detail, counts.length > 0);
}

/** @param {GoalReport[]} reports */
function achievedTile(reports) {
  const done = sum(reports, (report) => report.done.total);
  const closed = sum(reports, ({ goal }) => Number(goal.status === "closed"));
  const detail = dotted(
    closed > 0 && `${count(closed, "goal")} closed`,
    `${count(
      sum(reports, ({ goal }) => goal.cards.open),
      "card",
    )} still open`,
  );
  return tile("Achieved", [number(done), h("span.unit", {}, done === 1 ? " card" : " cards")], detail);
}

/** @param {GoalReport[]} reports */
function costTile(reports) {
  const total = (/** @type {keyof Spent} */ unit) => sum(reports, ({ spent }) => spent.all[unit] ?? 0);
  const priced = reports.some(({ spent }) => spent.all.cost_usd != null);
  const unpriced = reports.some(({ spent }) => spent.all.tokens > 0 && spent.all.cost_usd == null);
  const turns = `${count(total("turns"), "turn")}, ${number(sum(reports, ({ spent }) => spent.fruitless.turns))} fruitless`;
  if (!priced)
    return tile(
      "Cost",
      [compact(total("tokens")), h("span.unit", {}, " tokens")],
      dotted(turns, unpriced && "no price reported"),
    );
  const figure = [
    dollars(total("cost_usd")),
    unpriced && h("span.unit", { title: "Some goals report no price" }, " or more"),
  ];
  return tile("Cost", figure, dotted(turns, `${compact(total("tokens"))} tokens`));
}

/** @param {GoalReport[]} reports */
function needs(reports) {
  const all = reports.flatMap(({ goal }) => needsOf(goal, goal.needs_owner ?? []));
  // What is broken comes first, then the gates, which hold work up.
  const rank = (/** @type {typeof all[0]} */ need) => (need.isFault ? 0 : need.card?.covers ? 1 : 2);
  all.sort((a, b) => rank(a) - rank(b));
  const most = limit("needs", 10);
  const overflowing = reports.filter(({ goal }) => goal.questions > (goal.needs_owner?.length ?? 0)).slice(0, most);
  return section(
    "Needs you",
    null,
    needsList(
      "/",
      all,
      most,
      empty("Nothing needs you", "Questions, blockers and proposals appear here as they come up."),
    ),
    all.length > most && more(amended({ needs: most + 20 }), "Show more"),
    overflowing.map(({ goal }) =>
      more(link(["goals", goal.goal, "needs"]), `See all ${number(countNeeds(goal))} in ${goal.goal}`),
    ),
  );
}

/** @param {GoalReport[]} reports @param {string} period */
function achieved(reports, period) {
  const active = reports.filter(({ done }) => done.total > 0).sort((a, b) => b.done.total - a.done.total);
  const most = limit("achieved", 4);
  const groups = active.slice(0, most).map(({ goal, done }) => {
    const name = h("a.strong.clipped", { href: link(["goals", goal.goal]) }, goal.goal);
    const header = [
      name,
      goal.status === "closed" && statusBadge(goal.status),
      h("span.muted.small.last", {}, `${number(done.total)} done`),
    ];
    return h(
      "li",
      { key: goal.goal },
      h("header", {}, header),
      h(
        "ul.deeds",
        {},
        done.items.map((card) => deed(goal.goal, card)),
      ),
    );
  });
  return section(
    "Achieved",
    null,
    groups.length ? h("ul.panel.rows", {}, groups) : empty(`Nothing was finished in the last ${period}`),
    active.length > most && more(amended({ achieved: most + 20 }), `Show more of ${count(active.length, "goal")}`),
  );
}

/** @param {string} goal @param {BoardCard} card */
function deed(goal, card) {
  const text = h(
    "a.clipped",
    { href: cardLink(goal, card.id), title: dotted(card.text, ...(card.evidence ?? [])) },
    card.text,
  );
  return h("li", { key: card.id }, text, backing(card));
}

/** @param {GoalReport[]} reports */
function cost(reports) {
  const active = reports.filter(({ spent }) => spent.all.turns > 0);
  if (!active.length) return null;
  const unit = active.some(({ spent }) => spent.all.tokens > 0) ? "tokens" : "turns";
  active.sort((a, b) => b.spent.all[unit] - a.spent.all[unit]);
  const most = limit("cost", 5);
  const rows = active.slice(0, most).map(({ goal: { goal }, spent }) => {
    const name = h("a.strong.clipped", { href: link(["goals", goal, "usage"]) }, goal);
    const label = `${number(spent.progress[unit])} ${unit} of progress, ${number(spent.fruitless[unit])} fruitless`;
    const header = h("header", {}, name, h("span.muted.small.last", {}, spending(spent.all)));
    return h("li", { key: goal }, header, meter(byOutcome(spent, unit), active[0].spent.all[unit], label));
  });
  return section(
    "Cost by goal",
    h("span.muted.small", {}, `Bars show ${unit}`),
    h("ul.panel.rows", {}, rows, h("li", {}, outcomeLegend())),
    active.length > most && more(amended({ cost: most + 20 }), `Show more of ${count(active.length, "goal")}`),
  );
}
