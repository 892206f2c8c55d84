// @ts-check
// Every write to a record, from the newest back.

/** @import { FactHistory, FactWrite } from "loopx" */

import { h } from "../lib/dom.js";
import { asText, isTexts } from "../lib/json.js";
import { amended } from "../lib/route.js";
import { attribution } from "./provenance.js";

/** @param {FactHistory} page @param {string} key The record's own. @param {boolean} isOlder It is not the first page. */
export function history({ items, cursor }, key, isOlder) {
  const turn = (/** @type {number | null} */ before, /** @type {string} */ label) =>
    h("a.button", { key: label, href: amended({ before }) }, label);
  return [
    h(
      "ol.writes",
      {},
      items.map((write) => entry(write, key)),
    ),
    Boolean(isOlder || cursor) &&
      h("nav.pager", { "aria-label": "History" }, isOlder && turn(null, "Newest"), cursor && turn(cursor, "Older")),
  ];
}

/** @param {FactWrite} write @param {string} key */
function entry(write, key) {
  const values = Object.entries(write.fields).map(([name, value]) => {
    const said = write.how !== "retracted" && [
      ": ",
      isTexts(value) ? /** @type {string[]} */ (value).join(", ") : asText(value),
    ];
    return h("p.text.clamped.said", {}, h("span.muted", {}, name), said);
  });
  const then = { href: amended({ at: write.revision, given: null }), title: "The record as it was after this write" };
  return h(
    "li.spread",
    { key: write.revision },
    h(
      "div.provenance",
      {},
      attribution(write.how, write),
      write.into
        ? h("p.text.said", {}, `${write.key} into ${write.into}`)
        : write.key !== key && h("p.text", {}, `As ${write.key}`),
      values,
    ),
    h("a.id", then, `r${write.revision}`),
  );
}
