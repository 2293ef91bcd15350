import { onClick } from "./actions.js";
import { ask, Refusal } from "./api.js";
import { find, findAs, fromTemplate, write, writeOrHide } from "./dom.js";
import { showVerdict } from "./figures.js";
import { clock } from "./format.js";
import { verdictOf } from "./job_text.js";

/** A picture takes the service a while to draw, so a job that follows a scan is not asked for each. */
const PICTURE_INTERVAL_MS = 3000;
/** Three slices are quick to draw. */
const SLICES_INTERVAL_MS = 400;

export class JobRow {
  root = fromTemplate("job");
  /** It belongs to the picture that is shown. @type {JobSummary | null} */
  summary = null;
  /** The result is kept as the service has sent it. */
  resultText = "";
  picture = "";
  #thumbnail = findAs(this.root, ".thumbnail", HTMLButtonElement);
  #shownVersion = "";
  #askedAtMs = -Infinity;
  #isAsking = false;

  /** @param {Job} job @param {() => void} enlarge */
  constructor(job, enlarge) {
    this.root.dataset.job = job.id;
    onClick(find(this.root, ".cancel"), () => ask(`jobs/${job.id}/cancel`, { method: "POST" }));
    onClick(this.#thumbnail, enlarge);
  }

  /** @param {HTMLElement} parent holds an image */
  showPictureIn(parent) {
    const image = findAs(parent, "img", HTMLImageElement);
    image.hidden = !this.picture;
    if (this.picture && image.src !== this.picture) image.src = this.picture;
  }

  /** @param {Job} job @param {boolean} isFirst */
  update(job, isFirst) {
    const { id, scan, submitted } = job;
    const facts = [id.slice(0, 8), scan !== null && `on scan ${scan}`, submitted && clock(submitted)];
    if (!job.has_result) this.summary = null;
    write(this.root, ".kind", job.kind ?? "unreadable");
    write(this.root, ".facts", facts.filter(Boolean).join(" · "));
    showVerdict(this.root, verdictOf(job, this.summary));
    writeOrHide(this.root, ".details", this.summary?.brief ?? "");
    this.showPictureIn(this.#thumbnail);
    this.#thumbnail.disabled = !this.picture && !this.summary;
    const isVolume = job.display.volume;
    this.root.classList.toggle("wide", isVolume && this.picture !== "" && (isFirst || job.state === "running"));
    const progress = findAs(this.root, "progress", HTMLProgressElement);
    progress.value = job.progress;
    progress.hidden = job.state !== "running" || (isVolume ? job.has_result : job.frame !== null);
    find(this.root, ".cancel").classList.toggle("concealed", job.state !== "running" && job.state !== "waiting");
  }

  dispose() {
    URL.revokeObjectURL(this.picture);
  }

  /** The result and the picture change together, at the next update. @param {Job} job */
  async fetchResult({ id, display, state, frame, has_result: hasResult }) {
    const version = `${state} ${frame} ${hasResult}`;
    if ((!hasResult && frame === null) || version === this.#shownVersion || this.#isAsking) return;
    if (performance.now() < this.#askedAtMs + (display.volume ? SLICES_INTERVAL_MS : PICTURE_INTERVAL_MS)) return;
    this.#askedAtMs = performance.now();
    this.#isAsking = true;
    let isAnswered = true;
    const none = (/** @type {unknown} */ error) => {
      isAnswered &&= error instanceof Refusal;
      return null;
    };
    const [text, picture] = await Promise.all([
      hasResult && ask(`jobs/${id}/result`).then((answer) => answer.text()).catch(none),
      ask(`jobs/${id}/picture`).then((answer) => answer.blob()).catch(none),
    ]);
    this.#isAsking = false;
    if (!isAnswered || !this.root.isConnected) return;
    if (text) [this.resultText, this.summary] = [text, display.summary];
    if (text || !hasResult) this.#shownVersion = version;
    this.dispose();
    this.picture = picture ? URL.createObjectURL(picture) : "";
  }
}
