// @ts-check
// A goal's todos and monitors by where they stand, under a line for each agent.

/** @import { AgentView, Board, BoardCard, Column, GoalView } from "loopx" */
/** @import { Tone } from "../parts/basics.js" */

import { read } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { capitalised, count, dotted, number } from "../lib/format.js";
import { amended, cardLink, limit, link } from "../lib/route.js";
import { activity } from "../parts/agent.js";
import { FAILURES, badge, dot, evidence, more, when } from "../parts/basics.js";
import { backing, kindOf } from "../parts/card.js";
import { countNeeds, needsOf } from "../parts/needs.js";

const FIRST_PAGE = 10;
const LARGEST_PAGE = 1_000;
const AGENTS_SHOWN = 4;

/** @type {{ name: keyof Board, tone: Tone, none: string }[]} */
const COLUMNS = [
  { name: "ready", tone: "plain", none: "Nothing is ready for an agent to take." },
  { name: "running", tone: "busy", none: "Nothing is being worked on." },
  { name: "waiting", tone: "needs", none: "Nothing is held up." },
  { name: "done", tone: "good", none: "Nothing is done yet." },
];

/** @type {import("../views/goal.js").Tab} */
export const board = {
  name: "board",
  title: "Board",
  async load(goal) {
    const most = limit("show", FIRST_PAGE, LARGEST_PAGE);
    const columns = await read("getBoard", { goal, limit: most });
    return (view) => [
      callout(view),
      crew(view),
      h(
        "div.board",
        {},
        COLUMNS.map((kind) => column(goal, kind, columns[kind.name], most)),
      ),
    ];
  },
};

/** @param {GoalView} view */
function callout(view) {
  const total = countNeeds(view);
  const [first] = needsOf(view, view.needs_owner ?? []);
  if (!first) return null;
  return h(
    "a.callout",
    { href: link(["goals", view.goal, "needs"]), "data-tone": view.fault ? "bad" : "needs" },
    h("span.strong", {}, `${count(total, "thing")} need${total === 1 ? "s" : ""} you`),
    h("span.clipped", {}, view.fault ?? first.card?.text),
    h("span.strong", { "aria-hidden": true }, "→"),
  );
}

/** @param {GoalView} view */
function crew({ goal, agents = [] }) {
  const href = link(["goals", goal, "agents"]);
  const member = (/** @type {AgentView} */ agent) => {
    const { tone, state, detail, todo } = activity(agent);
    const doing = h("span.muted.clipped", {}, dotted(todo ? `${state} (${todo.id})` : state, detail));
    return h("a.member.panel", { key: agent.agent, href }, dot(tone), h("span.strong.clipped", {}, agent.agent), doing);
  };
  const shown = agents.toSorted((a, b) => Number(!a.turn) - Number(!b.turn)).slice(0, AGENTS_SHOWN);
  const rest = agents.length - shown.length;
  return (
    agents.length > 0 &&
    h("div.row.small", {}, shown.map(member), rest > 0 && h("a", { href }, `and ${count(rest, "more agent")}`))
  );
}

/** @param {string} goal @param {typeof COLUMNS[0]} kind @param {Column} column @param {number} most */
function column(goal, { name, tone, none }, { items, total }, most) {
  const rest = `${number(total - items.length)} more`;
  return h(
    "section.column",
    { "aria-label": capitalised(name) },
    h("h2", {}, dot(tone), capitalised(name), h("span.muted", {}, number(total))),
    items.length
      ? h(
          "ul",
          {},
          items.map((card) => tile(goal, card)),
        )
      : h("p.none", {}, none),
    total > items.length &&
      (most < LARGEST_PAGE
        ? more(amended({ show: most * 4 }), rest)
        : h("p.none", {}, `${rest} are in loopx todo list.`)),
  );
}

/** @param {string} goal @param {BoardCard} card */
function tile(goal, card) {
  const isOpen = card.status === "open";
  const agent = card.leased_by ?? card.effect?.request.provider ?? card.assignee;
  const due = isOpen && (card.resume_at ?? card.monitor?.next_at ?? card.recurrence?.next_at);
  const header = [
    h("span.id", {}, card.id),
    card.class === "advancement_task"
      ? isOpen && card.priority !== 1 && badge(`P${card.priority}`, card.priority ? "plain" : "bad")
      : badge(kindOf(card)),
    card.effect && badge("Effect"),
    h("span.last.clipped", {}, card.closed_at ? when(card.closed_at) : agent),
  ];
  const content = [
    h("header.small", {}, header),
    h("p.text.clamped", {}, card.text),
    card.held_by && h("p.held.small.text", {}, capitalised(card.held_by.join("; ")), due && [" · due ", when(due)]),
    isOpen &&
      card.last_failure &&
      h("p.error.small", {}, `Last try: ${FAILURES[card.last_failure.kind].toLowerCase()}`),
    !isOpen && h("p.backing.small", {}, backing(card), evidence(card.evidence, 1)),
  ];
  return h("li", { key: card.id }, h("a.card.panel", { href: cardLink(goal, card.id) }, content));
}
