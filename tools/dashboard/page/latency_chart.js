import { chartStyle } from "./chart_style.js";
import { colour, create } from "./dom.js";
import { minutes } from "./format.js";

/** Latency over time, against the deadline. */
export class LatencyChart {
  /** @type {HistoryPoint[]} */
  #points = [];
  /** @type {number | null} */
  #deadlineMs = null;
  /** @type {Dygraph | null} */
  #graph = null;
  #resizing = new ResizeObserver(() => this.#graph?.resize());

  /** @param {HTMLElement} parent @param {() => void} onPeakClick */
  constructor(parent, onPeakClick) {
    this.holder = parent.appendChild(create("div"));
    this.onPeakClick = onPeakClick;
    this.#resizing.observe(parent);
  }

  /** @param {HistoryPoint[]} points @param {number | null} deadlineMs @param {number} worstMs */
  update(points, deadlineMs, worstMs) {
    if (points.length === 0) return;
    this.#points = points;
    this.#deadlineMs = deadlineMs;
    const file = points.map(([seconds, meanMs, mostMs]) => [seconds, mostMs, meanMs]);
    const peakMs = Math.max(...points.map((point) => point[2] ?? 0));
    const deadline = deadlineMs ?? peakMs;
    const last = points[points.length - 1][0];
    /** @type {ChartOptions} */
    const options = {
      // One cold frame must not flatten all the others. What is cut off has its sign at the top.
      valueRange: [0, 1.2 * Math.max(deadline, Math.min(peakMs, 3 * Math.max(deadline, this.#usualPeakMs())), 0.01)],
      dateWindow: [points[0][0], Math.max(last, points[0][0] + 0.01)],
      drawPoints: points.length < 3,
      clickCallback: (_event, seconds) => {
        const near = points.filter(([time]) => Math.abs(time - seconds) <= 0.02 * (last - points[0][0]));
        if (near.some((point) => (point[2] ?? 0) >= worstMs - 0.001)) this.onPeakClick();
      },
    };
    if (this.#graph) this.#graph.updateOptions({ ...options, file });
    else this.#graph = new Dygraph(this.holder, file, { ...this.#style(), ...options });
  }

  dispose() {
    this.#resizing.disconnect();
    this.#graph?.destroy();
  }

  #usualPeakMs() {
    const peaks = this.#points.map((point) => point[2] ?? 0).sort((a, b) => a - b);
    return peaks[Math.floor(0.8 * (peaks.length - 1))];
  }

  /** @returns {ChartOptions} */
  #style() {
    return {
      labels: ["time", "peak", "mean"],
      colors: [colour("blue"), colour("blue")],
      series: { peak: { strokeWidth: 0.6 }, mean: { strokeWidth: 2 } },
      connectSeparatedPoints: true,
      ...chartStyle(),
      axes: {
        x: { drawGrid: false, axisLabelFormatter: (seconds) => minutes(Number(seconds)), pixelsPerLabel: 60 },
        y: { axisLabelFormatter: (ms) => `${Number(Number(ms).toPrecision(4))} ms`, pixelsPerLabel: 24 },
      },
      underlayCallback: (context, area, graph) => this.#drawMarks(context, area, graph),
    };
  }

  /** @param {CanvasRenderingContext2D} context @param {ChartArea} area @param {Readonly<Dygraph>} graph */
  #drawMarks(context, area, graph) {
    context.save();
    if (this.#deadlineMs !== null) {
      const y = graph.toDomYCoord(this.#deadlineMs) ?? 0;
      context.strokeStyle = colour("warn");
      context.lineWidth = 1.5;
      context.setLineDash([6, 4]);
      context.stroke(new Path2D(`M${area.x} ${y}h${area.w}`));
    }
    context.fillStyle = colour("bad");
    context.font = "12px sans-serif";
    context.textAlign = "center";
    for (const [seconds, , mostMs, late, dropped] of this.#points) {
      const x = graph.toDomXCoord(seconds) ?? 0;
      if (late > 0) context.fillText("▲", x, Math.max((graph.toDomYCoord(mostMs) ?? 0) + 2, area.y + 10));
      if (dropped > 0) context.fillText("×", x, area.y + area.h - 3);
    }
    context.restore();
  }
}
