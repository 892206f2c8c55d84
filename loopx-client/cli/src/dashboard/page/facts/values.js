// @ts-check
// How a record and its values are named and marked, in the list and in full.

/** @import { Fact, FactField, Footing } from "loopx" */
/** @import { Tone } from "../parts/basics.js" */

import { h } from "../lib/dom.js";
import { asText, isTexts } from "../lib/json.js";
import { recordLink } from "../lib/route.js";
import { badge, uncoloured } from "../parts/basics.js";

/** @type {Record<Footing, { title: string, tone: Tone, meaning: string }>} */
export const FOOTINGS = {
  owner: { title: "Your word", tone: "busy", meaning: "You wrote or confirmed it." },
  verified: { title: "✓ Verified", tone: "good", meaning: "Evidence was given for it, or for a rule's source." },
  unverified: { title: "Unverified", tone: "plain", meaning: "Nobody has given evidence for all of it." },
  guess: { title: "? Guess", tone: "needs", meaning: "A rule with no verified source behind it." },
  retracted: { title: "Retracted", tone: "plain", meaning: "Taken back. No turn is given it." },
};

/** The fields that say the most come first, and those that only file a record come last. */
const FIRST = ["text", "cause", "rating", "note", "when", "task", "message", "output"];
const LAST = ["sources", "tags"];

/** Retracted ones too. @param {Fact} fact @returns {[string, FactField][]} */
export function fieldsOf({ fields, retracted }) {
  const place = (/** @type {string} */ name) =>
    FIRST.includes(name) ? FIRST.indexOf(name) - FIRST.length : LAST.indexOf(name) + 1;
  return Object.entries({ ...fields, ...retracted }).sort(([a], [b]) => place(a) - place(b));
}

/** @param {Fact} fact */
export function marks(fact) {
  const { title, tone } = FOOTINGS[fact.footing];
  const disputed = fieldsOf(fact).some(([, field]) => field.conflicts?.length);
  return [badge(title, tone), disputed && badge("Disputed", "needs")];
}

/** What a record says, in a line or two. @param {Fact} fact */
export function gist(fact) {
  if (fact.too_large) return "Too large for a list. Open it to read it.";
  const said = (/** @type {string} */ name) => Object.hasOwn(fact.fields, name) && asText(fact.fields[name].value);
  if (fact.footing === "retracted") return fieldsOf(fact)[0]?.[1].provenance.reason;
  if (fact.type === "failure") return said("cause") || `No cause yet: ${said("task") || said("message") || fact.key}`;
  if (fact.type === "rating") return `Rated ${said("rating")}: ${said("note") || said("task") || fact.key}`;
  const pairs = Object.entries(fact.fields).map(
    ([name, { value }]) => `${name}: ${(isTexts(value) ? value : [value]).map(asText).join(", ")}`,
  );
  return said("text") || pairs.join(" · ");
}

/** @param {string} type @param {string} name @param {unknown} value */
export function shown(type, name, value) {
  if (value === "" || (Array.isArray(value) && !value.length)) return h("p.muted", {}, "Empty");
  if (isTexts(value)) {
    const cites = type === "rule" && name === "sources";
    const items = value.map((it) => (cites ? h("a.text", { href: recordLink(it) }, it) : h("code.text", {}, it)));
    return h("p.row.value", {}, items);
  }
  if (typeof value !== "string") return h("pre.text.value", {}, asText(value));
  const isOutput = type === "failure" && name === "output";
  return isOutput ? h("pre.text.verbatim", {}, uncoloured(value)) : h("p.text.value", {}, value);
}
