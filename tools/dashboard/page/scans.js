import { isConfirmed, onClick } from "./actions.js";
import { ask, download, get } from "./api.js";
import { find, fromTemplate, write, writeOrHide } from "./dom.js";
import { Failures } from "./failures.js";
import { showFigures } from "./figures.js";
import { clock } from "./format.js";
import { aimedAt } from "./pointer.js";
import { ScanCard } from "./scan_card.js";
import { ViewList } from "./view_list.js";
import { WorstFrameDialog } from "./worst_frame.js";

/** Cards for the running scans, for the latest failure and for one that has ended, and the table of all that have. */
export class ScanList {
  #worst = new WorstFrameDialog();
  #failures = new Failures();
  #grid = find(document, "#scans");
  #cards = new ViewList(this.#grid, (/** @type {Scan} */ scan) => `${scan.id} ${scan.started}`,
    (scan) => new ScanCard(scan, {
      showWorst: (now) => this.#worst.open(now),
      close: () => this.#close(scan),
      end: () => this.#end(scan),
    }));
  #rows = new ViewList(find(document, "#finished tbody"), (/** @type {Scan} */ scan) => `${scan.id} ${scan.started}`,
    (scan) => ({ root: this.#rowOf(scan) }));
  /** @type {Scan[]} */
  #running = [];
  /** @type {Scan[]} the latest comes first */
  #ended = [];
  #serviceStarted = "";
  #endedCount = -1;
  /** @type {{id: number, isChosen: boolean} | null} */
  #opened = null;

  constructor() {
    onClick(find(document, "#finished .csv"), () => download("scans.csv"));
    onClick(find(document, "#top .acknowledge"), () => this.#close(...this.failed));
  }

  /** The failed scans that have not been acknowledged, the latest first. */
  get failed() {
    return this.#failures.news;
  }

  /** The scans that have a card. */
  get shown() {
    const opened = this.#ended.filter(({ id }) => id === this.#opened?.id);
    return [...new Set([...this.#running, ...this.failed.slice(0, 1), ...opened])];
  }

  /** @param {Overview} overview */
  async refresh({ scans, started, ended_scans: endedCount }) {
    const isNewService = started !== this.#serviceStarted;
    if (isNewService || endedCount !== this.#endedCount) {
      /** @type {Scan[]} */
      const all = await get("scans");
      const known = new Set(isNewService ? [] : this.#ended.map(({ id }) => id));
      this.#ended = all.filter((scan) => scan.ended).sort((a, b) => `${b.ended}`.localeCompare(`${a.ended}`));
      [this.#serviceStarted, this.#endedCount] = [started, endedCount];
      this.#failures.update(this.#ended);
      if (isNewService) this.#opened = null;
      const latest = this.#ended.find((scan) => !known.has(scan.id) && `${scan.ended}` >= started);
      if (latest && !this.#opened?.isChosen) this.#opened = { id: latest.id, isChosen: false };
    }
    // A scan's end stays in view until the next begins.
    const running = scans.filter(({ id }) => !this.#ended.some((scan) => scan.id === id));
    const hasNewcomer = running.some(({ id }) => !this.#running.some((known) => known.id === id));
    if (hasNewcomer && !this.#opened?.isChosen) this.#opened = null;
    this.#running = running;
  }

  show() {
    // Another card would change the width of the one that the pointer aims at.
    const { style } = this.#grid;
    const columns = getComputedStyle(this.#grid).gridTemplateColumns.split(" ").filter((width) => width !== "0px");
    style.gridTemplateColumns = this.#grid.contains(aimedAt()) ? `repeat(${columns.length}, 1fr)` : "";
    const shown = this.#cards.arrange(this.shown);
    for (const [scan, card] of shown) card.update(scan, scan.started >= this.#serviceStarted);
    for (const [scan, { root }] of this.#rows.arrange(this.#ended)) write(root, ".ended", clock(scan.ended ?? ""));
    find(document, "#finished").hidden = this.#ended.length === 0;
    find(document, "#empty").hidden = shown.length > 0;
    find(document, "#top .acknowledge").hidden = this.failed.length === 0;
  }

  /** @param {Scan} scan */
  #open({ id }) {
    this.#opened = { id, isChosen: true };
    this.show();
    find(document, `.scan[data-scan="${id}"] .close`).focus();
  }

  /** @param {Scan[]} scans */
  #close(...scans) {
    this.#failures.acknowledge(scans);
    if (scans.some(({ id }) => id === this.#opened?.id)) this.#opened = null;
    this.show();
  }

  /** @param {Scan} scan */
  async #end({ id, name, started }) {
    const isRunning = () => this.#running.some((scan) => scan.id === id && scan.started === started);
    const question = `End scan ${id}${name && `, “${name}”`}? Its sender gets an error, and no more images.`;
    if (await isConfirmed(question, `End scan ${id}`, isRunning)) await ask(`scans/${id}`, { method: "DELETE" });
  }

  /** @param {Scan} scan */
  #rowOf(scan) {
    const row = fromTemplate("finished-scan");
    onClick(write(row, "button", scan.name ? `${scan.id} · ${scan.name}` : `Scan ${scan.id}`), () => this.#open(scan));
    showFigures(row, scan);
    writeOrHide(row, ".cause", scan.error);
    return row;
  }
}
