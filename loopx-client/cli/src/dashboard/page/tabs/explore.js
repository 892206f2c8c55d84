// @ts-check
// A project's research: what was asked, tried and refuted, what is still open, and how each experiment scored.

/** @import { Edge, Graph, Node, NodeState, Relation, Score } from "loopx" */
/** @import { Tone } from "../parts/basics.js" */
/** @import { Stroke } from "../parts/graph.js" */

import { attribution } from "../facts/provenance.js";
import { Problem, read, refusal } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { capitalised, count, dotted, number, significant, words } from "../lib/format.js";
import { amended, here } from "../lib/route.js";
import { badge, empty, refused, section, withCode } from "../parts/basics.js";
import { comparison, comparisonLegend } from "../parts/charts.js";
import { edgeLegend, graph } from "../parts/graph.js";

const MOST_NODES = 60;
const MOST_OPEN = 8;
/** More could be neither read nor laid out at once. */
const MOST_EDGES = 400;
/** The drawing shares the page's width. */
const SHRINKS_UP_TO = 900;

/** @type {Record<NodeState, { caption: string, tone: Tone }>} */
const STATES = {
  open: { caption: "Open", tone: "busy" },
  waiting: { caption: "Waiting", tone: "needs" },
  abandoned: { caption: "Abandoned", tone: "plain" },
  answered: { caption: "Answered", tone: "good" },
  supported: { caption: "Supported", tone: "good" },
  refuted: { caption: "Refuted", tone: "bad" },
  done: { caption: "Done", tone: "plain" },
};

/** @type {Record<Relation, Stroke>} */
const STROKES = {
  supports: { tone: "good", lane: -24 },
  refutes: { tone: "bad", lane: 26 },
  answers: { tone: "busy", lane: -12 },
  leads_to: {},
  depends_on: { dashed: true, lane: 12 },
  subtopic_of: { lane: -6 },
};

/** @type {import("../views/goal.js").Tab} */
export const explore = {
  name: "explore",
  title: "Explore",
  pack: "explore",
  async load(goal) {
    const around = here().query.get("node") || undefined;
    const [drawn, open, scored] = await Promise.all([
      read("getGraph", { goal, around, limit: MOST_NODES }).catch(refusal),
      read("getGraph", { goal, only: "frontier", limit: MOST_OPEN }).catch(refusal),
      read("getGraph", { goal, only: "scored", limit: MOST_NODES }).catch(refusal),
    ]);
    if (open instanceof Problem) return () => refused(open);
    if (scored instanceof Problem) return () => refused(scored);
    if (drawn instanceof Problem) return () => [around && back(), refused(drawn)];
    if (!drawn.total) return nothingYet;
    const chosen = around ? drawn.nodes[0] : undefined;
    return () =>
      h(
        "div.explore",
        {},
        h("div.stack", {}, chosen && details(chosen, drawn.edges), drawing(drawn, chosen), frontier(open)),
        scores(scored),
      );
  },
};

function nothingYet() {
  const advice = "Questions, hypotheses, experiments and findings are drawn here as they are recorded. Start with ";
  return empty("Nothing has been explored yet", withCode(`${advice}\`loopx explore add question q1 "…"\``));
}

const back = () => h("a", { href: amended({ node: null }) }, "← Back to the whole graph");

/** @param {string} key */
const nodeLink = (key) => h("a.id.clipped", { href: amended({ node: key }), title: key }, key);

/** @param {Graph} page */
const portion = ({ nodes, total }) => total > nodes.length && `The newest ${number(nodes.length)} of ${number(total)}`;

