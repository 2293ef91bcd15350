import { create, find } from "./dom.js";
import { clock } from "./format.js";
import { ViewList } from "./view_list.js";

const DAY_MS = 24 * 3600 * 1000;

/** A card that is there while it has alarms. */
class AlarmCard {
  /** @param {string} selector @param {Tone} tone */
  constructor(selector, tone) {
    this.root = find(document, selector);
    this.tone = tone;
    this.rows = new ViewList(find(this.root, "ul"), (/** @type {Alarm} */ alarm) => JSON.stringify(alarm),
      () => ({ root: create("li", "verdict") }));
  }

  /** @param {Alarm[]} alarms */
  update(alarms) {
    for (const [{ time, scan, text }, { root }] of this.rows.arrange([...alarms].reverse())) {
      const line = `${clock(time)}${scan === null ? "" : `, scan ${scan}`}: ${text}`;
      if (root.textContent !== line) root.textContent = line;
      root.dataset.tone = this.tone;
    }
    this.root.hidden = alarms.length === 0;
  }
}

/** Acknowledging is for this tab alone: other operators still see the alarms as new. */
export class AlarmList {
  #new = new AlarmCard("#alarms", "bad");
  #earlier = new AlarmCard("#earlier-alarms", "idle");
  #latest = "";

  constructor() {
    find(this.#new.root, ".acknowledge").addEventListener("click", () => sessionStorage.setItem("seen", this.#latest));
  }

  /** Returns the alarms that are new. @param {Overview} overview */
  update({ alarms, started }) {
    // Alarms outlast restarts, and those of an earlier run must not lead every new tab for good.
    const seen = sessionStorage.getItem("seen") ?? [started, new Date(Date.now() - DAY_MS).toISOString()].sort()[0];
    sessionStorage.setItem("seen", seen);
    const news = alarms.filter(({ time }) => time > seen);
    this.#latest = alarms.map(({ time }) => time).sort().at(-1) ?? seen;
    this.#new.update(news);
    this.#earlier.update(alarms.filter(({ time }) => time <= seen));
    return news;
  }
}
