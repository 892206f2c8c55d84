// @ts-check
// The small pieces that every view is made of.

/** @import { Failure, FailureKind, GoalStatus } from "loopx" */
/** @import { Problem } from "../lib/api.js" */
/** @import { Child } from "../lib/dom.js" */

import { h } from "../lib/dom.js";
import { capitalised, clock, day, relative } from "../lib/format.js";
import { amended, chosen, factLink } from "../lib/route.js";

/** What a colour means, everywhere. @typedef {"plain" | "good" | "busy" | "needs" | "bad"} Tone */

/** @type {Record<GoalStatus, Tone>} */
export const GOAL_TONES = { open: "busy", paused: "plain", closed: "good", cancelled: "plain", unhealthy: "bad" };

/** @param {Child} text @param {Tone} [tone] */
export const badge = (text, tone = "plain") => h("span.badge", { "data-tone": tone }, text);

/** @param {Tone} tone @param {string} [label] For where no word beside it says the same. */
export const dot = (tone, label) =>
  h("span.dot", { "data-tone": tone, role: label && "img", "aria-label": label, title: label });

/** @param {GoalStatus} status */
export const statusBadge = (status) => badge(capitalised(status), GOAL_TONES[status]);

/** @param {string} time */
export const when = (time) => h("time", { datetime: time, title: `${day(time)}, ${clock(time)}` }, relative(time));

/** The daemon's own words, in which commands stand between backticks. @param {string} text */
export const withCode = (text) => text.split("`").map((part, n) => (n % 2 ? h("code", {}, part) : part));

/** @param {string} title @param {Child} [advice] */
export const empty = (title, advice) => h("div.empty", {}, h("p.strong", {}, title), advice && h("p", {}, advice));

/** @param {Problem} problem */
export const refused = ({ message, hint }) => h("div.text", {}, empty(capitalised(message), hint && withCode(hint)));

/** @param {string} title @param {Child} aside @param {Child[]} content */
export function section(title, aside, ...content) {
  return h("section", { key: title, "aria-label": title }, h("header.heading", {}, h("h2", {}, title), aside), content);
}

/** A link that shows more of a list. @param {string} href @param {string} text */
export const more = (href, text) => h("a.more", { href }, text);

/** Links that choose a setting of the view. @param {string} setting @param {{ name: string }[]} options */
export function switcher(setting, options) {
  const current = chosen(setting, options);
  const links = options.map(({ name }) =>
    h("a", { href: amended({ [setting]: name }), "aria-current": name === current.name }, name),
  );
  return h("nav.switcher", { "aria-label": capitalised(setting) }, links);
}

/** Links to the first page of a list and the next. @param {string | null} cursor @param {string | null | undefined} next @param {[string, string]} labels */
export function pager(cursor, next, [first, further]) {
  const turn = (/** @type {string | null} */ to, /** @type {string} */ label) =>
    h("a.button", { key: label, href: amended({ cursor: to }), onclick: () => scrollTo(0, 0) }, label);
  return (
    (cursor || next) &&
    h("nav.pager", { "aria-label": "Pages" }, cursor && turn(null, first), next && turn(next, further))
  );
}

/** @param {[Tone, string][]} entries */
export const legend = (entries) =>
  h(
    "ul.legend",
    {},
    entries.map(([tone, label]) => h("li", {}, dot(tone), label)),
  );

/** Labelled values. Those that are empty are left out. @param {Record<string, Child>} rows */
export function facts(rows) {
  const given = Object.entries(rows).filter(([, value]) => (Array.isArray(value) ? value.length : value));
  return h(
    "dl.facts",
    {},
    given.map(([key, value]) => h("div", { key }, h("dt", {}, key), h("dd", {}, value))),
  );
}

/** @param {string[] | undefined} references @param {number} [most] */
export function evidence(references = [], most = Infinity) {
  const rest = references.length - most;
  return [
    references.slice(0, most).map((it) => h("code.chip", { title: it }, it)),
    rest > 0 && h("span.muted", {}, `+${rest}`),
  ];
}

/** @param {string} text What a command printed. */
export const uncoloured = (text) => text.replace(/\x1b\[[\d;]*m/g, "").trimEnd();

/** What a command printed, without its colours. @param {string} label @param {string | null | undefined} text @param {boolean} [open] */
export function output(label, text, open = false) {
  const plain = text && uncoloured(text);
  return plain && h("details.output", { open }, h("summary", {}, label), h("pre", { tabindex: 0 }, plain));
}

/** @type {Record<FailureKind, string>} */
export const FAILURES = {
  check_failed: "The check failed",
  check_cannot_start: "The check could not start",
  protected_paths_changed: "Protected files changed",
  out_of_scope: "Files out of scope changed",
  todo_held: "The todo was held",
  provider_failed: "The provider failed",
  no_receipt: "No receipt came",
  expired: "The lease expired",
  released: "The turn was released",
  no_progress: "Nothing moved",
};

/** @param {string} goal @param {Failure | null | undefined} failed @param {boolean} [open] */
export function failure(goal, failed, open = false) {
  if (!failed) return null;
  const headline = h("p.error.strong", {}, FAILURES[failed.kind]);
  return h(
    "div.failure",
    {},
    headline,
    h("p.muted.small.text", {}, failed.message),
    output("Output", failed.output, open),
    failed.fact && h("p.small", {}, h("a", { href: factLink(goal, failed.fact) }, "See its failure record")),
  );
}
