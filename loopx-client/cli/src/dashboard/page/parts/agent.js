// @ts-check
// An agent's decision in a few words.

/** @import { AgentView, Route } from "loopx" */
/** @import { Tone } from "./basics.js" */

import { dotted, relative, span, words } from "../lib/format.js";

/** @type {Record<Route, string>} */
const DOING = {
  deliver: "Working",
  replan: "Replanning",
  repair: "Repairing",
  observe: "Observing",
  wait: "Waiting",
  stop: "Stopped",
};

/**
 * @param {AgentView} agent
 * @returns {{ tone: Tone, state: string, detail: string, todo?: { id: string, text: string } | null }}
 */
export function activity({ turn, decision: { should_run, route, reason, resume, todo, quota } }) {
  if (turn) {
    const detail = `for ${span(Date.now() - Date.parse(turn.started_at))}`;
    return { tone: "busy", state: turn.checking ? "Being checked" : DOING[turn.route], detail, todo: turn.todo };
  }
  if (should_run) return { tone: "good", state: `May ${route}`, detail: words(reason), todo };
  if (reason === "paused") return { tone: "plain", state: "Paused", detail: "" };
  const tone = quota.state === "operator_gate" ? "needs" : quota.state === "blocked_health" ? "bad" : "plain";
  const detail = dotted(words(reason), resume?.ids?.join(", "), resume?.at && `lifts ${relative(resume.at)}`);
  return { tone, state: DOING[route], detail };
}
