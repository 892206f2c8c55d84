// @ts-check
// An agent's decision in a few words.

/** @import { AgentView, Reason, Route } from "loopx" */
/** @import { Tone } from "./basics.js" */

import { dotted, relative, span, words } from "../lib/format.js";

/** @type {Record<Route, string>} */
const DOING = {
  deliver: "Working",
  replan: "Replanning",
  repair: "Repairing",
  recover: "Reading back",
  observe: "Observing",
  wait: "Waiting",
  stop: "Stopped",
};

/** Those whose own words say too little. @type {Partial<Record<Reason, string>>} */
const REASONS = {
  unsettled_effect: "an effect may have happened",
  effect_pending: "a provider is carrying out an effect",
};

/** @param {Reason} reason */
export const because = (reason) => REASONS[reason] ?? words(reason);

/**
 * @param {AgentView} agent
 * @returns {{ tone: Tone, state: string, detail: string, todo?: { id: string, text: string } | null }}
 */
export function activity({ turn, decision: { should_run, route, reason, resume, todo, quota } }) {
  if (turn) {
    const detail = dotted(
      `for ${span(Date.now() - Date.parse(turn.started_at))}`,
      turn.machine && `on ${turn.machine}`,
    );
    return { tone: "busy", state: turn.checking ? "Being checked" : DOING[turn.route], detail, todo: turn.todo };
  }
  if (should_run)
    return { tone: "good", state: `May ${route === "recover" ? "read back" : route}`, detail: because(reason), todo };
  if (reason === "paused") return { tone: "plain", state: "Paused", detail: "" };
  const tone = quota.state === "operator_gate" ? "needs" : quota.state === "blocked_health" ? "bad" : "plain";
  const detail = dotted(because(reason), resume?.ids?.join(", "), resume?.at && `lifts ${relative(resume.at)}`);
  return { tone, state: DOING[route], detail };
}
