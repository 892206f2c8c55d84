// @ts-check
// One record in full: how far it can be relied on, each value with its provenance and conflicts, and its history.

/** @import { Conflict, Fact, FactField, FactHistory } from "loopx" */
/** @import { Child } from "../lib/dom.js" */
/** @import { Subject } from "./actions.js" */
/** @import { Schema } from "./editor.js" */

import { read } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { capitalised } from "../lib/format.js";
import { amended, here } from "../lib/route.js";
import { badge, empty, section } from "../parts/basics.js";
import { correctButton, retractButton, settleButton } from "./actions.js";
import { history } from "./history.js";
import { provenance } from "./provenance.js";
import { FOOTINGS, fieldsOf, marks, shown } from "./values.js";

const WRITES_SHOWN = 20;

/** @param {string} goal @param {string} name As `TYPE/KEY`. @returns {Promise<(types: Record<string, Schema>) => Child>} */
export async function loadRecord(goal, name) {
  const [type, ...rest] = name.split("/");
  const key = rest.join("/");
  const [at, given, before] = ["at", "given", "before"].map((it) => Number(here().query.get(it)) || undefined);
  const [fact, writes] = await Promise.all([
    read("getFact", { goal, type, key, revision: at }),
    read("listFactHistory", { goal, type, key, limit: WRITES_SHOWN, cursor: before }),
  ]);
  return (types) => {
    // What it was at one time is only to be read: a correction applies to what it is now.
    const subject = at ? undefined : { goal, type, key, schema: types[type] ?? {} };
    return [
      heading(fact, subject),
      at
        ? notice(`This is the record as it was at revision ${at}.`, "See it now", null)
        : given && given < fact.revision && notice("It has changed since that turn.", "See what it was given", given),
      h(
        "div.values",
        {},
        fieldsOf(fact).map(([name, field]) => row(fact, name, field, subject, writes)),
      ),
      subject && unsaid(fact, subject),
      section("History", null, history(writes, fact.key, Boolean(before))),
    ];
  };
}

/** In place of a record, when none is chosen. */
export function guide() {
  const meanings = Object.values(FOOTINGS).map(({ title, tone, meaning }) =>
    h("div", {}, h("dt", {}, badge(title, tone)), h("dd", {}, meaning)),
  );
  return h(
    "div.guide",
    {},
    empty("Choose a record", "See who said what, on what evidence, and put it right."),
    h("dl.facts.small.muted", {}, meanings),
  );
}

/** @param {Fact} fact @param {Subject | undefined} subject */
function heading(fact, subject) {
  const { type, key, footing, aliases } = fact;
  const title = h("h2.text", {}, h("span.muted", {}, `${type} / `), key);
  return h(
    "header.turn",
    {},
    h("div.spread", {}, title, subject && footing !== "retracted" && retractButton(subject)),
    h("p.row", {}, marks(fact), h("span.muted.small", {}, FOOTINGS[footing].meaning)),
    aliases &&
      h(
        "p.row.muted.small",
        {},
        "Also known as",
        aliases.map((alias) => h("code", {}, alias)),
      ),
  );
}

/** @param {string} text @param {string} label @param {number | null} at */
const notice = (text, label, at) =>
  h("p.aside", { "data-tone": "busy" }, `${text} `, h("a", { href: amended({ at, given: null }) }, label));

/** @param {Fact} fact @param {string} name @param {FactField} field @param {Subject | undefined} subject @param {FactHistory} writes */
function row(fact, name, field, subject, writes) {
  const { value, conflicts = [] } = field;
  const stands = Object.hasOwn(fact.fields, name);
  const lastStated = () => writes.items.find(({ fields }) => Object.hasOwn(fields, name) && fields[name] !== null);
  const buttons =
    subject &&
    (stands
      ? [correctButton(subject, name, "Correct", value), retractButton(subject, name)]
      : correctButton(subject, name, "Restore", lastStated()?.fields[name]));
  const standing = [
    stands ? shown(fact.type, name, value) : h("p.muted", {}, "No value"),
    provenance(field.provenance),
  ];
  const keep = subject && stands && settleButton(subject, name, value, "Keep this", "Kept the standing value");
  return h(
    "section",
    { key: name, "aria-label": name, "data-guess": fact.footing === "guess" && name === "text" },
    h("header", {}, h("h3.text", {}, capitalised(name)), h("div.row.last", {}, buttons)),
    conflicts.length
      ? h(
          "ul.sides",
          {},
          // Keyed by revision, so that a button whose value has changed counts as one that has moved.
          h("li", { key: field.provenance.revision }, h("p.caption", {}, "Stands"), standing, keep),
          conflicts.map((conflict) => rival(fact, name, field, conflict, subject)),
        )
      : standing,
  );
}

/** @param {Fact} fact @param {string} name @param {FactField} field @param {Conflict} conflict @param {Subject | undefined} subject */
function rival(fact, name, field, conflict, subject) {
  // An observation of a union names only what is to be added, so taking it must not drop the rest.
  const adds = subject?.schema.properties?.[name]?.["x-merge"] === "union" && Array.isArray(field.value);
  const value = adds ? distinct([field.value, conflict.value].flat()) : conflict.value;
  return h(
    "li",
    { key: conflict.provenance.revision, "data-tone": "needs" },
    h("p.caption", {}, "Conflict, not applied"),
    shown(fact.type, name, conflict.value),
    provenance(conflict.provenance),
    subject &&
      settleButton(subject, name, value, adds ? "Add these" : "Use this instead", "Took the conflicting value"),
  );
}

/** @param {unknown[]} items */
const distinct = (items) => [...new Map(items.map((item) => [JSON.stringify(item), item])).values()];

/** The type's fields that the record lacks, such as a failure's cause. @param {Fact} fact @param {Subject} subject */
function unsaid(fact, subject) {
  const given = new Set(fieldsOf(fact).map(([name]) => name));
  const lacking = Object.keys(subject.schema.properties ?? {}).filter((name) => !given.has(name));
  const buttons = lacking.map((name) => correctButton(subject, name, "Add", undefined));
  return lacking.length > 0 && h("p.row", {}, buttons);
}
