import { ask, download, Refusal } from "./api.js";
import { find, findAs, fromTemplate, onClick, ViewList, write, writeOrHide } from "./dom.js";
import { showVerdict } from "./figures.js";
import { clock, counted, duration } from "./format.js";

/** A picture takes the service a while to draw, so a job that follows a scan is not asked for each. */
const PICTURE_INTERVAL_MS = 3000;
/** Three slices are quick to draw. */
const SLICES_INTERVAL_MS = 400;

/** @param {Job} job @param {string} flaw @returns {{text: string, tone: Tone}} */
function verdictOf({ kind, state, progress, error, frame, has_result: hasResult }, flaw) {
  if (state === "failed") return { text: `Failed: ${error}`, tone: "bad" };
  if (state === "cancelled") return { text: "Cancelled", tone: "idle" };
  if (state === "waiting") return { text: "Waiting", tone: "idle" };
  if (flaw) return { text: flaw, tone: "warn" };
  if (state === "done") return { text: "Done", tone: "good" };
  const share = `${Math.floor(100 * progress)}%`;
  if (kind === "tomo" && hasResult) return { text: "The volume is ready", tone: "good" };
  if (kind === "tomo" && frame !== null) {
    return { text: `Growing, ${share}: ${counted(frame + 1, "view")}`, tone: "idle" };
  }
  if (frame !== null) return { text: `Following, frame ${frame}`, tone: "idle" };
  return { text: `Running, ${share}`, tone: "idle" };
}

/** @param {JobResult} result */
function flawOf({ converged, reason, warnings = [] }) {
  return converged === false ? `Did not converge: ${reason}` : warnings.map((text) => `Warning: ${text}`).join(" ");
}

