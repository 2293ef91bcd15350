import { create } from "./dom.js";
import { aimedAt, passAimTo } from "./pointer.js";

/** @param {HTMLElement} root @param {Element | null} aim */
function gapFor(root, aim) {
  const gap = create(root.tagName, "gap");
  gap.style.height = `${root.getBoundingClientRect().height}px`;
  if (root.contains(aim)) passAimTo(gap);
  root.replaceWith(gap);
  return gap;
}

/**
 * Keeps a view for each item. The keyboard's focus survives an update, also one that moves its view. The view that
 * the pointer aims at keeps its place, as do those before it; one whose item has gone leaves a gap for that long.
 * @template Item
 * @template {{root: HTMLElement, dispose?: () => void}} View
 */
export class ViewList {
  /** @type {Map<unknown, View>} */
  #views = new Map();

  /** @param {HTMLElement} parent @param {(item: Item) => unknown} keyOf @param {(item: Item) => View} make */
  constructor(parent, keyOf, make) {
    this.parent = parent;
    this.keyOf = keyOf;
    this.make = make;
  }

  /** @param {Item[]} items @returns {[Item, View][]} */
  arrange(items) {
    const aim = aimedAt();
    const children = [...this.parent.children];
    const held = children.slice(0, children.findIndex((child) => child.contains(aim)) + 1);
    const keys = new Set(items.map(this.keyOf));
    for (const [key, view] of this.#views) {
      if (keys.has(key)) continue;
      const place = held.indexOf(view.root);
      if (place >= 0) held[place] = gapFor(view.root, aim);
      view.root.remove();
      view.dispose?.();
      this.#views.delete(key);
    }
    /** @type {[Item, View][]} */
    const shown = items.map((item) => [item, this.#views.get(this.keyOf(item)) ?? this.make(item)]);
    for (const [item, view] of shown) this.#views.set(this.keyOf(item), view);

    const order = [...new Set([...held, ...shown.map(([, { root }]) => root)])];
    while (order.at(-1)?.matches(".gap")) order.pop();
    this.#place(order);
    return shown;
  }

  /** @param {Element[]} order */
  #place(order) {
    const focused = document.activeElement;
    for (const gap of this.parent.querySelectorAll(":scope > .gap")) {
      if (!order.includes(gap)) gap.remove();
    }
    order.forEach((root, place) => {
      const occupant = this.parent.children.item(place);
      if (occupant === root) return;
      this.parent.insertBefore(root, occupant);
      if (focused instanceof HTMLElement && root.contains(focused)) focused.focus({ preventScroll: true });
    });
  }
}
