// @ts-check
// Who said so, in which turn, when, and on what grounds.

/** @import { Attribution, FactAct, Provenance } from "loopx" */

import { h } from "../lib/dom.js";
import { turnLink } from "../lib/route.js";
import { evidence, when } from "../parts/basics.js";

/** @type {Record<FactAct, string>} */
const ACTS = {
  observed: "Recorded",
  verified: "Verified",
  corrected: "Corrected",
  retracted: "Retracted",
  merged: "Merged",
  unmerged: "Split off",
};

/** @param {FactAct} how @param {Attribution} written */
export function attribution(how, { by, agent, turn, at, source, reason, evidence: given }) {
  const who = by === "owner" ? "you" : by === "daemon" ? "the daemon" : (agent ?? "an agent");
  return [
    h(
      "p.text",
      {},
      `${ACTS[how]} by `,
      h("span.strong", {}, who),
      turn && [" in ", h("a", { href: turnLink(turn) }, turn)],
      ", ",
      when(at),
      source && [", from ", h("code", {}, source)],
    ),
    reason && h("p.text", {}, `Reason: ${reason}`),
    given && h("p.row", {}, h("span.vouched", { "data-tone": "good" }, "✓ Evidence"), evidence(given)),
  ];
}

/** @param {Provenance} of */
export function provenance(of) {
  const isBare = !of.verified && of.by === "agent" && of.how !== "retracted";
  return h(
    "div.provenance",
    {},
    attribution(of.how, of),
    of.verification && attribution("verified", of.verification),
    isBare && h("p", {}, "Not verified"),
  );
}
