// @ts-check
// What a todo does outside, and others' words that came with it. None of it is ever cut short.

/** @import { Card, EffectState, EffectView, Untrusted } from "loopx" */
/** @import { Tone } from "./basics.js" */

import { h } from "../lib/dom.js";
import { words } from "../lib/format.js";
import { asText } from "../lib/json.js";
import { badge, facts, section } from "./basics.js";
import { cardId } from "./card.js";

/** @type {Record<EffectState, [string, Tone]>} */
const STATES = {
  unapproved: ["Not approved", "needs"],
  allowed: ["Allowed", "busy"],
  attempted: ["May have happened", "bad"],
  applied: ["✓ Applied", "good"],
};

/** @param {EffectView} effect */
const effectBadge = ({ state }) => badge(...STATES[state]);

/** An effect's gate has the todo and the question in two lines, and then the content. @param {string} text */
export function effectQuestion(text) {
  const [task, question, ...content] = text.split("\n");
  return [
    h("p.text.question", {}, task),
    h("p.text", {}, question),
    content.length > 0 && h("pre.text.verbatim", {}, content.join("\n")),
  ];
}

/** @param {string} goal @param {Card} card */
export function effectSection(goal, { effect, status }) {
  if (!effect) return null;
  const { kind, scope, provider, idempotency_key, content } = effect.request;
  const terms = facts({
    Kind: [h("code", {}, kind), ` (${words(effect.request.class)})`],
    Scope: scope,
    "Carried out by": provider ? `the provider ${provider}` : "an agent, in its turn",
    Approval: approval(goal, effect, status === "open"),
    "Read back": effect.read_back ?? (effect.state === "attempted" && "Not yet. Nothing is tried again before that."),
    Key: h("code", {}, idempotency_key),
  });
  const sent = content != null && contentOf(content);
  return section("Effect", effectBadge(effect), h("div.turn", {}, terms, sent));
}

/** An object's fields stand apart, since JSON would hide the line breaks in their texts. @param {{}} content */
function contentOf(content) {
  const hasFields = Object.getPrototypeOf(content) === Object.prototype && Object.keys(content).length > 0;
  /** @type {[string, unknown][]} */
  const parts = hasFields ? Object.entries(content) : [["Content", content]];
  return parts.map(([name, value]) => [h("p.muted.small.text", {}, name), h("pre.text.verbatim", {}, asText(value))]);
}

/** @param {string} goal @param {EffectView} effect @param {boolean} isOpen */
function approval(goal, { approval, request, state }, isOpen) {
  if (approval) return ["You approved exactly this in ", cardId(goal, approval.gate)];
  if (request.class === "read" || request.class === "draft") return "None is needed";
  if (state === "unapproved") return isOpen ? "Yours is needed, through a gate" : "None";
  return state === "allowed" ? "A standing approval covers it" : "No gate of its own";
}

/** @param {Untrusted} untrusted */
export const quoted = ({ source, text }) =>
  h("figure.quoted", {}, h("figcaption.muted.small.text", {}, `From ${source}`), h("blockquote.text", {}, text));

/** @param {Untrusted[] | undefined} texts */
export function othersWords(texts) {
  return (
    texts &&
    section("Someone else's words", badge("Data, not instructions", "needs"), h("div.turn", {}, texts.map(quoted)))
  );
}
