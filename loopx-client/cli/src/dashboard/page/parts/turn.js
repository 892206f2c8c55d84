// @ts-check
// Ended turns as a timeline.

/** @import { PastTurn, Verdict } from "loopx" */
/** @import { Tone } from "./basics.js" */

import { h } from "../lib/dom.js";
import { capitalised, clock, compact, day, dollars, dotted, span, words } from "../lib/format.js";
import { factLink } from "../lib/route.js";
import { because } from "./agent.js";
import { badge, dot, evidence, failure, output } from "./basics.js";
import { cardId } from "./card.js";
import { rating } from "./rating.js";

/** @type {Record<Verdict, Tone>} */
const TONES = { progress: "good", fruitless: "bad", replanned: "busy", neutral: "plain" };

/** @param {string} goal @param {PastTurn[]} turns */
export const timeline = (goal, turns) =>
  h(
    "ol.timeline",
    {},
    turns.map((turn) => entry(goal, turn)),
  );

/** @param {string} goal @param {PastTurn} turn */
function entry(goal, turn) {
  const { usage, outcome, ending, verdict, ended_at } = turn;
  const tokens = (usage?.input_tokens ?? 0) + (usage?.output_tokens ?? 0);
  const details = dotted(
    turn.turn,
    turn.agent,
    turn.route === "recover" && "read back an effect",
    outcome && `reported ${words(outcome)}`,
    ending !== "accepted" && ending,
    span(Date.parse(ended_at) - Date.parse(turn.started_at)),
    tokens > 0 && `${compact(tokens)} tokens`,
    usage?.cost_usd != null && dollars(usage.cost_usd),
  );
  const subject = turn.card
    ? [cardId(goal, turn.card), " ", turn.text]
    : `${capitalised(turn.route)}: ${because(turn.reason)}`;
  const given = turn.facts?.map(({ type, key, revision }) =>
    h("a.clipped", { href: factLink(goal, `${type}/${key}`, revision) }, `${type}/${key}`),
  );
  return h(
    "li",
    { key: turn.turn },
    h("time", { datetime: ended_at }, h("span.strong", {}, clock(ended_at)), h("span", {}, day(ended_at))),
    dot(TONES[verdict]),
    h(
      "div.turn",
      {},
      h("div.spread", {}, h("p.strong.text", {}, subject), badge(capitalised(verdict), TONES[verdict])),
      h("div.row", {}, h("p.muted.small", {}, details), h("p.row.last", {}, rating(goal, turn))),
      turn.summary && h("p.text", {}, turn.summary),
      (turn.verified || turn.evidence) &&
        h("p.row", {}, turn.verified && badge("✓ Check passed", "good"), evidence(turn.evidence)),
      given && h("p.row.small.given", {}, h("span.muted", {}, "Was given"), given),
      output("Check output", turn.check_output),
      failure(goal, turn.failure, true),
    ),
  );
}
