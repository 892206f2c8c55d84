// @ts-check
// What only the owner can move, each with its answer in place.

/** @import { AgentView, Card, CloseAs, Coverage, GateDecision, GatePurpose, GoalView, PeerAction, Proposal } from "loopx" */
/** @import { Child } from "../lib/dom.js" */

import { write } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { capitalised, command, count, number, relative, words } from "../lib/format.js";
import { asText } from "../lib/json.js";
import { link } from "../lib/route.js";
import { SteadyList } from "../lib/steady.js";
import { actionButton, toast } from "./actions.js";
import { badge, facts, when } from "./basics.js";
import { cardId, kindOf } from "./card.js";
import { effectQuestion, quoted } from "./effect.js";

/**
 * @typedef {object} Need
 * @property {string} key
 * @property {string} goal
 * @property {string} kind
 * @property {boolean} [isFault] Something is broken, and there is nothing to answer here.
 * @property {Card} [card]
 * @property {(gone: boolean) => Child} body
 */

/** @type {Record<GatePurpose, string>} */
const PURPOSES = {
  question: "Question",
  start: "New goal",
  command: "New command",
  cannot_start: "Cannot start",
  repeat: "May have happened",
  stall: "Stalled",
  unverified_turns: "Unverified turns",
  protected_paths: "Protected files",
  authentication: "Sign-in",
  effect: "Effect",
};

/** @param {GoalView} view @param {Card[]} cards Its open gates, blockers and user actions. @returns {Need[]} */
export function needsOf(view, cards) {
  const proposals = (view.proposals ?? []).map((proposal) => proposalNeed(view, proposal));
  return [...faultsOf(view), ...cards.map((card) => cardNeed(view.goal, card)), ...proposals];
}

/** How many there are, with the cards that the view does not list. @param {GoalView} view */
export const countNeeds = (view) => view.questions + needsOf(view, []).length;

/** @type {SteadyList<Need>} */
const steady = new SteadyList();

/** The list has the pointer or the focus, or an answer that is begun. */
const IN_USE = ":hover, :focus-within, :has(.need:not([data-gone]) :is(:checked, textarea:not(:placeholder-shown)))";

/** @param {string} name Tells this list from those of other views. @param {Need[]} needs @param {number} most @param {Child} whenEmpty */
export function needsList(name, needs, most, whenEmpty) {
  const inUse = document.querySelector(`.needs[data-name="${CSS.escape(name)}"]:is(${IN_USE})`) !== null;
  let room = most;
  const shown = steady.update(needs, inUse).filter(({ gone }) => room > 0 && (gone || room--));
  if (!shown.length) return whenEmpty;
  return h(
    "ul.needs",
    { key: name, "data-name": name },
    shown.map(({ item, gone }) => entry(item, gone)),
  );
}

/** @param {Need} need @param {boolean} gone */
function entry({ key, goal, kind, isFault, card, body }, gone) {
  const header = [
    gone ? badge("✓ Settled", "good") : badge(kind, isFault ? "bad" : "needs"),
    h("a.strong.clipped", { href: link(["goals", goal]) }, goal),
    card && [cardId(goal, card.id), when(card.created_at)],
  ];
  const attributes = { "aria-label": `${kind} in ${goal} ${card?.id ?? ""}`.trim(), onsubmit: () => false };
  return h("li.need.panel", { key, "data-gone": gone }, h("form", attributes, h("header", {}, header), body(gone)));
}

/** @param {string} goal @param {Card} card @returns {Need} */
function cardNeed(goal, card) {
  const { covers, purpose } = card;
  // An agent's own words may be very long. What the daemon asks, such as to run a command, is never tucked away.
  const bounded = !purpose || purpose === "question";
  const text =
    purpose === "effect" ? effectQuestion(card.text) : h("p.text.question", { "data-bounded": bounded }, card.text);
  return {
    // A goal that was deleted and made again has the same ids.
    key: `${goal} ${card.id} ${card.created_at}`,
    goal,
    card,
    kind: purpose ? PURPOSES[purpose] : kindOf(card),
    body: (gone) => [text, covers ? gateAnswer(goal, card, covers, gone) : closingAnswer(goal, card, gone)],
  };
}

/** @param {string} goal @param {Card} card @param {Coverage} covers @param {boolean} off */
function gateAnswer(goal, { id, options = [] }, { cards = [], total, on_approve, on_reject }, off) {
  const answer = (/** @type {GateDecision} */ decision) => async (/** @type {HTMLButtonElement} */ button) => {
    const approves = decision === "approve";
    const [picked, note] = [valueOf(button, "choice"), valueOf(button, "note")];
    const choice = approves && picked ? options[Number(picked)] : undefined;
    if (approves && options.length && choice === undefined && !note) {
      return void toast("Choose an option, or answer in your own words in the note.", "bad");
    }
    await write("resolveGate", { goal, gate: id, decision, choice, note });
    return approves ? `Approved ${id}, which ${on_approve}.` : `Rejected ${id}, which ${on_reject}.`;
  };
  const held = cards.map((card) => h("p.text", {}, cardId(goal, card.id), " ", card.text));
  const choices = options.map((option, value) =>
    h("label.option", {}, h("input", { type: "radio", name: "choice", value }), h("span.text", {}, option)),
  );
  return [
    facts({
      Holds: total > cards.length ? [held, h("p", {}, `${count(total, "card")} in all`)] : held,
      Approving: on_approve,
      Rejecting: on_reject,
    }),
    choices.length > 0 && h("div.row", { role: "radiogroup", "aria-label": "Options" }, choices),
    answerRow(
      noteField("Note for the agent (optional)", off),
      actionButton("Reject", answer("reject"), { off }),
      actionButton("Approve", answer("approve"), { off, primary: true }),
    ),
  ];
}

