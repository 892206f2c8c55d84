// @ts-check
// Views describe elements, and `patch` makes the page match. What has not changed stays the same node, so it keeps
// its focus, selection and scroll position, and whatever was typed into it. A string only ever becomes a text node.

/**
 * @typedef {(event: any) => unknown} Listener
 * @typedef {Record<string, string | number | boolean | null | undefined | Listener>} Attributes
 * @typedef {{ selector: string, attributes: Attributes, children: Child[] }} Sketch
 * @typedef {Sketch | string | number | false | null | undefined | Children} Child
 * @typedef {Child[]} Children
 */

const SVG = "http://www.w3.org/2000/svg";

/** Control characters, and those that reorder or hide what is shown. */
const UNSAFE = /[^\P{Cc}\n\t]|[\p{Bidi_Control}\u200b\u2028\u2029\ufeff\u{e0000}-\u{e007f}]/gu;

/** @type {WeakMap<Node, { identity: string, attributes: Attributes }>} */
const drawn = new WeakMap();

/**
 * An element. `key` tells it from its siblings across updates, and `onclick` and the like are listeners.
 * @param {string} selector A tag and its classes, as in `p.muted.small`.
 * @param {Attributes} [attributes]
 * @param {Child[]} children
 * @returns {Sketch}
 */
export function h(selector, attributes = {}, ...children) {
  return { selector, attributes, children };
}

/** An element of `index.html`. @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {Element} parent @param {Child} content */
export function patch(parent, content) {
  const old = new Map([...parent.childNodes].map((node) => [drawn.get(node)?.identity, node]));
  /** @type {Map<string, number>} */
  const counts = new Map();
  const nodes = flat(content).map((child) => {
    const kind = typeof child === "string" ? "" : `${child.selector} ${child.attributes.key ?? ""}`;
    const nth = counts.get(kind) ?? 0;
    counts.set(kind, nth + 1);
    const identity = `${kind} ${nth}`;
    const node = old.get(identity) ?? create(child, parent);
    old.delete(identity);
    update(node, child, identity);
    return node;
  });
  old.forEach((node) => node.remove());
  arrange(parent, nodes);
}

/** @param {Child} child @returns {(Sketch | string)[]} */
function flat(child) {
  if (Array.isArray(child)) return child.flatMap(flat);
  return typeof child === "number" ? [String(child)] : child ? [child] : [];
}

/** @param {Sketch | string} child @param {Element} parent */
function create(child, parent) {
  if (typeof child === "string") return document.createTextNode("");
  const [tag, ...classes] = child.selector.split(".");
  const isSvg = tag === "svg" || (parent.namespaceURI === SVG && parent.localName !== "foreignObject");
  const element = isSvg ? document.createElementNS(SVG, tag) : document.createElement(tag);
  if (classes.length) element.classList.add(...classes);
  return element;
}

/** @param {ChildNode} node @param {Sketch | string} child @param {string} identity */
function update(node, child, identity) {
  const before = drawn.get(node)?.attributes ?? {};
  drawn.set(node, { identity, attributes: typeof child === "string" ? {} : child.attributes });
  if (typeof child === "string") {
    const text = disarmed(child);
    if (node.nodeValue !== text) node.nodeValue = text;
    return;
  }
  const element = /** @type {Element} */ (node);
  for (const name in { ...before, ...child.attributes }) {
    const value = child.attributes[name];
    // Comparing with the last sketch, not the element, leaves alone what the owner has opened or chosen.
    if (name === "key" || value === before[name]) continue;
    if (name.startsWith("on")) Reflect.set(element, name, value ?? null);
    else if (value === false || value == null) element.removeAttribute(name);
    else element.setAttribute(name, disarmed(String(value)));
  }
  patch(element, child.children);
}

/** @param {Element} parent @param {ChildNode[]} nodes */
function arrange(parent, nodes) {
  let next = parent.firstChild;
  for (const node of nodes) {
    // Moving an element would take the focus from it, so those in its way give way. They are put back further on.
    if (node !== next && node.contains(document.activeElement)) {
      while (next && next !== node) {
        const inTheWay = next;
        next = next.nextSibling;
        inTheWay.remove();
      }
    }
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/** Unsafe characters are spelled out, as the command line does. @param {string} text */
function disarmed(text) {
  const spelled = (/** @type {string} */ c) => `\\u${c.codePointAt(0)?.toString(16).padStart(4, "0")}`;
  return text.replaceAll("\r\n", "\n").replace(UNSAFE, spelled);
}
