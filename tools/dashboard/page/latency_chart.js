import { Chart } from "./chart.js";
import { colour } from "./dom.js";
import { minutes } from "./format.js";

/**
 * @param {CanvasRenderingContext2D} context @param {ChartArea} area @param {Readonly<Dygraph>} graph
 * @param {HistoryPoint[]} points @param {number | null} deadlineMs
 */
function drawMarks(context, area, graph, points, deadlineMs) {
  context.save();
  if (deadlineMs !== null) {
    context.strokeStyle = colour("warn");
    context.lineWidth = 1.5;
    context.setLineDash([6, 4]);
    context.stroke(new Path2D(`M${area.x} ${graph.toDomYCoord(deadlineMs) ?? 0}h${area.w}`));
  }
  context.fillStyle = colour("bad");
  context.font = "12px sans-serif";
  context.textAlign = "center";
  for (const [seconds, , mostMs, late, dropped] of points) {
    const x = graph.toDomXCoord(seconds) ?? 0;
    if (late > 0) context.fillText("▲", x, Math.max((graph.toDomYCoord(mostMs) ?? 0) + 2, area.y + 10));
    if (dropped > 0) context.fillText("×", x, area.y + area.h - 3);
  }
  context.restore();
}

/** Latency over time, against the deadline. */
export class LatencyChart extends Chart {
  /** @param {HistoryPoint[]} points @param {Scan} scan @param {() => void} onPeakClick */
  update(points, { deadline_ms: deadlineMs, latency_ms: latencyMs }, onPeakClick) {
    if (points.length === 0) return;
    const peaksMs = points.map((point) => point[2] ?? 0).sort((a, b) => a - b);
    const [usualMs, peakMs] = [0.8, 1].map((share) => peaksMs[Math.floor(share * (peaksMs.length - 1))]);
    const deadline = deadlineMs ?? peakMs;
    const lengthSeconds = points[points.length - 1][0] - points[0][0];
    this.draw(points.map(([seconds, meanMs, mostMs]) => [seconds, mostMs, meanMs]), {
      labels: ["time", "peak", "mean"],
      colors: [colour("blue"), colour("blue")],
      series: { peak: { strokeWidth: 0.6 }, mean: { strokeWidth: 2 } },
      connectSeparatedPoints: true,
      // One cold frame must not flatten all the others. What is cut off has its sign at the top.
      valueRange: [0, 1.2 * Math.max(deadline, Math.min(peakMs, 3 * Math.max(deadline, usualMs)), 0.01)],
      axes: {
        x: { drawGrid: false, axisLabelFormatter: (seconds) => minutes(Number(seconds)), pixelsPerLabel: 60 },
        y: { axisLabelFormatter: (ms) => `${Number(Number(ms).toPrecision(4))} ms`, pixelsPerLabel: 24 },
      },
      underlayCallback: (context, area, graph) => drawMarks(context, area, graph, points, deadlineMs),
      clickCallback: (_event, seconds) => {
        const near = points.filter(([time]) => Math.abs(time - seconds) <= 0.02 * lengthSeconds);
        if (latencyMs && near.some((point) => (point[2] ?? 0) >= latencyMs.max - 0.001)) onPeakClick();
      },
    });
  }
}
