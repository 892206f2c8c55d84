// @ts-check
// Each agent's decision, the rule behind it, and the owner's hand on it.

/** @import { AgentView, Hold } from "loopx" */

import { read } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, dotted, number } from "../lib/format.js";
import { amended, limit, link } from "../lib/route.js";
import { pauseButton, steerButton } from "../parts/actions.js";
import { activity } from "../parts/agent.js";
import { badge, empty, facts, failure, more, when, withCode } from "../parts/basics.js";
import { cardId } from "../parts/card.js";

/** @type {import("../views/goal.js").Tab} */
export const agents = {
  name: "agents",
  title: "Agents",
  mark: (view) => view.agents && badge(number(view.agents.length)),
  async load(goal) {
    const holds = new Map((await read("explain", { goal })).items.map((hold) => [hold.subject, hold]));
    const most = limit("show", 24);
    return ({ agents = [], status }) => {
      if (!agents.length)
        return empty("No agent is registered", withCode(`Add one with \`loopx agent add NAME -g ${goal}\`.`));
      const hasEnded = status === "closed" || status === "cancelled";
      return [
        h(
          "ul.agents",
          {},
          agents.slice(0, most).map((agent) => panel(goal, agent, holds.get(agent.agent), hasEnded)),
        ),
        agents.length > most && more(amended({ show: most * 4 }), `Show more of ${count(agents.length, "agent")}`),
      ];
    };
  },
};

/** @param {string} goal @param {AgentView} view @param {Hold | undefined} hold @param {boolean} hasEnded */
function panel(goal, view, hold, hasEnded) {
  const { agent, turn, decision, host } = view;
  const { tone, state, detail, todo } = activity(view);
  const buttons = !hasEnded && h("div.row.last", {}, steerButton(goal, agent), pauseButton(goal, view.paused, agent));
  const profile = dotted(
    host ? `run by the daemon (${host.kind})` : "claims its own turns",
    view.supervisor && "supervises",
    view.capabilities && `has ${view.capabilities.join(", ")}`,
    view.grants && `may ${view.grants.join(", ")}`,
  );
  return h(
    "li.agent.panel",
    { key: agent },
    h("header", {}, h("h2.clipped", {}, agent), badge(state, tone), buttons),
    facts({
      Todo: todo && [cardId(goal, todo.id), " ", todo.text],
      Turn: turn && [`${detail}; its lease ends `, when(turn.expires_at)],
      Why: !turn && hold && hold.rule,
      "Lifted by": !turn && hold && (!decision.should_run || decision.capability_gate) && withCode(hold.lifted_by),
      Decision: h("code", {}, dotted(decision.quota.state, decision.route, decision.reason)),
      "Yet to hear": view.steer?.map((text) => h("p", {}, text)),
      "Last failure": failure(goal, view.last_failure),
      Profile: profile,
    }),
    h("a.small", { href: link(["goals", goal, "turns"], { agent }) }, "See its turns"),
  );
}
