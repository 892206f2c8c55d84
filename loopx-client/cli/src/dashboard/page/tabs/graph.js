// @ts-check
// What waits for what: a goal's open cards, and the cards right before them.

/** @import { Card } from "loopx" */
/** @import { Tone } from "../parts/basics.js" */
/** @import { GraphEdge } from "../parts/graph.js" */

import { read } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, dotted, number } from "../lib/format.js";
import { cardLink, here } from "../lib/route.js";
import { empty, pager, withCode } from "../parts/basics.js";
import { kindOf, standingOf } from "../parts/card.js";
import { graph } from "../parts/graph.js";

const PAGE = 100;
/** Cards that are closed or on another page take a call each. */
const MOST_FETCHED = 30;
/** More could be neither read nor laid out at once. */
const MOST_EDGES = 400;

/** @type {import("../views/goal.js").Tab} */
export const dependencies = {
  name: "graph",
  title: "Graph",
  async load(goal) {
    const cursor = here().query.get("cursor");
    const page = await read("listTodos", { goal, status: "open", limit: PAGE, cursor });
    const all = edgesOf(page.items);
    const edges = all.slice(0, MOST_EDGES);
    const linked = new Set(edges.flatMap(({ from, to }) => [from, to]));
    const listed = page.items.filter(({ id }) => linked.has(id));
    const absent = [...linked].filter((id) => !listed.some((card) => card.id === id));
    const fetched = await Promise.all(absent.slice(0, MOST_FETCHED).map((card) => read("getCard", { goal, card })));
    const nodes = [...fetched, ...listed].map((card) => ({
      id: card.id,
      text: card.text,
      href: cardLink(goal, card.id),
      ...marked(card),
    }));

    const alone = page.items.length - listed.length;
    const omitted = dotted(
      page.total > page.items.length && `${number(page.items.length)} of ${count(page.total, "open card")}`,
      all.length > edges.length
        ? `only the first ${MOST_EDGES} of ${count(all.length, "link")} are drawn`
        : alone > 0 && `${count(alone, "card")} with no link not drawn`,
      absent.length > fetched.length && `${count(absent.length - fetched.length, "linked card")} not drawn`,
    );
    const key = h("p.muted", {}, "An arrow leads to the card that waits. A dashed one is a gate's hold.");
    return () => [
      nodes.length
        ? h("div", {}, h("div.heading.small", {}, key, h("p.muted", {}, omitted)), graph("Dependencies", nodes, edges))
        : empty(
            "No open card here waits for another",
            withCode("Fill in “After” when you add a todo, or use `loopx todo update --after`."),
          ),
      pager(cursor, page.cursor, ["Oldest cards", "Newer cards"]),
    ];
  },
};

/** @param {Card[]} cards @returns {GraphEdge[]} */
function edgesOf(cards) {
  const after = cards.flatMap(({ id, after = [] }) => after.map((from) => ({ from, to: id })));
  const holds = cards.flatMap(({ id, covers }) =>
    (covers?.cards ?? []).map((held) => ({ from: id, to: held.id, dashed: true })),
  );
  // A todo may also name its gate in `after`.
  return [...new Map([...after, ...holds].map((edge) => [`${edge.from} ${edge.to}`, edge])).values()];
}

/** @param {Card} card @returns {{ caption: string, tone: Tone }} */
function marked(card) {
  switch (card.standing ?? card.status) {
    case "done":
      return { caption: "✓ Done", tone: "good" };
    case "leased":
      return { caption: `Running: ${card.leased_by}`, tone: "busy" };
    case "with_owner":
      return { caption: `${kindOf(card)}: needs you`, tone: "needs" };
    case "with_provider":
      return { caption: standingOf(card), tone: "busy" };
    case "unsettled":
    case "provider_missing":
    case "cancelled":
    case "dependency_cancelled":
    case "stale":
      return { caption: standingOf(card), tone: "bad" };
    default:
      return { caption: standingOf(card), tone: "plain" };
  }
}
