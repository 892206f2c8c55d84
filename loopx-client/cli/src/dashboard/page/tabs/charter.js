// @ts-check
// What a goal is for, what it takes to close it, and what it may do outside.

/** @import { GoalView, Pack, ProviderView, StandingApproval } from "loopx" */

import { write } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { command, count } from "../lib/format.js";
import { ask } from "../parts/actions.js";
import { badge, facts, failure, section, when } from "../parts/basics.js";

/** @type {Record<Pack, string>} */
const PACKS = {
  issue_fix: "Issue-Fix",
  content_ops: "content-ops",
  explore: "Explore",
  auto_ml: "Auto ML",
  auto_research: "Auto Research",
};

/** @type {import("../views/goal.js").Tab} */
export const charter = {
  name: "about",
  title: "About",
  load: async () => (view) => [
    h(
      "div.narrow.panel.sheet.about",
      {},
      facts({
        Objective: view.objective,
        Acceptance: view.acceptance?.map(({ text, check }) =>
          h("p", {}, text, " ", check && h("code", {}, command(check))),
        ),
        "Not closed": failure(view.goal, view.acceptance_gap, true),
        Direction: view.direction,
        "No follow-up": view.no_followup,
        Project: h("code", {}, view.project),
        Machines: view.machines?.map(({ machine, project, up, runs }) =>
          h(
            "p",
            {},
            `${machine} ${up ? (runs ? "runs the goal" : "stands by") : "is down"}, in `,
            h("code", {}, project),
          ),
        ),
        Branch: view.branch && h("code", {}, view.branch),
        Protected: view.protected && `${view.protected.join(", ")} (${count(view.protected_files, "file")})`,
        Pools: view.pools?.map(({ pool, taken, slots }) => h("p", {}, `${pool}: ${taken} of ${slots} taken`)),
        Packs: view.packs?.map((pack) => PACKS[pack]).join(", "),
        Started: when(view.created_at),
      }),
    ),
    outside(view),
  ],
};

/** @param {GoalView} view */
function outside({ goal, providers, standing_approvals: approvals }) {
  return (
    (providers || approvals) &&
    h(
      "div.narrow.stack",
      {},
      providers && section("Providers", null, h("ul.panel.rows", {}, providers.map(provider))),
      approvals &&
        section(
          "Standing approvals",
          null,
          h(
            "ul.panel.rows",
            {},
            approvals.map((it) => approval(goal, it)),
          ),
        ),
    )
  );
}

/** @param {ProviderView} view */
function provider({ provider, argv, enabled, profile }) {
  const checked = profile && (profile.ready ? badge("Ready", "good") : badge("Not ready", "bad"));
  return h(
    "li",
    { key: provider },
    h("header", {}, h("h3.clipped", {}, provider), enabled ? (checked ?? badge("Not checked yet")) : badge("Disabled")),
    facts({
      Why: enabled && profile?.ready === false && (profile.reason ?? "It gave no reason"),
      "Carries out": profile?.effects?.join(", "),
      Runs: argv ? h("code", {}, command(argv)) : "built in",
    }),
  );
}

/** @param {string} goal @param {StandingApproval} approval */
function approval(goal, { kind, scope }) {
  // It asks first, since only the command line can give the approval back.
  const warning = h("p", {}, "Turns that rest on it are interrupted, and each such effect needs a gate again.");
  const onclick = () =>
    ask(`Revoke the approval of ${kind}`, warning, "Revoke", async () => {
      await write("revokeEffect", { goal, kind });
      return `Revoked the approval of ${kind}.`;
    });
  const covers = h("p.muted.text", {}, `Happens without asking you, ${scope ? `on ${scope}` : "in any scope"}`);
  const revoke = h("button.button", { onclick, "aria-label": `Revoke ${kind}` }, "Revoke");
  return h("li", { key: kind }, h("div.spread", {}, h("div", {}, h("h3.text", {}, kind), covers), revoke));
}
