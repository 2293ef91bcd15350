import { get } from "./api.js";
import { find, write } from "./dom.js";

/** The whole list can be long, so it is asked for less often than the overview. */
const INTERVAL_MS = 2000;

/**
 * The overview has only the latest jobs and exports. A button adds the others.
 * @template {{id: string}} Item
 */
export class WholeList {
  isShown = false;
  /** @type {Item[]} the latest comes first */
  #stored = [];
  #askedAtMs = -Infinity;

  /** @param {HTMLElement} card @param {string} route */
  constructor(card, route) {
    this.route = route;
    this.button = find(card, ".all");
    this.button.addEventListener("click", () => {
      this.isShown = !this.isShown;
      write(card, ".all", this.isShown ? "Show the latest" : "Show all");
    });
  }

  /** @param {boolean} isNeeded even if it is not shown */
  async refresh(isNeeded = false) {
    if (!this.isShown && !isNeeded) {
      [this.#stored, this.#askedAtMs] = [[], -Infinity];
    } else if (performance.now() > this.#askedAtMs + INTERVAL_MS) {
      this.#stored = (await get(this.route)).reverse();
      this.#askedAtMs = performance.now();
    }
  }

  /**
   * @param {Item[]} latest @param {boolean} mayBeCut whether the overview has as many as it ever lists
   * @param {string} [wantedId] names an item that stays in any case
   */
  complete(latest, mayBeCut, wantedId) {
    this.button.classList.toggle("concealed", !mayBeCut && !this.isShown);
    const known = new Set(latest.map(({ id }) => id));
    return [...latest, ...this.#stored.filter(({ id }) => !known.has(id) && (this.isShown || id === wantedId))];
  }
}
