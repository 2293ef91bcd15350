// A job and its result in words.
import { counted, duration } from "./format.js";

/** @param {JobResult | null} result */
export function flawOf(result) {
  const { converged, reason, warnings = [] } = result ?? {};
  return converged === false ? `Did not converge: ${reason}` : warnings.map((text) => `Warning: ${text}`).join(" ");
}

/** @param {Job} job @param {JobResult | null} result @returns {{text: string, tone: Tone}} */
export function verdictOf({ kind, state, progress, error, frame, has_result: hasResult }, result) {
  if (state === "failed") return { text: `Failed: ${error}`, tone: "bad" };
  if (state === "cancelled") return { text: "Cancelled", tone: "idle" };
  if (state === "waiting") return { text: "Waiting", tone: "idle" };
  if (flawOf(result)) return { text: flawOf(result), tone: "warn" };
  if (state === "done") return { text: "Done", tone: "good" };
  const share = `${Math.floor(100 * progress)}%`;
  if (kind === "tomo" && hasResult) return { text: "The volume is ready", tone: "good" };
  if (kind === "tomo" && frame !== null) {
    return { text: `Growing, ${share}: ${counted(frame + 1, "view")}`, tone: "idle" };
  }
  if (frame !== null) return { text: `Following, frame ${frame}`, tone: "idle" };
  return { text: `Running, ${share}`, tone: "idle" };
}

/** Of a volume; empty for other results. @param {JobResult | null} result */
export function detailsOf(result) {
  const { size, steps, units, labels, spots, ready_ms: readyMs } = result ?? {};
  if (!size || !steps) return "";
  const sides = steps.map((step) => Number(Math.hypot(...step).toPrecision(3)));
  const voxel = new Set(sides).size > 1 ? sides : [sides[0]];
  return [
    `${size.join(" × ")} voxels of ${voxel.join(" × ")} mm${units ? `, in ${units}` : ""}`,
    labels && counted(labels.length, "label"),
    spots?.length && counted(spots.length, "spot"),
    readyMs !== undefined && `ready ${duration(readyMs)} after the last view`,
  ].filter(Boolean).join(" · ");
}

/** Of a registration; empty for other results. @param {JobResult | null} result */
export function poseOf(result) {
  if (result?.converged === undefined || !result.matrix) return "";
  const { matrix: [x, y, z], similarity = 0, frame } = result;
  const alongAxes = (/** @type {number[]} */ values) =>
    values.map((value, axis) => `${"xyz"[axis]} ${(Math.round(100 * value) / 100).toFixed(2)}`).join(", ");
  // The matrix is Rz Ry Rx. At a right angle about y, the two other turns are the same one.
  const cosY = Math.hypot(x[0], y[0]);
  const [aboutX, aboutZ] = cosY > 1e-6 ? [Math.atan2(z[1], z[2]), Math.atan2(y[0], x[0])]
    : [Math.atan2(-y[2], y[1]), 0];
  const degrees = [aboutX, Math.atan2(-z[0], cosY), aboutZ].map((radians) => (180 * radians) / Math.PI);
  return [
    `Rotation in degrees: ${alongAxes(degrees)}`,
    `Translation in mm: ${alongAxes([x[3], y[3], z[3]])}`,
    `Similarity ${similarity.toFixed(3)}`,
    frame !== undefined && `Frame ${frame}`,
  ].filter(Boolean).join(" · ");
}
