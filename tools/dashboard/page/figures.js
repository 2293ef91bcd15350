import { write } from "./dom.js";
import { duration, verdictOf } from "./format.js";

/** @param {HTMLElement} root @param {{text: string, tone: Tone}} verdict */
export function showVerdict(root, { text, tone }) {
  write(root, ".verdict", text).dataset.tone = tone;
}

/**
 * Fills in those of a scan's figures for which `root` has a place.
 * @param {HTMLElement} root @param {Scan} scan
 */
export function showFigures(root, scan) {
  const { median, p99, p999, max } = scan.latency_ms ?? {};
  const times = Object.entries({ median, p99, p999, max, deadline: scan.deadline_ms });
  const texts = {
    ...Object.fromEntries(times.map(([name, ms]) => [name, duration(ms)])),
    ...scan.frames,
    ...(scan.deadline_ms === null && { on_time: "–", late: "–" }),
    rate: scan.timing.frames_per_second.toFixed(1),
  };
  for (const [name, text] of Object.entries(texts)) {
    if (!root.querySelector(`.${name}`)) continue;
    const isBad = ["late", "dropped", "unsent"].includes(name) && Number(text) > 0;
    write(root, `.${name}`, `${text}`).classList.toggle("is-bad", isBad);
  }
  showVerdict(root, verdictOf(scan));
}
