import { onClick } from "./actions.js";
import { ask, get } from "./api.js";
import { CurveChart } from "./curve_chart.js";
import { find, findAs, fromTemplate, write, writeOrHide } from "./dom.js";
import { showFigures } from "./figures.js";
import { clock, digits, duration, lacksPromise, percent, verdictOf } from "./format.js";
import { LatencyChart } from "./latency_chart.js";
import { LiveImage } from "./live_image.js";
import { ViewList } from "./view_list.js";

/** @type {Record<string, string>} */
const DROP_CAUSES = { overdue: "overdue", queue_full: "with the queue full", scan_ended: "as the scan ended" };

/** @param {Scan} scan */
function factsOf({ id, name, protocol, matrix, devices, ended }) {
  const where = devices.length > 0 && `device${devices.length > 1 ? "s" : ""} ${devices.join(", ")}`;
  const facts = [name && `scan ${id}`, protocol, matrix?.join("×"), where];
  return [...facts, ended && `ended ${clock(ended)}`].filter(Boolean).join(" · ");
}

/** @param {Scan} scan */
function notesOf(scan) {
  const { recording, notes } = scan;
  const recorded = recording && `Recording ${recording.file}: ${recording.error ?? recording.state}`;
  const unpromised = lacksPromise(scan) && "It is not admitted, so it runs behind the scans that are.";
  return [unpromised, recorded, ...notes].filter(Boolean).join("\n");
}

/** @param {Scan} scan */
function lookaheadOf({ lookahead }) {
  if (!lookahead) return "";
  const frames = `Look-ahead: ${lookahead.frames} frame${lookahead.frames > 1 ? "s" : ""}`;
  if (lookahead.mean_ms === null) return frames;
  return `${frames}, which adds ${duration(lookahead.mean_ms)} to the latency (at most ${duration(lookahead.max_ms)})`;
}

export class ScanCard {
  root = fromTemplate("scan");
  #range = findAs(this.root, ".range", HTMLSelectElement);
  #parts = new ViewList(find(this.root, ".parts tbody"), (/** @type {number} */ place) => place,
    () => ({ root: fromTemplate("part") }));
  #hasFinalHistory = false;
  #isDisposed = false;

  /**
   * @param {Scan} scan
   * @param {{showWorst: (scan: Scan) => Promise<void>, close: () => void, end: () => Promise<void>}} actions
   */
  constructor(scan, actions) {
    this.scan = scan;
    this.image = new LiveImage(find(this.root, "figure"), scan);
    this.worstButton = findAs(this.root, ".max", HTMLButtonElement);
    this.chart = new LatencyChart(find(this.root, ".chart"));
    this.curves = new CurveChart(find(this.root, ".curves"), () => this.image.series);
    onClick(this.worstButton, () => actions.showWorst(this.scan));
    onClick(find(this.root, ".close"), actions.close);
    onClick(find(this.root, ".end"), actions.end);
    onClick(find(this.root, ".new-mask"), () => this.#takeNewMask());
  }

  /** @param {Scan} scan @param {boolean} isWhole false after a restart, which only its figures outlast */
  update(scan, isWhole) {
    const { root } = this;
    this.scan = scan;
    root.dataset.scan = `${scan.id}`;
    root.dataset.tone = verdictOf(scan).tone;
    write(root, "h2 .name", scan.name || `Scan ${scan.id}`);
    write(root, ".facts", factsOf(scan));
    writeOrHide(root, ".reason", scan.error ?? scan.timing.reason);
    showFigures(root, scan);
    writeOrHide(root, ".lookahead", lookaheadOf(scan));
    const causes = Object.entries(scan.dropped_by_cause).filter(([, count]) => count > 0);
    const told = causes.map(([cause, count]) => `${count} ${DROP_CAUSES[cause] ?? cause}`).join(", ");
    writeOrHide(root, ".causes", told && `Dropped: ${told}`);
    writeOrHide(root, ".notes", notesOf(scan));
    this.worstButton.disabled = !scan.latency_ms || !isWhole;
    find(root, ".close").hidden = !scan.ended;
    find(root, ".end").hidden = scan.ended !== null;
    find(root, ".new-mask").hidden = scan.ended !== null || !scan.changeable.includes("mask_number");
    root.classList.toggle("has-nothing", scan.ended !== null && scan.frames.received === 0);
    this.#range.hidden = scan.ended !== null;
    this.image.update(scan);
    if (isWhole) this.curves.update(scan);
    this.#showParts(scan);
    this.#showHistory(scan);
  }

  dispose() {
    this.#isDisposed = true;
    this.image.dispose();
    this.chart.dispose();
    this.curves.dispose();
  }

  async #takeNewMask() {
    // The card's own copy of the settings may be older than the last click.
    const { settings } = await get(`scans/${this.scan.id}`);
    const json = { mask_number: (Number(settings.mask_number) % 1e6) + 1 };
    await ask(`scans/${this.scan.id}/settings`, { method: "PATCH", json });
  }

  /** The parts form a waterfall: each bar begins where the one before ends. @param {Scan} scan */
  #showParts({ timing: { parts }, ended }) {
    const lengthsMs = parts.map((part) => (ended ? part.mean_ms : part.recent_ms));
    const totalMs = lengthsMs.reduce((sum, ms) => sum + ms, 1e-9);
    let beginMs = 0;
    for (const [place, { root }] of this.#parts.arrange([...parts.keys()])) {
      const part = parts[place];
      write(root, ".name", part.name);
      write(root, ".recent", digits(part.recent_ms));
      write(root, ".mean", digits(part.mean_ms));
      write(root, ".most", digits(part.max_ms));
      const bar = find(root, "i");
      bar.className = part.kind;
      bar.style.marginLeft = percent(beginMs / totalMs);
      bar.style.width = percent(lengthsMs[place] / totalMs);
      beginMs += lengthsMs[place];
    }
    this.root.querySelectorAll(".parts .recent").forEach((cell) => cell.toggleAttribute("hidden", ended !== null));
    find(this.root, ".parts").hidden = parts.length === 0;
  }

  /** @param {Scan} scan */
  async #showHistory(scan) {
    if (this.#hasFinalHistory) return;
    const isWhole = scan.ended !== null || this.#range.value === "whole";
    const points = isWhole ? await get(`scans/${scan.id}/history`).catch(() => null) : scan.last_minute;
    if (!points || this.#isDisposed || this.#hasFinalHistory) return;
    this.#hasFinalHistory = scan.ended !== null;
    this.chart.update(points, scan, () => this.worstButton.click());
  }
}
