// @ts-check
// One card in full, over its goal's view: what holds it, and the turns that it has had.

/** @import { Card, Hold } from "loopx" */
/** @import { Child } from "../lib/dom.js" */

import { asProblem, read } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { command } from "../lib/format.js";
import { link, withoutCard } from "../lib/route.js";
import { badge, empty, evidence, facts, failure, more, section, when, withCode } from "../parts/basics.js";
import { backing, cardId, kindOf, standingOf } from "../parts/card.js";
import { effectQuestion, effectSection, othersWords } from "../parts/effect.js";
import { timeline } from "../parts/turn.js";

const TURNS_SHOWN = 5;

/** @param {string} goal @param {string} id @returns {Promise<Child>} */
export async function loadCard(goal, id) {
  const content = await describe(goal, id).catch((error) => {
    if (asProblem(error).kind !== "refused") throw error;
    return empty(`Not found: ${error.message}`);
  });
  const close = h("a.button", { href: withoutCard(), autofocus: true }, "Close");
  return h(
    "div.stack",
    {},
    h(
      "header.spread",
      {},
      h("h2", { id: "card-title" }, [
        h("a.strong", { href: link(["goals", goal]) }, goal),
        h("span.muted", {}, ` / ${id}`),
      ]),
      close,
    ),
    content,
  );
}

/** @param {string} goal @param {string} id */
async function describe(goal, id) {
  const [card, holds, turns] = await Promise.all([
    read("getCard", { goal, card: id }),
    read("explain", { goal, card: id }),
    read("listTurns", { goal, todo: id, limit: TURNS_SHOWN }),
  ]);
  const isOpen = card.status === "open";
  const state = badge(standingOf(card), card.status === "done" ? "good" : "plain");
  const answer =
    card.standing === "with_owner" && h("a.button.primary", { href: link(["goals", goal, "needs"]) }, "Answer");
  const text = card.purpose === "effect" ? effectQuestion(card.text) : h("p.text.question", {}, card.text);
  return [
    h("div.turn", {}, h("p.row", {}, badge(kindOf(card)), state, backing(card)), text),
    terms(goal, card),
    // A provider's try is no turn, so the timeline does not have it.
    isOpen && card.last_failure?.kind === "provider_failed" && failure(goal, card.last_failure),
    effectSection(goal, card),
    othersWords(card.untrusted),
    isOpen &&
      section(
        "What holds it",
        answer,
        h(
          "ul.panel.rows",
          {},
          holds.items.map((hold) => held(id, hold)),
        ),
      ),
    turns.items.length > 0 &&
      section(
        "Turns",
        null,
        timeline(goal, turns.items),
        turns.cursor && more(link(["goals", goal, "turns"], { todo: id }), "See all"),
      ),
  ];
}

/** @param {string} id @param {Hold} hold */
function held(id, { subject, rule, lifted_by }) {
  const what = subject === id ? rule : `${subject}: ${rule}`;
  return h("li", {}, h("p.text", {}, what), h("p.muted.small.text", {}, "Lifted by ", withCode(lifted_by)));
}

/** @param {string} goal @param {Card} card */
function terms(goal, card) {
  const { monitor, recurrence } = card;
  const time = (/** @type {string | null | undefined} */ at) => at && when(at);
  const code = (/** @type {string[] | null | undefined} */ argv) => argv && h("code", {}, command(argv));
  return facts({
    Priority: card.class === "advancement_task" && `P${card.priority}`,
    Added: [when(card.created_at), ` by ${card.author === "agent" ? "an" : "the"} ${card.author}`],
    After: card.after?.map((id) => [cardId(goal, id), " "]),
    Reviews: card.reviews && cardId(goal, card.reviews),
    Starts: time(card.resume_at),
    Assignee: card.assignee,
    Excluded: card.excluded_agents?.join(", "),
    Capabilities: card.requires_capabilities?.join(", "),
    Decisions: card.requires_decisions?.join(", "),
    Pool: card.pool,
    "Write scopes": card.write_scopes?.join(", "),
    Check: code(card.check),
    Options: card.options?.map((option) => h("p", {}, option)),
    Approving: card.covers?.on_approve,
    Rejecting: card.covers?.on_reject,
    Every: monitor?.every,
    Probe: code(monitor?.probe),
    Until: monitor?.until,
    "Last result": monitor?.last?.value ?? card.observation?.value,
    Failing: monitor?.error,
    Recurs: recurrence && `${recurrence.cron} in ${recurrence.zone}`,
    Next: time(monitor?.next_at ?? recurrence?.next_at),
    Closed: time(card.closed_at),
    "Replaced by": card.superseded_by && cardId(goal, card.superseded_by),
    Choice: card.choice,
    Summary: card.reason,
    Evidence: card.evidence && h("p.row", {}, evidence(card.evidence)),
  });
}
