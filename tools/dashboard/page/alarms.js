import { create, find } from "./dom.js";
import { clock } from "./format.js";
import { ViewList } from "./view_list.js";

/** Acknowledging is for this tab alone: other operators still see the alarms as new. */
export class AlarmList {
  #root = find(document, "#alarms");
  #latest = "";
  #rows = new ViewList(find(this.#root, "ul"), (/** @type {Alarm} */ alarm) => JSON.stringify(alarm),
    () => ({ root: create("li", "verdict") }));

  constructor() {
    find(this.#root, ".acknowledge").addEventListener("click", () => sessionStorage.setItem("seen", this.#latest));
  }

  /** Returns those that are new. @param {Alarm[]} alarms */
  update(alarms) {
    const isNew = (/** @type {Alarm} */ alarm) => alarm.time > (sessionStorage.getItem("seen") ?? "");
    const news = alarms.filter(isNew);
    this.#latest = alarms.at(-1)?.time ?? "";
    for (const [alarm, { root }] of this.#rows.arrange([...alarms].reverse())) {
      const text = `${clock(alarm.time)}${alarm.scan === null ? "" : `, scan ${alarm.scan}`}: ${alarm.text}`;
      if (root.textContent !== text) root.textContent = text;
      root.dataset.tone = isNew(alarm) ? "bad" : "idle";
    }
    this.#root.hidden = alarms.length === 0;
    this.#root.classList.toggle("is-acknowledged", news.length === 0);
    find(this.#root, ".acknowledge").classList.toggle("concealed", news.length === 0);
    return news;
  }
}
