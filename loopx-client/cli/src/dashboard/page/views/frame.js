// @ts-check
// What surrounds every view: the sidebar, the title, and word of an outage.

/** @import { GoalSummary } from "loopx" */
/** @import { Problem } from "../lib/api.js" */

import { h } from "../lib/dom.js";
import { capitalised, clock, count, dotted, number } from "../lib/format.js";
import { link } from "../lib/route.js";
import { GOAL_TONES, dot, empty, withCode } from "../parts/basics.js";

const GOALS_LISTED = 12;

/** @param {GoalSummary} goal */
export const waitingOnOwner = (goal) => goal.questions + goal.proposals + Number(goal.status === "unhealthy");

/** @param {GoalSummary} goal */
export const hasEnded = (goal) => goal.status === "closed" || goal.status === "cancelled";

/** @param {string[]} path @param {GoalSummary[]} goals @param {Problem | undefined} problem */
export function title(path, goals, problem) {
  const mark = problem ? "(offline) " : goals.some(waitingOnOwner) ? "● " : "";
  return mark + dotted(path[1], "LoopX");
}

/** @param {string[]} path @param {GoalSummary[]} goals @param {Problem | undefined} problem */
export function sidebar([section, current], goals, problem) {
  const live = goals.filter((goal) => !hasEnded(goal));
  // Those that need the owner get the places first. They are shown by name, so that they stay where they are.
  const placed = live
    .toSorted((a, b) => Number(!waitingOnOwner(a)) - Number(!waitingOnOwner(b)))
    .slice(0, GOALS_LISTED);
  const listed = goals.filter((goal) => goal.goal === current || placed.includes(goal));
  const unlisted = live.filter((goal) => !listed.includes(goal)).length;
  const entries = listed.map((goal) => {
    const attributes = {
      key: goal.goal,
      href: link(["goals", goal.goal]),
      "aria-current": goal.goal === current && "page",
    };
    const name = h("span.clipped", {}, goal.goal);
    return h("a.entry", attributes, dot(GOAL_TONES[goal.status], goal.status), name, forYou(waitingOnOwner(goal)));
  });
  const total = goals.length > 0 && h("span.total", { title: count(goals.length, "goal") }, number(goals.length));
  const waiting = goals.reduce((sum, goal) => sum + waitingOnOwner(goal), 0);
  return [
    h(
      "a.brand",
      { href: link([]), "aria-label": "LoopX" },
      h("img", { src: "/icon.svg", alt: "", width: 24, height: 24 }),
      h("span", {}, "LoopX"),
    ),
    h(
      "a.entry",
      { href: link([]), "aria-current": section !== "goals" && "page" },
      h("span.clipped", {}, "Overview"),
      forYou(waiting),
    ),
    h(
      "a.entry",
      { href: link(["goals"]), "aria-current": section === "goals" && !current && "page" },
      h("span.clipped", {}, "Goals"),
      total,
    ),
    h(
      "div.shortlist",
      {},
      entries,
      unlisted > 0 && h("a.entry", { href: link(["goals"]) }, h("span.muted", {}, `${number(unlisted)} more`)),
    ),
    h("p.connection", {}, dot(problem ? "bad" : "good"), problem ? "Offline" : "Live"),
  ];
}

/** A bare number would not say what it counts. @param {number} waiting */
function forYou(waiting) {
  const label = `${number(waiting)} waiting for you`;
  return (
    waiting > 0 &&
    h("span.badge", { "data-tone": "needs", role: "img", "aria-label": label, title: label }, number(waiting))
  );
}

/** @param {Problem} problem @returns {[string, string]} What is wrong, and what to do. */
function diagnosis({ kind, message, hint }) {
  switch (kind) {
    case "no_dashboard":
      return ["The dashboard has stopped", "Run `loopx dashboard` again. Your agents do not need it to go on."];
    case "no_token":
      return ["This page needs a new link", "Open the last one that `loopx dashboard` printed. Each works once."];
    default:
      return [capitalised(message), `${hint ?? ""} This page tries again by itself.`];
  }
}

/** Over a view that is no longer kept up to date. @param {Problem} problem @param {number} readAt */
export function outageNotice(problem, readAt) {
  const [what, advice] = diagnosis(problem);
  const since = ` What you see is from ${clock(readAt)}. `;
  return h("p.notice", { "data-tone": "bad" }, h("span.strong", {}, `${what}.`), since, withCode(advice));
}

/** In place of a view. @param {Problem} problem */
export function unavailable(problem) {
  const [what, advice] = diagnosis(problem);
  return h("div.page", { role: "alert" }, empty(what, withCode(advice)));
}
