import { get, rest } from "./api.js";
import { chartStyle } from "./chart_style.js";
import { colour, create, find, write } from "./dom.js";
import { counted, minutes } from "./format.js";
import { keepAimInPlace } from "./pointer.js";

const INTERVAL_MS = 250;

/** The area of a heart's cavity over the last frames. */
export class WallChart {
  /** @type {Scan | null} */
  #scan = null;
  /** @type {Dygraph | null} */
  #graph = null;
  #resizing = new ResizeObserver(() => this.#graph?.resize());
  #isDisposed = false;

  /** @param {HTMLElement} root @param {() => number} chosenSeries */
  constructor(root, chosenSeries) {
    this.root = root;
    this.chosenSeries = chosenSeries;
    this.frame = find(root, ".area-chart");
    this.holder = this.frame.appendChild(create("div"));
    this.#resizing.observe(this.frame);
  }

  /** @param {Scan} scan */
  update(scan) {
    if (!scan.walls) return;
    const isFirst = this.#scan === null;
    this.#scan = scan;
    if (isFirst) this.#follow();
  }

  dispose() {
    this.#isDisposed = true;
    this.#resizing.disconnect();
    this.#graph?.destroy();
  }

  async #follow() {
    let finalSeries = -1;
    while (this.#scan && !this.#isDisposed) {
      const { id, ended } = this.#scan;
      const series = this.chosenSeries();
      /** @type {WallHistory | null} */
      const walls = series === finalSeries ? null : await get(`scans/${id}/walls?series=${series}`).catch(() => null);
      if (walls && !this.#isDisposed) {
        keepAimInPlace(() => this.#show(walls.history));
        if (ended) finalSeries = series;
      }
      await rest(INTERVAL_MS);
    }
  }

  /** @param {WallHistory["history"]} history */
  #show(history) {
    const hasMm = history.some((point) => point[3] !== null);
    const hasTime = history[0][1] !== null;
    const unit = hasMm ? "mm²" : "px²";
    const file = history.map(([frame, seconds, px2, mm2]) => [seconds ?? frame, hasMm ? mm2 : px2]);
    const areas = file.map(([, area]) => area).filter((area) => area !== null).map(Number);
    const latest = file[file.length - 1][1];
    const [least, most] = [Math.min(...areas), Math.max(...areas)];
    const now = latest === null ? "No wall found" : `Cavity ${latest.toFixed(0)} ${unit}`;
    const range = areas.length > 0 && `${least.toFixed(0)} to ${most.toFixed(0)} ${unit}`;
    const gaps = areas.length < file.length && `none in ${file.length - areas.length}`;
    const lately = [`last ${counted(file.length, "frame")}:`, [range, gaps].filter(Boolean).join(", ")].join(" ");
    write(this.root, ".area", range ? `${now} · ${lately}` : `${now} in the last ${counted(file.length, "frame")}`);
    this.root.hidden = false;
    this.frame.hidden = !range;
    if (!range) return;

    const [first, last] = [Number(file[0][0]), Number(file[file.length - 1][0])];
    const timeLabel = (/** @type {number} */ x) => (hasTime ? minutes(x) : Number.isInteger(x) ? `frame ${x}` : "");
    /** @type {ChartOptions} */
    const options = {
      labels: ["time", "area"],
      colors: [colour("cavity")],
      strokeWidth: 2,
      valueRange: [0, 1.15 * most],
      dateWindow: [first, Math.max(last, first + 0.01)],
      ...chartStyle(),
      axes: {
        x: { drawGrid: false, axisLabelFormatter: (x) => timeLabel(Number(x)), pixelsPerLabel: 110 },
        y: { axisLabelFormatter: (area) => `${area} ${unit}`, axisLabelWidth: 64, pixelsPerLabel: 24 },
      },
    };
    if (this.#graph) this.#graph.updateOptions({ ...options, file });
    else this.#graph = new Dygraph(this.holder, file, options);
  }
}