/** @param {string} goal @param {Card} card @param {boolean} off */
function closingAnswer(goal, card, off) {
  const close = (/** @type {CloseAs} */ status) => async (/** @type {HTMLButtonElement} */ button) => {
    await write("closeCard", { goal, card: card.id, status, reason: valueOf(button, "note") });
    return `Closed ${card.id} as ${status}.`;
  };
  return answerRow(
    noteField("Note (optional)", off),
    actionButton("Cancel it", close("cancelled"), { off }),
    actionButton(card.class === "blocker" ? "Resolved" : "Done", close("done"), { off, primary: true }),
  );
}

/** @param {GoalView} view @param {Proposal} proposal @returns {Need} */
function proposalNeed({ goal, created_at }, { id, agent, action, reason }) {
  const answer = (/** @type {GateDecision} */ decision) => async () => {
    await write("resolveProposal", { goal, proposal: id, decision });
    return decision === "approve" ? "Applied the proposal." : "Dismissed the proposal.";
  };
  const body = (/** @type {boolean} */ off) => [
    h("p.text.question", {}, `${agent} proposes to `, proposed(goal, action)),
    facts({ Because: h("p.text", {}, reason), ...("supersede" in action && termsOf(action.supersede.by)) }),
    answerRow(
      actionButton("Dismiss", answer("reject"), { off }),
      actionButton("Apply", answer("approve"), { off, primary: true }),
    ),
  ];
  return { key: `${goal} ${created_at} proposal ${id}`, goal, kind: "Proposal", body };
}

/** @param {string} goal @param {PeerAction} action @returns {Child} */
function proposed(goal, action) {
  if ("reassign" in action) return ["hand ", cardId(goal, action.reassign.todo), ` to ${action.reassign.to}`];
  if ("supersede" in action)
    return ["supersede ", cardId(goal, action.supersede.todo), ` with: ${action.supersede.by.text}`];
  if ("complete" in action) return ["complete ", cardId(goal, action.complete.todo)];
  if ("discard" in action) return ["discard ", cardId(goal, action.discard.todo)];
  return `steer ${action.steer.agent}: ${action.steer.text}`;
}

/** Every field, so that nothing is applied unseen. @param {import("loopx").NewTodo} todo */
function termsOf({ text: _, check, effect, untrusted, ...terms }) {
  const rows = Object.entries(terms).map(([name, value]) => [capitalised(words(name)), [value].flat().join(", ")]);
  return {
    ...Object.fromEntries(rows),
    Check: check && h("code", {}, command(check)),
    Effect: effect && h("pre.text", {}, asText(effect)),
    "Someone else's words": untrusted?.map(quoted),
  };
}

/** @param {GoalView} view @returns {Need[]} */
function faultsOf({ goal, status, fault, here, machines, agents = [] }) {
  /** @param {string} kind @param {string} text @returns {Need} */
  const need = (kind, text) => {
    const advice = h("a", { href: link(["goals", goal, "agents"]) }, "See what would lift it");
    return { key: `${goal} ${kind}`, goal, kind, isFault: true, body: () => [h("p.text.question", {}, text), advice] };
  };
  const lacking = agents.find(({ decision }) => decision.reason === "capability_missing")?.decision;
  const quiet = agents.filter(({ decision }) => decision.automation_liveness.state === "quiet");
  const missing = lacking?.capability_gate?.missing ?? [];
  const lacksProvider = missing.some((name) => /^(provider|pack):/.test(name));
  const lack = `${lacking?.todo?.id} needs what ${lacksProvider ? "is off or not ready" : "no active agent has"}: ${missing.join(", ")}`;
  const isStranded = here && status === "open" && !machines?.some(({ runs, up }) => runs && up);
  return [
    fault ? [need("Unhealthy", capitalised(fault))] : [],
    isStranded ? [need("No machine", `None runs it. On one that should: loopx goal join DIR --run -g ${goal}`)] : [],
    lacking ? [need(lacksProvider ? "Provider" : "Capability", lack)] : [],
    quiet.length ? [need("No heartbeat", silence(quiet))] : [],
  ].flat();
}

/** @param {AgentView[]} quiet */
function silence([{ agent, decision }, ...others]) {
  const last = decision.automation_liveness.last_heartbeat;
  const rest = others.length ? `, and ${number(others.length)} more are as quiet` : "";
  return `The automation of ${agent} last sent a heartbeat ${last ? relative(last) : "long ago"}${rest}`;
}

/** @param {Child[]} controls */
const answerRow = (...controls) => h("div.answer", {}, controls);

/** @param {string} label @param {boolean} readonly */
const noteField = (label, readonly) =>
  h("textarea", { name: "note", rows: 1, placeholder: label, "aria-label": label, readonly });

/** What is entered beside a button. @param {HTMLButtonElement} button @param {string} name */
const valueOf = (button, name) => String(new FormData(button.form ?? undefined).get(name) ?? "").trim() || undefined;
