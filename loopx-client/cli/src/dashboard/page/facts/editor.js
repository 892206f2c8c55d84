// @ts-check
// The control in which a field's value is typed. It only spares the owner JSON: the daemon checks the schema.

/** @import { Child } from "../lib/dom.js" */

import { Problem } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { asText, isTexts, parseExactly } from "../lib/json.js";

/**
 * The part of JSON Schema that the page reads.
 * @typedef {{ type?: unknown, enum?: unknown[], items?: Schema, description?: string, "x-merge"?: string,
 *   properties?: Record<string, Schema | undefined> }} Schema
 * @typedef {{ label: string, control: Child, parse: (typed: string) => unknown }} Editor
 */

/** The control is named `value`. @param {Schema} schema The field's. @param {unknown} value @returns {Editor} */
export function editorFor(schema, value) {
  const area = (/** @type {string} */ text, required = true) =>
    h("textarea", { name: "value", rows: 4, required }, text);
  // A field that the schema does not name stays what it is.
  const type = schema.type ?? typeof value;
  const options = schema.enum ?? (type === "boolean" ? [true, false] : undefined);
  if (options) {
    const choices = options.map((it, n) =>
      h("option", { value: n, selected: asText(it) === asText(value) }, asText(it)),
    );
    return { label: "Value", control: h("select", { name: "value" }, choices), parse: (n) => options[Number(n)] };
  }
  if (type === "string") return { label: "Value", control: area(asText(value ?? "")), parse: (typed) => typed };
  if (type === "integer" || type === "number") {
    const whole = type === "integer";
    const input = {
      name: "value",
      type: "number",
      step: whole ? 1 : "any",
      required: true,
      value: asText(value ?? ""),
    };
    const parse = (/** @type {string} */ typed) => (/^-?[1-9]\d*$/.test(typed) ? parseExactly(typed) : Number(typed));
    return { label: whole ? "Value, a whole number" : "Value, a number", control: h("input", input), parse };
  }
  const items = value ?? [];
  if (type === "array" && schema.items?.type === "string" && isTexts(items) && !items.join().includes("\n")) {
    const parse = (/** @type {string} */ typed) =>
      typed
        .split("\n")
        .map((line) => line.trim())
        .filter(Boolean);
    return { label: "The whole list, one item a line", control: area(items.join("\n"), false), parse };
  }
  return { label: "Value, as JSON", control: area(JSON.stringify(value, null, 2) ?? ""), parse: parseJson };
}

/** @param {string} typed */
function parseJson(typed) {
  try {
    return parseExactly(typed);
  } catch (error) {
    throw new Problem("refused", { message: "the value is not JSON", hint: /** @type {Error} */ (error).message });
  }
}
