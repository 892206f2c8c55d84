// @ts-check
// Calls to the dashboard's process, which passes on to the daemon those that `allowed.rs` lists.

/** @import { ErrorCode, Methods } from "loopx" */

import { parseExactly } from "./json.js";

/**
 * For a project's facts the page names a goal, and the dashboard's process puts in its project.
 * @template {keyof Methods} M
 * @typedef {Methods[M]["params"] extends { project: string }
 *   ? Omit<Methods[M]["params"], "project" | "agent" | "turn" | "fields"> & { goal: string, fields?: object }
 *   : Methods[M]["params"]} Params
 */

/** The calls whose answers hold JSON of any shape. Parsing exactly is too slow for a large board. */
const ANY_JSON = /Fact|getCard/;
const TOKEN = "loopx-token";
/** A read that takes longer than this counts as an outage, so that a daemon that hangs is not shown as live. */
const PATIENCE = 20_000;

/** `refused` is the daemon's answer. The others name what stands in the way of one. */
/** @typedef {"refused" | "no_dashboard" | "no_daemon" | "no_token"} Kind */

export class Problem extends Error {
  /** @param {Kind} kind @param {{ message: string, hint?: string | null, code?: ErrorCode | null }} details */
  constructor(kind, { message, hint, code }) {
    super(message);
    this.kind = kind;
    this.hint = hint;
    this.code = code;
  }
}

/** For a `catch`: any other error is a bug, and goes on its way. @param {unknown} error */
export function asProblem(error) {
  if (error instanceof Problem) return error;
  throw error;
}

/** For a `catch` in a view that shows a refusal in place. An outage goes on its way. @param {unknown} error */
export function refusal(error) {
  if (asProblem(error).kind !== "refused") throw error;
  return asProblem(error);
}

/** @param {string} path @param {object} body @param {AbortSignal} [signal] @returns {Promise<any>} */
async function post(path, body, signal) {
  let status, text;
  try {
    const response = await fetch(`/api/${path}`, {
      method: "POST",
      headers: { "content-type": "application/json", authorization: `Bearer ${localStorage.getItem(TOKEN)}` },
      body: JSON.stringify(body),
      // Under the page's `no-referrer`, a browser may name the origin as "null".
      referrerPolicy: "same-origin",
      signal,
    });
    [status, text] = [response.status, await response.text()];
  } catch (error) {
    if (error instanceof DOMException && error.name === "TimeoutError")
      throw new Problem("no_daemon", { message: "no answer comes", hint: "`loopx doctor` checks the daemon." });
    throw new Problem("no_dashboard", { message: "the dashboard does not answer" });
  }
  const parse = ANY_JSON.test(path) ? parseExactly : JSON.parse;
  const { result, error } = text.startsWith("{") ? parse(text) : { result: null, error: { message: text } };
  if (error) throw new Problem(status === 401 ? "no_token" : status === 503 ? "no_daemon" : "refused", error);
  return result;
}

/** Trades a link's ticket for the token, which all tabs of this origin then share. @param {string} ticket */
export async function redeem(ticket) {
  localStorage.setItem(TOKEN, await post("token", { ticket }));
}

/**
 * The state's version, as soon as it is not `seen`, or after a while.
 * @param {number | null} seen @param {AbortSignal} signal @returns {Promise<number>}
 */
export function nextVersion(seen, signal) {
  return post("changes", { seen }, signal);
}

/**
 * @template {keyof Methods} M
 * @param {M} method @param {Params<M>} params @returns {Promise<Methods[M]["result"]>}
 */
export function read(method, params) {
  return post(`call/${method}`, params, AbortSignal.timeout(PATIENCE));
}

/** The key of each write that is not known to have applied. @type {Map<string, string>} */
const unconfirmed = new Map();

/**
 * Until a write is confirmed, the same one is sent under the same key, so a second click or a retry applies once.
 * @template {keyof Methods} M
 * @param {M} method @param {Params<M>} params @returns {Promise<Methods[M]["result"]>}
 */
export async function write(method, params) {
  const intent = JSON.stringify([method, params]);
  const idempotency_key = unconfirmed.get(intent) ?? crypto.randomUUID();
  unconfirmed.set(intent, idempotency_key);
  const result = await post(`call/${method}`, { ...params, idempotency_key });
  unconfirmed.delete(intent);
  return result;
}