/** Of a volume; empty for other results. @param {JobResult} result */
function detailsOf({ size, steps, units, labels, spots, ready_ms: readyMs }) {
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

class JobRow {
  root = fromTemplate("job");
  #image = findAs(this.root, "img", HTMLImageElement);
  #thumbnail = findAs(this.root, ".thumbnail", HTMLButtonElement);
  #shownVersion = "";
  #askedAtMs = -Infinity;
  #isAsking = false;
  flaw = "";
  details = "";

  /** @param {Job} job @param {() => void} enlarge */
  constructor(job, enlarge) {
    this.root.dataset.job = job.id;
    onClick(find(this.root, ".cancel"), () => ask(`jobs/${job.id}/cancel`, { method: "POST" }));
    onClick(this.#thumbnail, enlarge);
  }

  get picture() {
    return this.#image.src;
  }

  /** @param {HTMLElement} parent of an image */
  showPictureIn(parent) {
    const image = findAs(parent, "img", HTMLImageElement);
    if (image.src !== this.picture) image.src = this.picture;
  }

  /** @param {Job} job @param {boolean} isFirst */
  update(job, isFirst) {
    const { id, scan, submitted } = job;
    const facts = [id.slice(0, 8), scan !== null && `on scan ${scan}`, submitted && clock(submitted)];
    write(this.root, ".kind", job.kind ?? "unreadable");
    write(this.root, ".facts", facts.filter(Boolean).join(" · "));
    showVerdict(this.root, verdictOf(job, job.has_result ? this.flaw : ""));
    writeOrHide(this.root, ".details", job.has_result ? this.details : "");
    const isVolume = job.kind === "tomo";
    this.root.classList.toggle("wide", isVolume && !this.#image.hidden && (isFirst || job.state === "running"));
    const progress = findAs(this.root, "progress", HTMLProgressElement);
    progress.value = job.progress;
    progress.hidden = job.state !== "running" || (isVolume ? job.has_result : job.frame !== null);
    find(this.root, ".cancel").hidden = job.state !== "running" && job.state !== "waiting";
    this.#showResult(job);
  }

  dispose() {
    URL.revokeObjectURL(this.#image.src);
  }

  /** @param {Job} job */
  async #showResult({ id, kind, state, frame, has_result: hasResult }) {
    const version = `${state} ${frame} ${hasResult}`;
    if ((!hasResult && frame === null) || version === this.#shownVersion || this.#isAsking) return;
    if (performance.now() < this.#askedAtMs + (kind === "tomo" ? SLICES_INTERVAL_MS : PICTURE_INTERVAL_MS)) return;
    this.#askedAtMs = performance.now();
    this.#isAsking = true;
    let isAnswered = true;
    const none = (/** @type {unknown} */ error) => {
      isAnswered &&= error instanceof Refusal;
      return null;
    };
    const [result, picture] = await Promise.all([
      hasResult && ask(`jobs/${id}/result`).then((answer) => answer.json()).catch(none),
      ask(`jobs/${id}/picture`).then((answer) => answer.blob()).catch(none),
    ]);
    this.#isAsking = false;
    if (result) [this.flaw, this.details] = [flawOf(result), detailsOf(result)];
    if ((result || !hasResult) && isAnswered) this.#shownVersion = version;
    if (!picture || !this.root.isConnected) return;
    this.dispose();
    this.#image.src = URL.createObjectURL(picture);
    this.#image.hidden = this.#thumbnail.disabled = false;
  }
}

export class JobList {
  #root = find(document, "#jobs");
  #dialog = findAs(document, "#picture", HTMLDialogElement);
  #enlargedId = "";
  /** @type {[Job, JobRow][]} */
  #shown = [];
  #rows = new ViewList(find(this.#root, "ul"), (/** @type {Job} */ job) => job.id,
    (job) => new JobRow(job, () => this.#enlarge(job.id)));

  constructor() {
    write(this.#root, ".none code", `tactus register … --server ${location.origin} --keep`);
    onClick(find(this.#dialog, ".result"),
      () => download(`jobs/${this.#enlargedId}/result`, `${this.#enlargedId}.json`));
    onClick(find(this.#dialog, ".volume"), () => download(`jobs/${this.#enlargedId}/volume`));
  }

  /** @param {Job[]} jobs @param {string} serviceStarted */
  update(jobs, serviceStarted) {
    const rank = (/** @type {Job} */ { state }) => (state === "running" ? 0 : state === "waiting" ? 1 : 2);
    find(this.#root, ".none").hidden = jobs.length > 0;
    this.#shown = this.#rows.arrange([...jobs].sort((a, b) => rank(a) - rank(b)));
    this.#shown.forEach(([job, row], place) => row.update(job, place === 0));
    for (const [job, row] of this.#shown) {
      // The scans' ids begin again after a restart.
      if (job.kind === "tomo" && (job.submitted ?? "") >= serviceStarted) this.#showWithScan(job, row);
    }
    if (this.#dialog.open) this.#fillDialog();
  }

  /** Whoever watches a scan should not have to scroll for its volume. @param {Job} job @param {JobRow} row */
  #showWithScan(job, row) {
    const slices = document.querySelector(`.scan[data-scan="${job.scan}"] .slices`);
    if (!(slices instanceof HTMLButtonElement) || !row.picture) return;
    slices.hidden = job.state === "failed" || job.state === "cancelled";
    slices.onclick = () => this.#enlarge(job.id);
    const { text, tone } = verdictOf(job, row.flaw);
    write(slices, ".standing", job.has_result ? row.flaw || row.details : text).dataset.tone = tone;
    row.showPictureIn(slices);
  }

  /** @param {string} id */
  #enlarge(id) {
    this.#enlargedId = id;
    this.#fillDialog();
    this.#dialog.showModal();
  }

  /** It keeps up with a job that goes on. */
  #fillDialog() {
    const [job, row] = this.#shown.find(([{ id }]) => id === this.#enlargedId) ?? [];
    if (!job || !row) return;
    write(this.#dialog, "h2", `${job.kind} ${job.id}`);
    writeOrHide(this.#dialog, ".details", job.has_result ? row.details : verdictOf(job, "").text);
    find(this.#dialog, ".result").hidden = !job.has_result;
    find(this.#dialog, ".volume").hidden = !job.has_result || (job.kind !== "tomo" && job.kind !== "segment");
    row.showPictureIn(this.#dialog);
  }
}
