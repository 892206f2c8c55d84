// @ts-check
// What the owner can do to facts. All of it is in the owner's own name.

/** @import { Schema } from "./editor.js" */

import { write } from "../lib/api.js";
import { byId, h } from "../lib/dom.js";
import { factLink } from "../lib/route.js";
import { actionButton, ask, field } from "../parts/actions.js";
import { editorFor } from "./editor.js";

/** A record to act on. @typedef {{ goal: string, type: string, key: string, schema: Schema }} Subject */

const reasonField = () => field("Reason", h("input", { name: "reason", required: true, autocomplete: "off" }));

/** @param {string} text */
const caution = (text) => h("p.muted.small", {}, text);

/** @param {Subject} subject @param {string} name @param {unknown} value @param {string} reason */
const correct = ({ goal, type, key }, name, value, reason) =>
  write("correctFact", { goal, type, key, fields: { [name]: value }, reason });

/** @param {Subject} subject @param {string} name @param {"Correct" | "Restore" | "Add"} verb @param {unknown} value To start from. */
export function correctButton(subject, name, verb, value) {
  const onclick = () => {
    const schema = subject.schema.properties?.[name] ?? {};
    const { label, control, parse } = editorFor(schema, value);
    const fields = [
      schema.description && h("p.text", {}, schema.description),
      field(label, control),
      reasonField(),
      caution("Only you can replace this. If an agent disagrees later, you see that as a conflict."),
    ];
    ask(`${verb} ${name} of ${subject.type}/${subject.key}`, fields, verb, async (typed) => {
      await correct(subject, name, parse(typed("value")), typed("reason"));
      return `Saved ${name}.`;
    });
  };
  const label = `${verb} ${name}`;
  return h("button.quiet", { key: label, onclick, "aria-label": label }, verb === "Add" ? `+ ${label}` : verb);
}

/** Settles all of a field's conflicts at once. @param {Subject} subject @param {string} name @param {unknown} value @param {string} label @param {string} reason */
export function settleButton(subject, name, value, label, reason) {
  return actionButton(label, async () => {
    await correct(subject, name, value, reason);
    // The button is about to go, and the focus would go with it.
    byId("record")?.focus({ preventScroll: true });
    return `Settled ${name}.`;
  });
}

/** @param {Subject} subject @param {string} [name] Default: the whole record. */
export function retractButton({ goal, type, key }, name) {
  const what = name ? `${name} of ${type}/${key}` : `${type}/${key}`;
  const fields = [reasonField(), caution("No later turn is given it. Its history stays, and you can restore it.")];
  const onclick = () =>
    ask(`Retract ${what}`, fields, "Retract", async (typed) => {
      await write("retractFact", { goal, type, key, fields: name ? [name] : [], reason: typed("reason") });
      return `Retracted ${what}.`;
    });
  return h(
    name ? "button.quiet" : "button.button",
    { onclick, "aria-label": `Retract ${name ?? "the record"}` },
    "Retract",
  );
}

/** @param {string} goal */
export function preferenceButton(goal) {
  const fields = [
    field(
      "How you want work done",
      h("textarea", { name: "text", rows: 3, required: true, placeholder: "Keep commits small" }),
    ),
    field(
      "A short name. It replaces a preference of the same name",
      h("input", { name: "key", required: true, placeholder: "commits", autocomplete: "off" }),
    ),
    caution("Every turn in this project is given your five latest preferences."),
  ];
  const onclick = () =>
    ask("State a preference", fields, "Save", async (typed) => {
      const said = { goal, type: "preference", key: typed("key"), fields: { text: typed("text") } };
      // One that was corrected or retracted yields only to another correction.
      if ((await write("recordFact", said)).conflicts) await write("correctFact", { ...said, reason: "Stated anew" });
      location.assign(factLink(goal, `preference/${said.key}`));
      return "Later turns will be given it.";
    });
  return h("button.button", { onclick }, "State a preference");
}
