/** Three digits, and no exponent. @param {number} value */
export function digits(value) {
  const size = Math.abs(value);
  return value.toFixed(size < 0.9995 ? 3 : size < 9.995 ? 2 : size < 99.95 ? 1 : 0);
}

/** @param {number | null | undefined} ms */
export function duration(ms) {
  if (ms === null || ms === undefined) return "–";
  return ms < 999.5 ? `${digits(ms)} ms` : `${digits(ms / 1000)} s`;
}

/** @param {number} seconds */
export function minutes(seconds) {
  if (seconds < 60) return `${Number(seconds.toPrecision(3))} s`;
  return `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;
}

/** @param {number} share */
export function percent(share) {
  return `${100 * share}%`;
}

/** @param {number} bytes */
export function memory(bytes) {
  return bytes < 2 ** 30 ? `${Math.ceil(bytes / 2 ** 20)} MiB` : `${(bytes / 2 ** 30).toFixed(1)} GiB`;
}

/** With the date unless that is today's. @param {string} iso */
export function clock(iso) {
  const time = new Date(iso);
  return time.toDateString() === new Date().toDateString() ? time.toLocaleTimeString() : time.toLocaleString();
}

/** @param {number} count @param {string} noun */
export function counted(count, noun) {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {Scan} scan */
export function titleOf(scan) {
  const letters = [...scan.name];
  return letters.length > 60 ? `${letters.slice(0, 60).join("")}…` : scan.name || `Scan ${scan.id}`;
}

/** @param {Scan} scan @returns {{text: string, tone: Tone}} */
export function verdictOf(scan) {
  if (scan.state === "failed") return { text: "Failed", tone: "bad" };
  /** @type {Record<string, Tone>} */
  const tones = { on_time: "good", missing: "bad", silent: "warn" };
  return { text: scan.timing.summary, tone: tones[scan.timing.verdict] ?? "idle" };
}
