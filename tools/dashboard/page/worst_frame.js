import { onClick } from "./actions.js";
import { get, save } from "./api.js";
import { find, findAs, write } from "./dom.js";
import { duration, titleOf } from "./format.js";
import { drawTimeline } from "./timeline.js";

/** The trace of a scan's slowest frame: its own parts, and below them what its device did meanwhile. */
export class WorstFrameDialog {
  #dialog = findAs(document, "#worst", HTMLDialogElement);
  /** The trace is kept with what is shown, since the service keeps only the worst frame so far. */
  #trace = { content: new Blob(), name: "" };

  constructor() {
    onClick(find(this.#dialog, ".trace"), () => save(this.#trace.content, this.#trace.name));
  }

  /** @param {Scan} scan */
  async open(scan) {
    /** @type {WorstFrame} */
    const worst = await get(`scans/${scan.id}/worst`);
    const file = `scan-${scan.id}-frame-${worst.frame}.json`;
    this.#trace = { content: new Blob([JSON.stringify(worst.trace)]), name: file };
    write(this.#dialog, "h2", `Worst frame of ${titleOf(scan)}: number ${worst.frame}`);
    const dashed = (worst.deadline_ms ?? Infinity) < worst.timeline.end_ms ? " (dashed)" : "";
    const due = worst.deadline_ms === null ? "" : ` It was due in ${duration(worst.deadline_ms)}${dashed}, and was ` +
      `${worst.outcome === "late" ? "late" : "on time"}${worst.cut ? ", with fewer iterations" : ""}.`;
    write(this.#dialog, ".summary", `It took ${duration(worst.latency_ms)} from its arrival at 0 to its image.${due}`);

    let endMs = 0;
    /** @type {TimelineRow[]} */
    const parts = worst.parts.map(({ name, kind, ms }) => {
      endMs += ms;
      const spans = /** @type {TimelineRow["spans"]} */ ([[endMs - ms, endMs, false]]);
      return { name: `${duration(ms)} · ${name}`, kind: kind === "stage" ? kind : "wait", spans };
    });
    const onDevice = worst.timeline.rows.map((row) => ({ ...row, name: `On the device: ${row.name}` }));
    drawTimeline(find(this.#dialog, ".timeline"), { ...worst.timeline, rows: [...parts, ...onDevice] },
      worst.deadline_ms);
    this.#dialog.showModal();
  }
}
