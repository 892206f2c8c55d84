// @ts-check
// Lays out a directed graph from left to right: layers by longest path, few crossings by barycentres, and each
// unconnected part under the last. It knows nothing of what the nodes are.

/**
 * @typedef {{ from: string, to: string, leftward?: boolean }} Edge `leftward` asks for `to` to stand before `from`.
 * @typedef {{ x: number, y: number }} Point
 * @typedef {{ width: number, height: number, gapX: number, gapY: number }} Sizes
 * @typedef {{ layer: number, y: number, height: number, before: Slot[], after: Slot[], onward?: Slot }} Slot
 *   A node's place, or a long edge's in a layer that it crosses. `y` is its middle.
 */

const SWEEPS = 4;

/**
 * A node's point is its top left corner. An edge's points are where it leaves and enters each layer, so it passes
 * between the nodes. An edge that closes a cycle runs the other way.
 * @template {Edge} E
 * @param {string[]} ids @param {E[]} edges @param {Sizes} sizes
 */
export function layOut(ids, edges, { width, height, gapX, gapY }) {
  const slots = new Map(ids.map((id) => [id, slot(0, height)]));
  const at = (/** @type {string} */ id) => /** @type {Slot} */ (slots.get(id));
  const known = edges.filter(({ from, to }) => slots.has(from) && slots.has(to));
  const rightward = known.map((edge) => (edge.leftward ? { from: edge.to, to: edge.from } : edge));
  layersOf(ids, rightward).forEach((layer, id) => (at(id).layer = layer));
  const chains = known.flatMap((edge) => {
    const [first, last] = [at(edge.from), at(edge.to)].sort((a, b) => a.layer - b.layer);
    return first.layer < last.layer ? [{ edge, chain: join(first, last) }] : [];
  });

  let bottom = -gapY * 2;
  for (const part of partsOf([...slots.values()])) {
    arrange(part, gapY);
    const shift = bottom + gapY * 2 - part.reduce((top, it) => Math.min(top, it.y - it.height / 2), Infinity);
    for (const it of part) bottom = Math.max(bottom, (it.y += shift) + it.height / 2);
  }

  const left = (/** @type {Slot} */ it) => it.layer * (width + gapX);
  const across = (/** @type {Slot} */ it) => [0, width].map((x) => ({ x: left(it) + x, y: it.y }));
  return {
    width: Math.max(0, ...[...slots.values()].map((it) => left(it) + width)),
    height: Math.max(0, bottom),
    nodes: new Map(ids.map((id) => [id, { x: left(at(id)), y: at(id).y - height / 2 }])),
    edges: chains.map(({ edge, chain }) => {
      const points = chain.flatMap(across).slice(1, -1);
      return { edge, points: chain[0] === at(edge.from) ? points : points.toReversed() };
    }),
  };
}

/** @param {number} layer @param {number} height @returns {Slot} */
const slot = (layer, height) => ({ layer, y: 0, height, before: [], after: [] });

/** @param {string[]} ids @param {Edge[]} edges */
function layersOf(ids, edges) {
  /** @type {Map<string, number>} */
  const layers = new Map();
  /** @param {string} id @returns {number} */
  const layerOf = (id) => {
    if (!layers.has(id)) {
      // A cycle that comes back here ends here.
      layers.set(id, -1);
      layers.set(id, Math.max(0, ...edges.filter(({ to }) => to === id).map(({ from }) => layerOf(from) + 1)));
    }
    return layers.get(id) ?? 0;
  };
  ids.forEach(layerOf);
  // A node that waits for nothing stands right before the first that waits for it.
  for (const id of ids.filter((id) => layerOf(id) === 0)) {
    const next = edges.filter(({ from }) => from === id).map(({ to }) => layerOf(to));
    if (next.length) layers.set(id, Math.max(0, Math.min(...next) - 1));
  }
  return layers;
}

/**
 * Links two nodes through a slot in each layer between them. The edges that leave one node share those slots, so they
 * run as one line until they branch off.
 * @param {Slot} from @param {Slot} to
 */
function join(from, to) {
  const chain = [from];
  for (let last = from; last !== to; chain.push(last)) {
    const next = last.layer + 1 === to.layer ? to : (last.onward ??= slot(last.layer + 1, 0));
    if (!last.after.includes(next)) {
      last.after.push(next);
      next.before.push(last);
    }
    last = next;
  }
  return chain;
}

/** @param {Slot[]} nodes */
function* partsOf(nodes) {
  const placed = new Set();
  for (const node of nodes) {
    if (placed.has(node)) continue;
    // Iterating over a set also visits what is added meanwhile.
    const part = new Set([node]);
    for (const it of part) {
      placed.add(it);
      [...it.before, ...it.after].forEach((neighbour) => part.add(neighbour));
    }
    yield [...part];
  }
}

/** Sweeps to and fro, putting each slot level with its neighbours in the layer before. @param {Slot[]} part @param {number} gap */
function arrange(part, gap) {
  /** @type {Slot[][]} */
  const sparse = [];
  for (const it of part) (sparse[it.layer] ??= []).push(it);
  const layers = sparse.filter(Boolean);
  layers.forEach((layer) => stack(layer, () => [], gap));
  for (let sweep = 0; sweep < SWEEPS; sweep++) {
    layers.toReversed().forEach((layer) => stack(layer, (it) => it.after, gap));
    layers.forEach((layer) => stack(layer, (it) => it.before, gap));
  }
}

/**
 * Puts each slot of a layer as near to the mean of its neighbours as the others allow. Those that would overlap form a
 * block, which is centred on what its members wish for.
 * @param {Slot[]} layer @param {(slot: Slot) => Slot[]} neighbours @param {number} gap
 */
function stack(layer, neighbours, gap) {
  const mean = (/** @type {number[]} */ values) => values.reduce((a, b) => a + b) / values.length;
  const wishes = layer.map((it) => ({ it, y: neighbours(it).length ? mean(neighbours(it).map(({ y }) => y)) : it.y }));
  wishes.sort((a, b) => a.y - b.y || a.it.y - b.it.y);

  /** @type {{ it: Slot, offset: number, shift: number }[][]} */
  const blocks = [];
  const shiftOf = (/** @type {{ shift: number }[]} */ block) => mean(block.map(({ shift }) => shift));
  let top = 0;
  for (const { it, y } of wishes) {
    const offset = top + it.height / 2;
    top += it.height + gap;
    let block = [{ it, offset, shift: y - offset }];
    while (blocks.length && shiftOf(blocks[blocks.length - 1]) > shiftOf(block)) {
      block = [...(blocks.pop() ?? []), ...block];
    }
    blocks.push(block);
  }
  for (const block of blocks) {
    const shift = shiftOf(block);
    for (const { it, offset } of block) it.y = offset + shift;
  }
}
