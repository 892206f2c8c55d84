// @ts-check
// All that waits for the owner in one goal.

import { read } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { number } from "../lib/format.js";
import { here } from "../lib/route.js";
import { badge, empty, pager } from "../parts/basics.js";
import { countNeeds, needsList, needsOf } from "../parts/needs.js";

/** @type {import("../views/goal.js").Tab} */
export const needs = {
  name: "needs",
  title: "Needs you",
  mark: (view) => countNeeds(view) > 0 && badge(number(countNeeds(view)), "needs"),
  async load(goal) {
    const cursor = here().query.get("cursor");
    const page = await read("listQuestions", { goal, cursor, limit: 25 });
    const none = empty("Nothing needs you", "When an agent has a question or meets a blocker, you answer it here.");
    return (view) =>
      h(
        "div.narrow",
        {},
        needsList(`${goal} ${cursor}`, needsOf(view, page.items), Infinity, none),
        pager(cursor, page.cursor, ["Oldest", "Newer"]),
      );
  },
};
