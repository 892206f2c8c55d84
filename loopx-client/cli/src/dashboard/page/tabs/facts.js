// @ts-check
// What the agents of a goal's project have learned: a search, and one record beside it.

/** @import { Fact, FactPage } from "loopx" */
/** @import { Schema } from "../facts/editor.js" */

import { preferenceButton } from "../facts/actions.js";
import { guide, loadRecord } from "../facts/record.js";
import { gist, marks } from "../facts/values.js";
import { Problem, read, refusal } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { amended, here, link, recordLink } from "../lib/route.js";
import { empty, pager, refused } from "../parts/basics.js";

const PAGE = 20;
/** A search has no total, so disputed records are counted only this far. */
const DISPUTES_COUNTED = 10;
/** Room for a few records of the largest size, so that few are listed without their fields. */
const PAGE_BYTES = 1 << 20;

/** @typedef {{ query: string, type: string | undefined, conflicts: boolean, retracted: boolean }} Search */

/** @type {import("../views/goal.js").Tab} */
export const knowledge = {
  name: "facts",
  title: "Facts",
  async load(goal) {
    const { query } = here();
    const [name, cursor] = [query.get("fact"), query.get("cursor")];
    const search = {
      query: query.get("query") ?? "",
      type: query.get("type") || undefined,
      conflicts: query.has("conflicts"),
      retracted: query.has("retracted"),
    };
    followAddress();
    const [known, page, disputed, record] = await Promise.all([
      read("listFactTypes", { goal }).catch(refusal),
      read("searchFacts", { goal, ...search, cursor, limit: PAGE, max_bytes: PAGE_BYTES }).catch(refusal),
      read("searchFacts", { goal, query: "", conflicts: true, limit: DISPUTES_COUNTED }).catch(refusal),
      name ? loadRecord(goal, name).catch(refusal) : null,
    ]);
    if (known instanceof Problem) return () => refused(known);
    if (!known.project_id && !name) return () => noFacts(goal);
    /** @type {Record<string, Schema>} */
    const types = /** @type {any} */ (known.types);
    const back = h("a.back", { href: recordLink(null) }, "← Back to the list");
    const pane = { key: name, id: "record", tabindex: -1, "aria-label": name, "data-destination": true };
    return () => [
      h("div.toolbar", {}, filters(search, Object.keys(types)), preferenceButton(goal)),
      h(
        "div.library",
        {},
        h(
          "div.found",
          {},
          !search.conflicts && !(disputed instanceof Problem) && callout(goal, disputed),
          page instanceof Problem ? refused(page) : results(goal, page, search, name),
          pager(cursor, page instanceof Problem ? null : page.cursor, ["First", "Next"]),
        ),
        record
          ? h("article.record.panel", pane, back, record instanceof Problem ? refused(record) : record(types))
          : guide(),
      ),
    ];
  },
};

/** A control that has been used no longer follows its attributes, but a link or going back must still set it. */
function followAddress() {
  for (const element of document.querySelectorAll(".toolbar [name]:not([type=search]:focus)")) {
    const control = /** @type {HTMLInputElement} */ (element);
    const value = here().query.get(control.name);
    if (control.type === "checkbox") control.checked = value !== null;
    else control.value = value ?? "";
  }
}

/** @param {Search} search @param {string[]} types */
function filters(search, types) {
  const oninput = (/** @type {{ target: HTMLInputElement }} */ { target }) => {
    const value = target.type === "checkbox" && !target.checked ? null : target.value;
    location.replace(amended({ [target.name]: value, cursor: null }));
  };
  const toggle = (/** @type {"conflicts" | "retracted"} */ name, /** @type {string} */ label) =>
    h("label.option", {}, h("input", { type: "checkbox", name, checked: search[name] }), label);
  const label = "Search this project's facts";
  return h(
    "div.row",
    { role: "search", oninput },
    h("input", {
      type: "search",
      name: "query",
      placeholder: label,
      "aria-label": label,
      value: search.query,
      autocomplete: "off",
    }),
    h(
      "select",
      { name: "type", "aria-label": "Type" },
      h("option", { value: "" }, "All types"),
      types.map((value) => h("option", { key: value, value, selected: value === search.type }, value)),
    ),
    toggle("conflicts", "Disputed"),
    toggle("retracted", "Retracted"),
  );
}

/** @param {string} goal @param {FactPage} disputed */
function callout(goal, { items, cursor }) {
  if (!items.length) return null;
  const text = cursor ? `Over ${count(items.length, "record")}` : count(items.length, "record");
  return h(
    "a.callout",
    { href: link(["goals", goal, "facts"], { conflicts: "on", fact: nameOf(items[0]) }), "data-tone": "needs" },
    h("span.strong", {}, `${text} ${items.length === 1 && !cursor ? "is" : "are"} disputed`),
    h("span.clipped", {}, items.map(({ key }) => key).join(", ")),
    h("span.strong", { "aria-hidden": true }, "→"),
  );
}

/** @param {Fact} fact */
const nameOf = ({ type, key }) => `${type}/${key}`;

/** @param {string} goal @param {FactPage} page @param {Search} search @param {string | null} open */
function results(goal, { items }, search, open) {
  const entry = (/** @type {Fact} */ fact) => {
    const name = nameOf(fact);
    const header = h(
      "header.small",
      {},
      h("span.muted.clipped", { title: name }, name),
      h("span.marks.last", {}, marks(fact)),
    );
    const attributes = {
      href: recordLink(name),
      "aria-current": name === open,
      "data-guess": fact.footing === "guess",
    };
    return h("li", { key: name }, h("a.card.panel", attributes, header, h("p.text.clamped.value", {}, gist(fact))));
  };
  if (items.length) return h("ul.records", { "aria-label": "Records" }, items.map(entry));
  if (!Object.values(search).some(Boolean))
    return empty("No record stands", "Any that were taken back are under “Retracted”.");
  const title = search.conflicts && !search.query ? "Nothing here is disputed" : "No record matches";
  return empty(title, [
    search.query && "A search finds whole words. ",
    h("a", { href: link(["goals", goal, "facts"]) }, "Show all facts"),
  ]);
}

/** @param {string} goal */
function noFacts(goal) {
  const advice =
    "Agents record notes and rules as they work, and each rejected receipt leaves a failure. They appear here with " +
    "who said so and on what evidence, and later turns are given those that bear on their todo.";
  return h(
    "div.empty",
    {},
    h("p.strong", {}, "Nothing has been learned in this project yet"),
    h("p", {}, advice),
    preferenceButton(goal),
  );
}
