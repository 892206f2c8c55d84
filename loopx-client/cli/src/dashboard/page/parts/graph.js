// @ts-check
// Draws any directed graph whose nodes are links.

/** @import { Point } from "../lib/layers.js" */
/** @import { Tone } from "./basics.js" */

import { h } from "../lib/dom.js";
import { layOut } from "../lib/layers.js";

/**
 * @typedef {{ id: string, caption: string, text: string, tone: Tone, href: string }} GraphNode
 * @typedef {{ from: string, to: string, dashed?: boolean }} GraphEdge
 */

const SIZES = { width: 172, height: 72, gapX: 40, gapY: 14 };
/** Room for a focus ring. */
const MARGIN = 6;
/** A wider drawing would be too small to read if it were made to fit, so it scrolls. */
const SHRINKS_UP_TO = 1_250;

/** @param {string} label @param {GraphNode[]} nodes @param {GraphEdge[]} edges */
export function graph(label, nodes, edges) {
  const layout = layOut(
    nodes.map(({ id }) => id),
    edges,
    SIZES,
  );
  const [width, height] = [layout.width + 2 * MARGIN, layout.height + 2 * MARGIN];
  const tip = {
    id: "arrow",
    viewBox: "0 0 8 8",
    refX: 8,
    refY: 4,
    markerWidth: 8,
    markerHeight: 8,
    markerUnits: "userSpaceOnUse",
  };
  const lines = layout.edges.map(({ edge: { from, to, dashed }, points }) =>
    h("path.edge", {
      key: `${from} ${to}`,
      d: curve(points),
      "marker-end": "url(#arrow)",
      "data-from": from,
      "data-to": to,
      "data-dashed": dashed,
    }),
  );
  const boxes = nodes.map(({ id, caption, text, tone, href }) => {
    const sources = edges.filter(({ to }) => to === id).map(({ from }) => from);
    const title = sources.length ? `${text}\nAfter ${sources.join(", ")}` : text;
    const [light, dim] = [() => highlight(id), () => highlight(undefined)];
    const listeners = { onpointerenter: light, onfocus: light, onpointerleave: dim, onblur: dim };
    const content = [h("span.caption", {}, h("span.id", {}, id), caption), h("span.text.clamped", {}, text)];
    const place = { key: id, ...layout.nodes.get(id), width: SIZES.width, height: SIZES.height };
    return h("foreignObject", place, h("a.node", { href, title, "data-tone": tone, ...listeners }, content));
  });
  const drawing = h(
    "svg",
    { width, height, "data-snug": width <= SHRINKS_UP_TO, viewBox: `${-MARGIN} ${-MARGIN} ${width} ${height}` },
    h("marker", tip, h("path", { d: "M0 0.5 8 4 0 7.5z" })),
    lines,
    boxes,
  );
  return h("div.graph.panel", { role: "group", "aria-label": label }, drawing);
}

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
