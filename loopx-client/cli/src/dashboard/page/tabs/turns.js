// @ts-check
// A goal's ended turns, from the newest back.

import { read } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { dotted } from "../lib/format.js";
import { here, link } from "../lib/route.js";
import { empty, pager } from "../parts/basics.js";
import { timeline } from "../parts/turn.js";

/** @type {import("../views/goal.js").Tab} */
export const turns = {
  name: "turns",
  title: "Turns",
  async load(goal) {
    const [agent, todo, cursor] = ["agent", "todo", "cursor"].map((name) => here().query.get(name));
    const page = await read("listTurns", { goal, agent, todo, cursor, limit: 30 });
    const filter = dotted(agent && `by ${agent}`, todo && `on ${todo}`);
    const none = empty(
      "No turn has ended yet",
      "Each one appears here with its evidence, and with what its check printed.",
    );
    return () =>
      h(
        "div.narrow.stack",
        {},
        filter &&
          h("p.muted", {}, `Only turns ${filter}. `, h("a", { href: link(["goals", goal, "turns"]) }, "Show all")),
        page.items.length ? h("div.panel.sheet", {}, timeline(goal, page.items)) : none,
        pager(cursor, page.cursor, ["Newest", "Older"]),
      );
  },
};
