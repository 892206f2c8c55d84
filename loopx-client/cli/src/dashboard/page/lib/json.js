// @ts-check
// JSON whose shape the page does not know, such as a fact's value or an effect's content.

const { rawJSON } = /** @type {{ rawJSON?: (digits: string) => unknown }} */ (/** @type {unknown} */ (JSON));

/** A whole number that a double would round, such as a 64-bit id, keeps its digits. @param {string} text */
export function parseExactly(text) {
  /** @param {string} _ @param {unknown} value @param {{ source: string }} [parsed] */
  const exact = (_, value, parsed) =>
    rawJSON && parsed && Number.isInteger(value) && !Number.isSafeInteger(value) ? rawJSON(parsed.source) : value;
  return JSON.parse(text, exact);
}

/** A string as it is, and anything else as JSON. @param {unknown} value */
export const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value, null, 2));

/** @param {unknown} value @returns {value is string[]} */
export const isTexts = (value) => Array.isArray(value) && value.every((item) => typeof item === "string");
