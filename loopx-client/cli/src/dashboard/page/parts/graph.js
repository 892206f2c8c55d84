// @ts-check
// Draws any directed graph whose nodes are links.

/** @import { Edge, Point } from "../lib/layers.js" */
/** @import { Tone } from "./basics.js" */

import { h } from "../lib/dom.js";
import { words } from "../lib/format.js";
import { layOut } from "../lib/layers.js";

/**
 * @typedef {object} GraphNode
 * @property {string} id
 * @property {string} caption
 * @property {string} text
 * @property {Tone} tone
 * @property {string} href
 * @property {string} [kind] It stands before the caption, and the id then has a line of its own.
 * @property {string} [state] For the style sheet.
 * @property {boolean} [current]
 */

/**
 * @typedef {object} Stroke
 * @property {string} [relation] Read as "from RELATION to".
 * @property {Tone} [tone]
 * @property {boolean} [dashed]
 * @property {number} [lane] How far below the middle it meets a node, so that unlike edges do not hide each other.
 */

/** @typedef {Edge & Stroke} GraphEdge */

const SIZES = { width: 172, height: 72, gapX: 40, gapY: 14 };
/** Nodes that have a kind take a line more, and the several kinds of edge between them need room to part. */
const ROOMY = { ...SIZES, height: 90, gapX: 64 };
/** Room for a focus ring. */
const MARGIN = 6;
/** A wider drawing would be too small to read if it were made to fit, so it scrolls. */
const SHRINKS_UP_TO = 1_250;

/** @param {string} label @param {GraphNode[]} nodes @param {GraphEdge[]} edges @param {number} [shrinksUpTo] */
export function graph(label, nodes, edges, shrinksUpTo = SHRINKS_UP_TO) {
  const sizes = nodes.some(({ kind }) => kind) ? ROOMY : SIZES;
  const layout = layOut(
    nodes.map(({ id }) => id),
    edges,
    sizes,
  );
  const [width, height] = [layout.width + 2 * MARGIN, layout.height + 2 * MARGIN];
  const lines = layout.edges.map(({ edge, points }) =>
    h(
      "path.edge",
      {
        key: sentence(edge),
        d: curve(inLane(points, edge.lane)),
        "data-from": edge.from,
        "data-to": edge.to,
        ...stroked("edge", edge),
      },
      h("title", {}, sentence(edge)),
    ),
  );
  const boxes = nodes.map(({ id, caption, text, tone, href, kind, state, current }) => {
    const sources = edges.filter(({ to, relation }) => to === id && !relation).map(({ from }) => from);
    const related = edges.filter(({ from, to, relation }) => relation && [from, to].includes(id)).map(sentence);
    const title = [text, sources.length && `After ${sources.join(", ")}`, ...related].filter(Boolean).join("\n");
    const [light, dim] = [() => highlight(id), () => highlight(undefined)];
    const listeners = { onpointerenter: light, onfocus: light, onpointerleave: dim, onblur: dim };
    const heading = kind
      ? [h("span.caption", {}, h("span.kind", {}, kind), caption), h("span.id.clipped", {}, id)]
      : h("span.caption", {}, h("span.id", {}, id), caption);
    const marks = { "data-tone": tone, "data-state": state, "aria-current": current };
    const place = { key: id, ...layout.nodes.get(id), width: sizes.width, height: sizes.height };
    const box = h("a.node", { href, title, ...marks, ...listeners }, heading, h("span.text.clamped", {}, text));
    return h("foreignObject", place, box);
  });
  const drawing = h(
    "svg",
    { width, height, "data-snug": width <= shrinksUpTo, viewBox: `${-MARGIN} ${-MARGIN} ${width} ${height}` },
    [...new Set(edges.map(({ tone }) => tone))].map((tone) => tip("edge", tone)),
    lines,
    boxes,
  );
  return h("div.graph.panel", { role: "group", "aria-label": label }, drawing);
}

/** What each kind of edge looks like. @param {(Stroke & { relation: string })[]} strokes */
export function edgeLegend(strokes) {
  const entries = strokes.map((stroke) => {
    const line = h("path.sample", { d: "M0 6H32", ...stroked(stroke.relation, stroke) });
    const sample = h("svg", { width: 34, height: 12, "aria-hidden": true }, tip(stroke.relation, stroke.tone), line);
    return h("li", { key: stroke.relation }, sample, words(stroke.relation));
  });
  return h("ul.legend", { "aria-label": "Kinds of arrow" }, entries);
}

/** @param {GraphEdge} edge */
const sentence = ({ from, relation = "comes_before", to }) => `${from} ${words(relation)} ${to}`;

/** @param {string} scope Of its tip. @param {Stroke} stroke */
const stroked = (scope, { relation, tone, dashed }) => ({
  "marker-end": `url(#tip-${scope}-${tone ?? "plain"})`,
  "data-relation": relation,
  "data-tone": tone,
  "data-dashed": dashed,
});

/** An arrowhead, or for a bad edge a cross, which needs no eye for colour. @param {string} scope @param {Tone} [tone] */
function tip(scope, tone) {
  const [size, d] =
    tone === "bad"
      ? [12, "M0 1.2 1.2 0 4 2.8 6.8 0 8 1.2 5.2 4 8 6.8 6.8 8 4 5.2 1.2 8 0 6.8 2.8 4z"]
      : [8, "M0 0.5 8 4 0 7.5z"];
  const box = {
    viewBox: "0 0 8 8",
    refX: 8,
    refY: 4,
    markerWidth: size,
    markerHeight: size,
    markerUnits: "userSpaceOnUse",
  };
  return h(
    "marker",
    { id: `tip-${scope}-${tone ?? "plain"}`, orient: "auto", "data-tone": tone, ...box },
    h("path", { d }),
  );
}

/** Lanes draw together where they pass between nodes. @param {Point[]} points */
const inLane = (points, lane = 0) =>
  points.map(({ x, y }, n) => ({ x, y: y + (n === 0 || n === points.length - 1 ? lane : lane / 3) }));

/** Curves across each gap, and runs straight through each layer. @param {Point[]} points */
function curve([first, ...rest]) {
  const segments = rest.map(({ x, y }, n) => {
    const from = rest[n - 1] ?? first;
    const middle = (from.x + x) / 2;
    return `C${middle} ${from.y} ${middle} ${y} ${x} ${y}`;
  });
  return `M${first.x} ${first.y}${segments.join("")}`;
}

/** Picks out the edges of one node. @param {string | undefined} id */
function highlight(id) {
  for (const edge of document.querySelectorAll(".edge")) {
    edge.toggleAttribute("data-lit", [edge.getAttribute("data-from"), edge.getAttribute("data-to")].includes(id ?? ""));
  }
}
