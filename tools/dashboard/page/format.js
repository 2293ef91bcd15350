/** Writes three digits, and no exponent. @param {number} value */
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

const TIME = new Intl.DateTimeFormat(undefined, { timeStyle: "medium" });
const DATE_AND_TIME = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

/** Writes a time, with its date unless that is today's. @param {string} iso */
export function clock(iso) {
  const time = new Date(iso);
  return (time.toDateString() === new Date().toDateString() ? TIME : DATE_AND_TIME).format(time);
}

/** @param {number} count @param {string} noun */
export function counted(count, noun) {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {string} name */
export function spoken(name) {
  return name.replaceAll("_", " ");
}

/** Names a scan in a sentence. A long name keeps its end, where like names differ. @param {Scan} scan */
export function titleOf({ id, name }) {
  const letters = [...name];
  if (letters.length <= 60) return name || `Scan ${id}`;
  return `${letters.slice(0, 36).join("")}…${letters.slice(-20).join("")}`;
}

/** @type {Record<string, {text: string, news: string, tone: Tone}>} */
const FAILURES = {
  error: { text: "Failed", news: "has failed", tone: "bad" },
  refused: { text: "Refused", news: "was refused", tone: "bad" },
  restart: { text: "Cut off by a restart", news: "was cut off by a restart", tone: "bad" },
  stalled: { text: "Stalled, and ended to make room", news: "stalled, and was ended", tone: "bad" },
  operator: { text: "Ended by an operator", news: "was ended by an operator", tone: "idle" },
};

/** @param {Scan} scan one that has failed */
export function failureOf({ failure }) {
  return FAILURES[failure ?? "error"] ?? FAILURES.error;
}

/** A scan with `wait` never asks for admission, and one without a period has not asked yet. @param {Scan} scan */
export function lacksPromise({ state, admitted, settings, period_ms: periodMs }) {
  return state === "running" && settings.overrun === "drop" && periodMs !== null && !admitted;
}

/** @param {Scan} scan @returns {{text: string, tone: Tone}} */
export function verdictOf(scan) {
  if (scan.state === "failed") return failureOf(scan);
  const { verdict, summary } = scan.timing;
  if (verdict === "on_time" && lacksPromise(scan)) return { text: `${summary}, without a promise`, tone: "warn" };
  /** @type {Record<string, Tone>} */
  const tones = { on_time: "good", missing: "bad", silent: "warn", unsent: "warn" };
  return { text: summary, tone: tones[verdict] ?? "idle" };
}
