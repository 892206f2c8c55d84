// @ts-check
// What a goal is for, and what it takes to close it.

import { h } from "../lib/dom.js";
import { command, count } from "../lib/format.js";
import { facts, failure, when } from "../parts/basics.js";

/** @type {import("../views/goal.js").Tab} */
export const charter = {
  name: "about",
  title: "About",
  load: async () => (view) =>
    h(
      "div.narrow.panel.sheet.about",
      {},
      facts({
        Objective: view.objective,
        Acceptance: view.acceptance?.map(({ text, check }) =>
          h("p", {}, text, " ", check && h("code", {}, command(check))),
        ),
        "Not closed": failure(view.acceptance_gap, true),
        Direction: view.direction,
        "No follow-up": view.no_followup,
        Project: h("code", {}, view.project),
        Branch: view.branch && h("code", {}, view.branch),
        Protected: view.protected && `${view.protected.join(", ")} (${count(view.protected_files, "file")})`,
        Pools: view.pools?.map(({ pool, taken, slots }) => h("p", {}, `${pool}: ${taken} of ${slots} taken`)),
        Started: when(view.created_at),
      }),
    ),
};
