// @ts-check
// What the owner thought of a turn.

/** @import { PastTurn, Rating } from "loopx" */

import { asProblem, read, write } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { capitalised } from "../lib/format.js";
import { factLink } from "../lib/route.js";
import { ask, field, toast } from "./actions.js";
import { badge } from "./basics.js";

/** @type {Rating[]} */
const RATINGS = ["good", "bad"];

/** @param {string} goal @param {PastTurn} turn */
export function rating(goal, { turn, rating }) {
  const onclick = async () => {
    try {
      // A new rating replaces the note too, so the form starts from it.
      const before = rating ? await read("getFact", { goal, type: "rating", key: turn }) : undefined;
      rate(turn, rating, String(before?.fields.note?.value ?? ""));
    } catch (error) {
      toast(`Its note could not be read: ${asProblem(error).message}.`, "bad");
    }
  };
  const label = rating ? "Change" : "Rate";
  return [
    rating && h("a.row", { href: factLink(goal, `rating/${turn}`) }, badge(`You rated it ${rating}`, rating)),
    h("button.quiet", { onclick, "aria-label": rating ? `Change the rating of ${turn}` : `Rate ${turn}` }, label),
  ];
}

/** @param {string} turn @param {Rating | null | undefined} before @param {string} note */
function rate(turn, before, note) {
  const options = RATINGS.map((value) =>
    h(
      "label.option",
      {},
      h("input", { type: "radio", name: "rating", value, required: true, checked: value === before }),
      capitalised(value),
    ),
  );
  const fields = [
    h("div.row", { role: "radiogroup", "aria-label": "Rating" }, options),
    field("Note (optional). Later turns on like work are given it", h("textarea", { name: "note", rows: 3 }, note)),
  ];
  ask(`Rate turn ${turn}`, fields, "Save", async (value) => {
    const rating = /** @type {Rating} */ (value("rating"));
    await write("rateTurn", { turn, rating, note: value("note") || undefined });
    return `Rated ${turn} ${rating}.`;
  });
}
