import { failureOf } from "./format.js";

/** The failed scans that this tab has yet to acknowledge. A reload changes nothing about that. */
export class Failures {
  /** @type {Scan[]} the latest comes first */
  news = [];

  /** @param {Scan[]} ended the latest comes first */
  update(ended) {
    const failed = ended.filter((scan) => scan.state === "failed" && failureOf(scan).tone === "bad");
    const stored = sessionStorage.getItem("failures");
    // To a new tab, what came before the latest scan that went well is history.
    const latestGood = ended.find(({ state }) => state === "finished")?.ended ?? "";
    const known = new Set(JSON.parse(stored ?? "[]"));
    const isOld = (/** @type {Scan} */ scan) => (stored ? known.has(keyOf(scan)) : `${scan.ended}` < latestGood);
    sessionStorage.setItem("failures", JSON.stringify(failed.filter(isOld).map(keyOf)));
    this.news = failed.filter((scan) => !isOld(scan));
  }

  /** @param {Scan[]} scans */
  acknowledge(scans) {
    const keys = scans.map(keyOf);
    const known = JSON.parse(sessionStorage.getItem("failures") ?? "[]");
    sessionStorage.setItem("failures", JSON.stringify([...known, ...keys]));
    this.news = this.news.filter((scan) => !keys.includes(keyOf(scan)));
  }
}

/** A service with another folder may have the same ids. @param {Scan} scan */
function keyOf({ id, started }) {
  return `${id} ${started}`;
}
