// A job's state in words. The service says what there is to say about its kind and its result.
import { counted } from "./format.js";

/** @param {Job} job @param {JobSummary | null} summary @returns {{text: string, tone: Tone}} */
export function verdictOf({ state, progress, error, frame, has_result: hasResult, display }, summary) {
  if (state === "failed") return { text: `Failed: ${error}`, tone: "bad" };
  if (state === "cancelled") return { text: "Cancelled", tone: "idle" };
  if (state === "waiting") return { text: "Waiting", tone: "idle" };
  if (summary?.flaw) return { text: summary.flaw, tone: "warn" };
  if (state === "done") return { text: "Done", tone: "good" };
  const share = `${Math.floor(100 * progress)}%`;
  if (display.volume && hasResult) return { text: "The volume is ready", tone: "good" };
  if (display.volume && frame !== null) {
    return { text: `Growing, ${share}: ${counted(frame + 1, "view")}`, tone: "idle" };
  }
  if (frame !== null) return { text: `Following, frame ${frame}`, tone: "idle" };
  return { text: `Running, ${share}`, tone: "idle" };
}
