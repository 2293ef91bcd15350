import { colour, create } from "./dom.js";

// Even a hidden legend has inline styles, which the page forbids.
Dygraph.PLUGINS = Dygraph.PLUGINS.filter((plugin) => plugin !== Dygraph.Plugins.Legend);

/** A line chart that fills its parent. */
export class Chart {
  /** @type {Dygraph | null} */
  #graph = null;
  #resizing = new ResizeObserver(() => this.#graph?.resize());

  /** @param {HTMLElement} parent */
  constructor(parent) {
    this.holder = parent.appendChild(create("div"));
    this.#resizing.observe(parent);
  }

  /** @param {(number | null)[][]} file Each row has a time and the lines' values. @param {ChartOptions} options */
  draw(file, options) {
    const [first, last] = [Number(file[0][0]), Number(file[file.length - 1][0])];
    /** @type {ChartOptions} */
    const all = {
      dateWindow: [first, Math.max(last, first + 0.01)],
      drawPoints: file.length < 3,
      highlightCircleSize: 0,
      interactionModel: Dygraph.nonInteractiveModel,
      xRangePad: 6,
      gridLineColor: colour("line"),
      axisLineColor: colour("line"),
      axisLabelFontSize: 11,
      ...options,
    };
    if (this.#graph) this.#graph.updateOptions({ ...all, file });
    else this.#graph = new Dygraph(this.holder, file, all);
  }

  dispose() {
    this.#resizing.disconnect();
    this.#graph?.destroy();
  }
}
