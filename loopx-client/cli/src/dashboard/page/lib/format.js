// @ts-check
// Numbers, times and the wire's words, for reading.

/** @import { Spent } from "loopx" */

export const HOUR = 3_600_000;

/** `12,345`, as the command line writes it. @param {number} n */
export const number = (n) => String(Math.round(n)).replace(/\B(?=(\d{3})+$)/g, ",");

/** `1 turn`, `2,000 turns`. @param {number} n @param {string} noun */
export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

/** `950`, `12.9k`, `20M`. @param {number} n */
export function compact(n) {
  const rounded = Number(n.toPrecision(3));
  const power = Math.min(4, Math.floor(Math.log10(Math.max(1, rounded)) / 3));
  return `${Number((rounded / 1_000 ** power).toPrecision(3))}${["", "k", "M", "B", "T"][power]}`;
}

/** `0.91235`, `1200`, `2.5e-7`: a measurement of any size. @param {number} n @param {number} [digits] */
export const significant = (n, digits = 5) => String(Number(n.toPrecision(digits)));

/** @param {number} amount */
export function dollars(amount) {
  if (amount > 0 && amount < 0.01) return `$${amount.toPrecision(1)}`;
  return `$${amount < 1_000 ? amount.toFixed(2) : number(amount)}`;
}

/** A cost that nobody reported is left out, not shown as 0. @param {Spent} spent */
export function spending({ turns, tokens, cost_usd }) {
  return dotted(count(turns, "turn"), `${compact(tokens)} tokens`, cost_usd != null && dollars(cost_usd));
}

/** @param {(string | false | null | undefined)[]} parts */
export const dotted = (...parts) => parts.filter(Boolean).join(" · ");

/** `40 s`, `5 min`, `3 h`, `2 days`. @param {number} milliseconds */
export function span(milliseconds) {
  const seconds = Math.round(Math.abs(milliseconds) / 1_000);
  if (seconds < 60) return `${seconds} s`;
  if (seconds < 3_570) return `${Math.round(seconds / 60)} min`;
  return seconds < 172_800 ? `${Math.round(seconds / 3_600)} h` : `${Math.round(seconds / 86_400)} days`;
}

/** @param {string} time */
export function relative(time) {
  const ahead = Date.parse(time) - Date.now();
  return ahead > 1_000 ? `in ${span(ahead)}` : ahead > -60_000 ? "just now" : `${span(ahead)} ago`;
}

/** `09:30` in the reader's zone. @param {string | number} time */
export const clock = (time) => new Date(time).toTimeString().slice(0, 5);

/** `Mar 01`. @param {string} time */
export const day = (time) => new Date(time).toDateString().slice(4, 10);

/** An RFC 3339 time, so many hours ago. @param {number} hours */
export const hoursAgo = (hours) => new Date(Date.now() - hours * HOUR).toISOString();

/** `todo_ready` as `todo ready`. @param {string} word */
export const words = (word) => word.replaceAll("_", " ");

/** @param {string} text */
export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** Quoted so that each argument's ends can be seen. @param {string[]} argv */
export function command(argv) {
  return argv.map((part) => (/^[\w@%+=:,./-]+$/.test(part) ? part : `'${part.replaceAll("'", "'\\''")}'`)).join(" ");
}
