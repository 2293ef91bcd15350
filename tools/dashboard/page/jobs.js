import { find, write } from "./dom.js";
import { JobDialog } from "./job_dialog.js";
import { JobRow } from "./job_row.js";
import { verdictOf } from "./job_text.js";
import { ViewList } from "./view_list.js";
import { WholeList } from "./whole_list.js";

const ENDED_JOBS_IN_OVERVIEW = 8;
/** Of up to a thousand rows, only the first and those in sight ask for their pictures. */
const EAGER_ROWS = 16;

/** @param {Job} job */
function rankOf({ state }) {
  return state === "running" ? 0 : state === "waiting" ? 1 : 2;
}

export class JobList {
  #root = find(document, "#jobs");
  #list = find(this.#root, "ul");
  #dialog = new JobDialog();
  /** @type {WholeList<Job>} */
  #whole = new WholeList(this.#root, "jobs");
  /** @type {[Job, JobRow][]} */
  #shown = [];
  #rows = new ViewList(this.#list, (/** @type {Job} */ job) => job.id,
    (job) => new JobRow(job, () => this.#enlarge(job.id)));

  constructor() {
    write(this.#root, ".none code", `tactus register … --server ${location.origin} --keep`);
  }

  refresh() {
    return this.#whole.refresh(this.#dialog.jobId !== "");
  }

  /** @param {Job[]} latest @param {Scan[]} scans that have a card */
  update(latest, scans) {
    const mayBeCut = latest.filter((job) => rankOf(job) === 2).length >= ENDED_JOBS_IN_OVERVIEW;
    const jobs = this.#whole.complete(latest, mayBeCut, this.#dialog.jobId);
    find(this.#root, ".none").hidden = jobs.length > 0;
    this.#shown = this.#rows.arrange(jobs.sort((a, b) => rankOf(a) - rankOf(b)));
    this.#shown.forEach(([job, row], place) => row.update(job, place === 0));
    const sight = this.#list.getBoundingClientRect();
    this.#shown.forEach(([job, row], place) => {
      const { top, bottom } = row.root.getBoundingClientRect();
      if (place < EAGER_ROWS || (bottom > sight.top && top < sight.bottom)) row.fetchResult(job);
    });
    for (const [job, row] of this.#shown) {
      // A stored job may be older than the scan that has its scan's id.
      const hasCard = scans.some(({ id, started }) => id === job.scan && started <= `${job.submitted}`);
      if (job.display.volume && hasCard) this.#showWithScan(job, row);
    }
    if (this.#dialog.jobId) this.#enlarge(this.#dialog.jobId);
  }

  /** Whoever watches a scan should not have to scroll for its volume. @param {Job} job @param {JobRow} row */
  #showWithScan(job, row) {
    const slices = find(document, `.scan[data-scan="${job.scan}"] .slices`);
    slices.hidden = !row.picture || job.state === "failed" || job.state === "cancelled";
    slices.onclick = () => this.#enlarge(job.id);
    const { text, tone } = verdictOf(job, row.summary);
    write(slices, ".standing", row.summary?.flaw || row.summary?.brief || text).dataset.tone = tone;
    row.showPictureIn(slices);
  }

  /** The dialog keeps up with a job that goes on, and closes when its job is deleted. @param {string} id */
  #enlarge(id) {
    const found = this.#shown.find(([job]) => job.id === id);
    if (found) this.#dialog.show(...found);
    else this.#dialog.root.close();
  }
}
