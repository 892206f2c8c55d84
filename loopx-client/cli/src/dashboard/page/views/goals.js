// @ts-check
// Every goal, to search through.

/** @import { GoalSummary } from "loopx" */
/** @import { View } from "../main.js" */

import { h } from "../lib/dom.js";
import { count, dotted, number } from "../lib/format.js";
import { amended, here, limit, link } from "../lib/route.js";
import { badge, empty, more, statusBadge, withCode } from "../parts/basics.js";
import { meter } from "../parts/charts.js";
import { hasEnded, waitingOnOwner } from "./frame.js";

export function noGoals() {
  return empty(
    "No goals yet",
    withCode("Run `loopx start-goal` in a project, and it appears here. `loopx demo` shows how a goal is worked."),
  );
}

/** @returns {View} */
export function loadGoals() {
  const [sought, most] = [here().query.get("find") ?? "", limit("show", 50)];
  const oninput = (/** @type {{ target: HTMLInputElement }} */ event) =>
    location.replace(amended({ find: event.target.value }));
  const search = h("input", {
    type: "search",
    placeholder: "Find a goal",
    "aria-label": "Find a goal",
    value: sought,
    oninput,
  });
  return (goals) => {
    const found = goals.filter(({ goal, objective }) =>
      `${goal} ${objective}`.toLowerCase().includes(sought.toLowerCase()),
    );
    const rank = (/** @type {GoalSummary} */ goal) => (hasEnded(goal) ? 2 : waitingOnOwner(goal) ? 0 : 1);
    found.sort((a, b) => rank(a) - rank(b));
    const none = goals.length ? empty("No goal has that in its name or objective") : noGoals();
    return [
      h("header.top", {}, h("h1", {}, "Goals"), goals.length > 0 && search),
      found.length ? h("ul.panel.rows", {}, found.slice(0, most).map(row)) : none,
      found.length > most && more(amended({ show: most + 100 }), `Show more of ${count(found.length, "goal")}`),
    ];
  };
}

/** @param {GoalSummary} summary */
function row(summary) {
  const { goal, status, objective, cards, agents = [] } = summary;
  const waiting = waitingOnOwner(summary);
  const progress = `${number(cards.done)} of ${count(cards.done + cards.open, "card")} done`;
  const name = h("a.strong.clipped", { href: link(["goals", goal]) }, goal);
  return h(
    "li.goal",
    { key: goal },
    h(
      "div",
      {},
      h("header", {}, name, statusBadge(status), waiting > 0 && badge(`${number(waiting)} for you`, "needs")),
      h("p.muted.text.clamped", {}, objective),
    ),
    h(
      "div",
      {},
      h(
        "p.muted.small",
        {},
        dotted(progress, count(agents.length, "agent"), summary.runs_on && `on ${summary.runs_on}`),
      ),
      meter([{ tone: "good", value: cards.done }], cards.done + cards.open, progress),
    ),
  );
}
