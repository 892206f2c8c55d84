// @ts-check
// A live page must not change what a click means between the owner's aim and the click.

/** About how long it takes to notice a change and hold back. */
const REACTION = 700;

/** @type {WeakMap<Element, number>} */
const timers = new WeakMap();

/** Runs `draw`, and marks for a moment each guarded button that it moved, added or renamed. @param {() => void} draw */
export function watchingButtons(draw) {
  const buttons = () => [...document.querySelectorAll("[data-guarded]")];
  const look = (/** @type {Element} */ button) => ({ box: button.getBoundingClientRect(), label: button.textContent });
  const before = new Map(buttons().map((button) => [button, look(button)]));
  draw();
  for (const button of buttons()) {
    const [was, is] = [before.get(button), look(button)];
    if (was?.label === is.label && Math.hypot(is.box.x - was.box.x, is.box.y - was.box.y) < 4) continue;
    button.setAttribute("data-moved", "");
    clearTimeout(timers.get(button));
    timers.set(
      button,
      setTimeout(() => button.removeAttribute("data-moved"), REACTION),
    );
  }
}

/** Whether a click may have been meant for what was there before. A key goes to the focus, which stays put. @param {MouseEvent} click */
export function isStray(click) {
  return click.detail > 0 && /** @type {Element} */ (click.currentTarget).hasAttribute("data-moved");
}

/**
 * A list whose items keep their places while it is in use: those that are gone stay, and new ones join at the end.
 * @template {{ key: string }} T
 */
export class SteadyList {
  /** @type {T[]} */
  #items = [];

  /** @param {T[]} items @param {boolean} inUse */
  update(items, inUse) {
    const current = new Set(items.map((item) => item.key));
    // A map keeps a key's first place and its last value.
    this.#items = inUse ? [...new Map([...this.#items, ...items].map((item) => [item.key, item])).values()] : items;
    return this.#items.map((item) => ({ item, gone: !current.has(item.key) }));
  }
}
