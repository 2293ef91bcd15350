import { onClick } from "./actions.js";
import { download, save } from "./api.js";
import { find, findAs, write, writeOrHide } from "./dom.js";
import { showVerdict } from "./figures.js";
import { detailsOf, flawOf, poseOf, verdictOf } from "./job_text.js";

/** A job's picture at full size, with what it takes to read it, and the job's files. */
export class JobDialog {
  root = findAs(document, "#picture", HTMLDialogElement);
  #id = "";
  #resultText = "";

  constructor() {
    // A job that follows a scan has a newer result by now.
    onClick(find(this.root, ".result"), () => save(new Blob([this.#resultText]), `${this.#id}.json`));
    onClick(find(this.root, ".volume"), () => download(`jobs/${this.#id}/volume`));
    onClick(find(this.root, ".images"), () => download(`jobs/${this.#id}/images`));
  }

  /** Empty while it is closed. */
  get jobId() {
    return this.root.open ? this.#id : "";
  }

  /** @param {Job} job @param {import("./job_row.js").JobRow} row */
  show(job, row) {
    const { root } = this;
    const { result } = row;
    [this.#id, this.#resultText] = [job.id, row.resultText];
    write(root, "h2", `${job.kind} ${job.id}`);
    const pose = poseOf(result);
    showVerdict(root, !pose ? verdictOf(job, result)
      : result?.converged ? { text: "Converged", tone: "good" } : { text: flawOf(result), tone: "warn" });
    writeOrHide(root, ".details", pose || detailsOf(result));
    for (const key of root.querySelectorAll(".key")) {
      key.toggleAttribute("hidden", !key.classList.contains(`of-${job.kind}`));
    }
    find(root, ".result").hidden = !result;
    find(root, ".volume").hidden = !result || (job.kind !== "tomo" && job.kind !== "segment");
    find(root, ".images").hidden = !result || job.kind !== "replay";
    row.showPictureIn(root);
    if (!root.open) root.showModal();
  }
}
