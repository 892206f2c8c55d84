// @ts-check
// All that says what is shown is in the address, as `#/goals/NAME/TAB?card=t3`, so reloading and going back work.

/**
 * @typedef {{ path: string[], query: URLSearchParams }} Route
 * @typedef {Record<string, string | number | null | undefined>} Query
 */

/** @returns {Route} */
export function here() {
  const [path, query] = location.hash.slice(1).split("?");
  // Unlike `decodeURIComponent`, this takes a mistyped address without throwing.
  const decoded = new URLSearchParams(`path=${path}`).get("path") ?? "";
  return { path: decoded.split("/").filter(Boolean), query: new URLSearchParams(query) };
}

/** @param {string[]} path @param {Query} [query] */
export function link(path, query = {}) {
  const pairs = Object.entries(query).flatMap(([name, value]) => (value ? [[name, String(value)]] : []));
  return `#/${path.map(encodeURIComponent).join("/")}${pairs.length ? `?${new URLSearchParams(pairs)}` : ""}`;
}

/** This view with other settings. `null` removes one. @param {Query} changes */
export function amended(changes) {
  const { path, query } = here();
  return link(path, { ...Object.fromEntries(query), ...changes });
}

/** This view with a card open over it. @param {string} goal @param {string} card */
export const cardLink = (goal, card) => amended({ of: here().path[1] === goal ? null : goal, card });

export const withoutCard = () => amended({ of: null, card: null });

/** A record in a goal's Facts tab. @param {string} goal @param {string} fact As `TYPE/KEY`. @param {number} [given] The revision that a turn had. */
export const factLink = (goal, fact, given) => link(["goals", goal, "facts"], { fact, given });

/** The Facts tab as it is, with another record open or none. @param {string | null} fact */
export const recordLink = (fact) => amended({ fact, at: null, given: null, before: null });

/** A goal's turns, from this one back. @param {string} turn As `GOAL@N`. */
export function turnLink(turn) {
  const [goal, nth] = turn.split("@");
  return link(["goals", goal, "turns"], { cursor: `${goal}@${Number(nth) + 1}` });
}

/** How many items of a list to show. @param {string} name @param {number} initial @param {number} [most] */
export function limit(name, initial, most = Infinity) {
  return Math.min(most, Math.max(initial, Math.trunc(Number(here().query.get(name))) || 0));
}

/**
 * The option that the address names, or else the first.
 * @template {{ name: string }} T
 * @param {string} setting @param {T[]} options
 */
export function chosen(setting, options) {
  const name = here().query.get(setting);
  return options.find((option) => option.name === name) ?? options[0];
}