/** @param {Graph} page @param {Node | undefined} chosen */
function drawing(page, chosen) {
  const keys = new Set(page.nodes.map(({ key }) => key));
  const all = page.edges.filter(({ to }) => keys.has(to));
  // All other relations point at what came first, which belongs on the left.
  const edges = all
    .slice(0, MOST_EDGES)
    .map((edge) => ({ ...edge, ...STROKES[edge.relation], leftward: edge.relation !== "leads_to" }));
  const nodes = page.nodes.toReversed().map(({ key, kind, text, state }) => ({
    id: key,
    kind: capitalised(kind),
    text,
    state,
    href: amended({ node: key }),
    current: key === chosen?.key,
    ...STATES[state],
  }));
  const used = Object.entries(STROKES).filter(([name]) => edges.some(({ relation }) => relation === name));
  const extent = dotted(
    chosen
      ? `${page.truncated ? "The nearest " : ""}${number(nodes.length)} of ${count(page.total, "node")}`
      : portion(page) || count(page.total, "node"),
    all.length > edges.length && `only ${MOST_EDGES} of ${count(all.length, "edge")} are drawn`,
  );
  return section(
    chosen ? "Neighbourhood" : "Research graph",
    h("span.muted.small", {}, extent),
    edgeLegend(used.map(([relation, stroke]) => ({ relation, ...stroke }))),
    // The key keeps one drawing's scroll position from passing to the next.
    h("div", { key: chosen?.key }, graph("Nodes and edges", nodes, edges, SHRINKS_UP_TO)),
  );
}

/** @param {Node} node @param {Edge[]} edges */
function details({ key, kind, text, state, because, score, written }, edges) {
  const end = (/** @type {string} */ it) => (it === key ? h("span.id.clipped", {}, it) : nodeLink(it));
  const related = edges
    .filter(({ from, to }) => from === key || to === key)
    .map(({ from, relation, to, written }) =>
      h(
        "li",
        { key: `${from} ${relation} ${to}` },
        h("p.row", {}, end(from), badge(words(relation), STROKES[relation].tone), end(to)),
        h("div.provenance", {}, attribution("observed", written)),
      ),
    );
  const { caption, tone } = STATES[state];
  return h(
    "article.chosen.panel",
    { key, tabindex: -1, "aria-label": key, "data-destination": true },
    h(
      "header.heading",
      {},
      h("div.row", {}, h("h2.text", {}, `${capitalised(kind)} ${key}`), badge(caption, tone)),
      back(),
    ),
    h("p.question.text", {}, text),
    because && h("p.row", {}, "Abandoned because this is refuted:", nodeLink(because)),
    score && h("p.text", {}, `${written.by === "daemon" ? "Measured" : "Reported"} ${score.metric}: ${against(score)}`),
    h("div.provenance", {}, attribution("observed", written)),
    related.length > 0 && h("ul.related", { tabindex: 0, "aria-label": "Edges" }, related),
  );
}

/** @param {Score} score */
function against({ value, baseline }) {
  if (baseline == null) return `${significant(value)}, no baseline`;
  const change = `${value < baseline ? "−" : "+"}${significant(Math.abs(value - baseline), 3)}`;
  return `${significant(baseline)} → ${significant(value)} (${change})`;
}

/** @param {Graph} page */
function frontier(page) {
  const entries = page.nodes.map(({ key, kind, text }) =>
    h(
      "li",
      { key },
      h("header.small", {}, nodeLink(key), h("span.muted.last", {}, capitalised(kind))),
      h("p.text.clamped", {}, text),
    ),
  );
  return section(
    "Frontier",
    h("span.muted.small", {}, portion(page)),
    entries.length ? h("ul.rows.panel", {}, entries) : h("p.muted", {}, "Nothing is open."),
  );
}

/** @param {Graph} page */
function scores(page) {
  const rows = page.nodes.flatMap(({ key, score, written }) => {
    if (!score) return [];
    const hollow = written.by !== "daemon";
    const heading = [nodeLink(key), h("span", {}, hollow && h("span.muted", {}, "reported "), against(score))];
    return [{ key, heading, hollow, ...score }];
  });
  const charts = [...new Set(rows.map(({ metric }) => metric))].sort().map((metric) => {
    const own = rows.filter((row) => row.metric === metric);
    return h("div.metric.panel", { key: metric }, h("h3.text", {}, metric), comparison(own, significant));
  });
  return section(
    "Scores",
    h("span.muted.small", {}, portion(page)),
    charts.length
      ? [comparisonLegend("Measured", "Reported"), charts]
      : h("p.muted", {}, "No experiment has a score yet."),
  );
}
