import { onClick } from "./actions.js";
import { download, save } from "./api.js";
import { create, find, findAs, write, writeOrHide } from "./dom.js";
import { showVerdict } from "./figures.js";
import { verdictOf } from "./job_text.js";

/** A job's picture at full size, with what it takes to read it, and the job's files. */
export class JobDialog {
  root = findAs(document, "#picture", HTMLDialogElement);
  #id = "";
  #resultText = "";

  constructor() {
    // A job that follows a scan has a newer result by now.
    onClick(find(this.root, ".result"), () => save(new Blob([this.#resultText]), `${this.#id}.json`));
  }

  /** The id is empty while the dialog is closed. */
  get jobId() {
    return this.root.open ? this.#id : "";
  }

  /** @param {Job} job @param {import("./job_row.js").JobRow} row */
  show(job, row) {
    const { root } = this;
    const { summary } = row;
    if (job.id !== this.#id) this.#fit(job);
    [this.#id, this.#resultText] = [job.id, row.resultText];
    showVerdict(root, summary?.verdict ? { text: summary.verdict, tone: summary.flaw ? "warn" : "good" }
      : verdictOf(job, summary));
    writeOrHide(root, ".details", summary && (summary.details || summary.brief));
    for (const button of root.querySelectorAll("header > button")) button.toggleAttribute("hidden", !summary);
    row.showPictureIn(root);
    if (!root.open) root.showModal();
  }

  /** Makes the title, the buttons and the key that the job's kind has. @param {Job} job */
  #fit({ id, kind, display }) {
    for (const button of this.root.querySelectorAll(".download")) button.remove();
    write(this.root, "h2", `${kind} ${id}`).after(...display.downloads.map((route) => {
      const button = create("button", `download ${route}`, `Download ${route}`);
      onClick(button, () => download(`jobs/${id}/${route}`));
      return button;
    }));
    find(this.root, ".key").replaceChildren(...display.key.flatMap(({ text, colour }) => {
      const swatch = create("i");
      swatch.style.background = colour;
      return colour ? [swatch, text] : [text];
    }));
  }
}
