// @ts-check
// How a card is named and marked, wherever it is shown.

/** @import { Card, CardClass, Standing } from "loopx" */

import { h } from "../lib/dom.js";
import { capitalised, words } from "../lib/format.js";
import { cardLink } from "../lib/route.js";
import { badge } from "./basics.js";

/** @type {Record<CardClass, string>} */
const KINDS = {
  advancement_task: "Todo",
  user_gate: "Gate",
  user_action: "Action",
  continuous_monitor: "Monitor",
  blocker: "Blocker",
};

/** @param {Card} card */
export const kindOf = (card) => (card.recurrence ? "Recurring" : KINDS[card.class]);

/** Those whose own words say too little. @type {Partial<Record<Standing, string>>} */
const STANDINGS = {
  unsettled: "Effect to be read back",
  with_provider: "With its provider",
  provider_missing: "Provider not available",
  with_owner: "Needs you",
};

/** @param {Card} card */
export const standingOf = ({ standing, status }) =>
  (standing && STANDINGS[standing]) ?? capitalised(words(standing ?? status));

/** @param {string} goal @param {string} card */
export const cardId = (goal, card) => h("a.id", { href: cardLink(goal, card) }, card);

/** What stands behind a card that is done. @param {Card} card */
export function backing({ verified, decision }) {
  if (decision) return badge(decision === "approve" ? "Approved" : "Rejected");
  return verified != null && (verified ? badge("✓ Check passed", "good") : badge("No check"));
}
