// @ts-check
// One goal: its header, and one of its tabs.

/** @import { GoalView, Pack } from "loopx" */
/** @import { Child } from "../lib/dom.js" */
/** @import { View } from "../main.js" */

import { read } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { link } from "../lib/route.js";
import { addTodoButton, pauseButton } from "../parts/actions.js";
import { statusBadge } from "../parts/basics.js";
import { agents } from "../tabs/agents.js";
import { board } from "../tabs/board.js";
import { charter } from "../tabs/charter.js";
import { explore } from "../tabs/explore.js";
import { knowledge } from "../tabs/facts.js";
import { dependencies } from "../tabs/graph.js";
import { needs } from "../tabs/needs.js";
import { turns } from "../tabs/turns.js";
import { usage } from "../tabs/usage.js";

/**
 * @typedef {object} Tab
 * @property {string} name Its part of the address.
 * @property {string} title
 * @property {Pack} [pack] Only a goal that has this on lists the tab.
 * @property {(view: GoalView) => Child} [mark] What follows the title.
 * @property {(goal: string) => Promise<(view: GoalView) => Child>} load Reads what it needs besides the goal.
 */

/** @type {Tab[]} */
const TABS = [board, needs, agents, turns, knowledge, usage, dependencies, explore, charter];

/** @param {string} goal @param {string | undefined} name @returns {Promise<View>} */
export async function loadGoal(goal, name) {
  const current = TABS.find((tab) => tab.name === name) ?? TABS[0];
  const [view, drawTab] = await Promise.all([read("getGoal", { goal }), current.load(goal)]);
  const links = TABS.filter(({ pack }) => !pack || view.packs?.includes(pack)).map((tab) =>
    h(
      "a",
      { href: link(["goals", goal, tab.name]), "aria-current": tab === current && "page" },
      tab.title,
      tab.mark?.(view),
    ),
  );
  return () => [
    header(view),
    h("nav.tabs", { "aria-label": "Views of this goal" }, links),
    h("div.stack", { key: current.name }, drawTab(view)),
  ];
}

/** @param {GoalView} view */
function header(view) {
  const { goal, status, objective } = view;
  const pause = (status === "open" || status === "paused") && pauseButton(goal, status === "paused");
  return h(
    "header.top",
    {},
    h("div.row", {}, h("h1.text", {}, goal), statusBadge(status), runner(view)),
    h("p.objective.text.clamped", {}, objective),
    h("div.row", {}, pause, status !== "cancelled" && addTodoButton(view)),
  );
}

/** Where machines share the goal, the one that runs it. @param {GoalView} view */
function runner({ here, machines, status }) {
  if (!here || status === "closed" || status === "cancelled") return null;
  const running = machines?.find(({ runs, up }) => runs && up);
  return h("span.muted", {}, running ? `runs on ${running.machine}` : "no machine runs it");
}
