import { counted, failureOf, lacksPromise, titleOf } from "./format.js";

/** @param {Scan[]} scans */
function namesOf(scans) {
  return scans.length > 1 ? counted(scans.length, "scan") : titleOf(scans[0]);
}

/** @param {Scan[]} failed the latest comes first */
function failuresOf([latest, ...earlier]) {
  const more = earlier.length > 0 ? `, and ${counted(earlier.length, "earlier scan")} failed` : "";
  return latest && `${titleOf(latest)} ${failureOf(latest).news}${more}`;
}

/**
 * Lists all that is wrong, the worst first.
 * @param {Overview} overview @param {Alarm[]} newAlarms @param {Scan[]} failed
 * @returns {{text: string, tone: Tone}}
 */
export function headlineOf({ scans, devices, destinations }, newAlarms, failed) {
  const judged = (/** @type {string[]} */ ...verdicts) =>
    scans.filter(({ timing }) => verdicts.includes(timing.verdict));
  const tell = (/** @type {Scan[]} */ some, /** @type {(names: string) => string} */ text) =>
    some.length > 0 && text(namesOf(some));
  // A worse verdict takes the place of "unsent".
  const unsent = judged("unsent", "missing", "silent").filter(({ frames }) => frames.unsent > 0);
  const unsentImages = unsent.reduce((sum, { frames }) => sum + frames.unsent, 0);
  const otherAlarms = newAlarms.filter(({ kind }) => kind !== "disk");
  const stalled = destinations.filter(({ error }) => error).map(({ name }) => name);

  const bad = [
    ...devices.filter(({ error }) => error).map(({ index }) => `Device ${index} has failed`),
    tell(judged("missing"), (names) => `Frames of ${names} are not on time`),
    failuresOf(failed),
    otherAlarms.length < newAlarms.length && "Disk alarm",
    otherAlarms.length > 0 && counted(otherAlarms.length, "alarm"),
  ].filter(Boolean);
  const warnings = [
    tell(unsent, (names) => `${counted(unsentImages, "image")} of ${names} went unsent`),
    tell(judged("silent"), (names) => `No frames from ${names}`),
    tell(scans.filter(lacksPromise), (names) => `No promise of deadlines for ${names}`),
    ...devices.filter((device) => device.shared && device.scans > 0)
      .map(({ index }) => `Another program uses device ${index}`),
    stalled.length > 0 && `Results are waiting for ${stalled.join(", ")}`,
  ].filter(Boolean);
  if (bad.length + warnings.length > 0) {
    return { text: [...bad, ...warnings].join(" · "), tone: bad.length > 0 ? "bad" : "warn" };
  }

  const [onTime, untimed] = [judged("on_time"), judged("no_deadline")];
  if (untimed.length > 0) {
    const texts = [tell(onTime, (names) => `Frames of ${names} are on time`), `No deadline for ${namesOf(untimed)}`];
    return { text: texts.filter(Boolean).join(" · "), tone: onTime.length > 0 ? "good" : "idle" };
  }
  if (onTime.length > 0) return { text: "Frames are on time", tone: "good" };
  return { text: scans.length > 0 ? "A scan is starting" : "Ready for a scan", tone: "idle" };
}
