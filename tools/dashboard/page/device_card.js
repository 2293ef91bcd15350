import { find, findAs, fromTemplate, write, writeOrHide } from "./dom.js";
import { memory, percent, titleOf } from "./format.js";
import { drawTimeline } from "./timeline.js";

/** The timeline holds a few frames of each scan, so that each frame can be seen. @param {Timeline} timeline */
function suitableLengthMs({ rows }) {
  const frames = rows.filter(({ kind, spans }) => kind === "frame" && spans.length > 1);
  const periodsMs = frames.map(({ spans }) => (spans[spans.length - 1][0] - spans[0][0]) / (spans.length - 1));
  const wantedMs = frames.length > 0 ? 4 * Math.max(...periodsMs) : Infinity;
  return [10, 30, 100, 300, 1000].find((ms) => ms >= wantedMs) ?? 3000;
}

export class DeviceCard {
  root = fromTemplate("device");
  #length = findAs(this.root, "select", HTMLSelectElement);
  /** @type {Timeline} */
  #timeline = { begin_ms: -1, end_ms: 0, rows: [] };
  #isPaused = false;

  constructor() {
    this.#length.addEventListener("change", () => this.#draw());
    find(this.root, ".pause").addEventListener("click", () => {
      this.#isPaused = !this.#isPaused;
      write(this.root, ".pause", this.#isPaused ? "Resume" : "Pause");
    });
  }

  /** @param {Device} device @param {Scan[]} scans */
  update({ index, name, error, load, memory_bytes: bytes, timeline }, scans) {
    write(this.root, "h2", `Device ${index}: ${name}`);
    writeOrHide(this.root, ".reason", error);
    this.#gauge(".load", [load.frames, load.jobs],
      `frames ${(100 * load.frames).toFixed(1)}% · jobs ${(100 * load.jobs).toFixed(1)}%`);
    this.#gauge(".memory", [bytes.scans / bytes.capacity, bytes.jobs / bytes.capacity],
      `scans ${memory(bytes.scans)} · jobs ${memory(bytes.jobs)} · of ${memory(bytes.capacity)}`);
    if (this.#isPaused) return;

    const titles = new Map(scans.map((scan) => [`scan ${scan.id}`, titleOf(scan)]));
    const rows = timeline.rows.map((row) => (
      { ...row, name: row.kind === "job" ? `Job: ${row.name}` : (titles.get(row.name) ?? row.name) }));
    // The lanes stay as many while jobs come and go, so that the page does not jump.
    if (!rows.some((row) => row.kind === "frame")) rows.unshift({ name: "No frames", kind: "frame", spans: [] });
    if (!rows.some((row) => row.kind === "job")) rows.push({ name: "No job", kind: "job", spans: [] });
    this.#timeline = { ...timeline, rows };
    this.#draw();
  }

  #draw() {
    const lengthMs = Number(this.#length.value) || suitableLengthMs(this.#timeline);
    const beginMs = Math.max(this.#timeline.begin_ms, -lengthMs);
    drawTimeline(find(this.root, ".timeline"), { ...this.#timeline, begin_ms: beginMs });
  }

  /** @param {string} selector @param {number[]} shares @param {string} text */
  #gauge(selector, shares, text) {
    const gauge = find(this.root, selector);
    gauge.querySelectorAll("i").forEach((bar, place) => (bar.style.width = percent(shares[place])));
    write(gauge, ".figures", text);
  }
}
