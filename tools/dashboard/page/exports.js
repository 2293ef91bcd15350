import { isConfirmed, onClick } from "./actions.js";
import { ask } from "./api.js";
import { create, find, fromTemplate, write, writeOrHide } from "./dom.js";
import { showVerdict } from "./figures.js";
import { clock, counted } from "./format.js";
import { ViewList } from "./view_list.js";
import { WholeList } from "./whole_list.js";

/** The overview lists this many exports that have reached their PACS, and as many others. */
const EXPORTS_IN_OVERVIEW = 20;

/** @param {Export} kept @param {Delivery} delivery @returns {{text: string, tone: Tone}} */
function verdictOf({ open, files }, { destination, state, sent_files: sent, text, comment }) {
  const cause = text ? `: ${text}${comment ? ` (${comment})` : ""}` : "";
  if (state === "sent") return { text: `Stored in ${destination}${cause}`, tone: text ? "warn" : "good" };
  if (state === "held") return { text: `Held back from ${destination}${cause}`, tone: "warn" };
  if (state !== "waiting") return { text: `Not stored in ${destination}${cause}`, tone: "bad" };
  if (open) return { text: `Goes to ${destination} when it ends`, tone: "idle" };
  return { text: `Waiting for ${destination}${sent ? `, ${sent} of ${files} files sent` : ""}`, tone: "idle" };
}

class DestinationRow {
  root = fromTemplate("destination");
  #standing = "";

  /** @param {Destination} destination */
  constructor({ name }) {
    this.root.dataset.destination = name;
    write(this.root, ".name", name);
    onClick(find(this.root, ".echo"), async () => {
      writeOrHide(this.root, ".answer", "Testing…");
      const { answers, error } = await ask(`destinations/${name}/echo`, { method: "POST" })
        .then((answer) => answer.json()).finally(() => writeOrHide(this.root, ".answer", null));
      const time = clock(new Date().toISOString());
      writeOrHide(this.root, ".answer", `Test at ${time}: ${answers ? "it answers" : error}`);
    });
  }

  /** @param {Destination} destination */
  update({ automatic, error, deliveries: { waiting, sent, held, refused, failed } }) {
    // A delivery, or its failure, is newer than the test.
    const standing = `${sent} ${error}`;
    if (standing !== this.#standing) writeOrHide(this.root, ".answer", null);
    this.#standing = standing;
    write(this.root, ".facts", automatic.length > 0 ? `gets all ${automatic.join(" and ")}` : "on request");
    const stuck = held + refused + failed;
    const text = [waiting > 0 && `${waiting} waiting`, stuck > 0 && `${stuck} not stored`].filter(Boolean).join(", ");
    showVerdict(this.root, error ? { text: `${text}: ${error}`, tone: "bad" }
      : { text: text || "Nothing is waiting", tone: stuck > 0 ? "warn" : "idle" });
  }
}

class ExportRow {
  root = fromTemplate("export");
  #deliveries = new ViewList(find(this.root, ".deliveries"), (/** @type {Delivery} */ one) => one.destination,
    () => ({ root: create("p", "verdict") }));
  #buttons = new ViewList(find(this.root, ".actions"), (/** @type {Destination} */ one) => one.name,
    ({ name }) => ({ root: this.#buttonFor(name) }));

  /** @param {Export} kept */
  constructor(kept) {
    this.kept = kept;
    this.root.dataset.export = kept.id;
    onClick(find(this.root, ".delete"), async () => {
      const isOwed = this.kept.deliveries.some(({ state }) => state !== "sent");
      if (isOwed && !await this.#confirm("has not reached the PACS. Delete it all the same?", "Delete")) return;
      await ask(`exports/${kept.id}`, { method: "DELETE" });
    });
  }

  /** @param {Export} kept @param {Destination[]} destinations */
  update(kept, destinations) {
    this.kept = kept;
    const { id, kind, scan, name, created, files, deliveries } = kept;
    write(this.root, ".name", name || (kind === "scan" ? `Scan ${scan}` : kind ? "Volume" : "Unreadable"));
    const facts = [id.slice(0, 8), scan !== null && (name || kind === "volume") && `of scan ${scan}`, clock(created),
      files > 0 && counted(files, "file"), kind && !kept.has_patient_id && "no Patient ID"];
    write(this.root, ".facts", facts.filter(Boolean).join(" · "));
    writeOrHide(this.root, ".note", kept.note && `Note: ${kept.note}`);
    for (const [delivery, { root }] of this.#deliveries.arrange(deliveries)) {
      const { text, tone } = verdictOf(kept, delivery);
      if (root.textContent !== text) root.textContent = text;
      root.dataset.tone = tone;
    }
    for (const [{ name: to }, { root }] of this.#buttons.arrange(destinations)) {
      const isWaiting = deliveries.some(({ destination, state }) => destination === to && state === "waiting");
      root.classList.toggle("concealed", isWaiting);
    }
    find(this.root, ".delete").classList.toggle("concealed", kept.open);
  }

  /** @param {string} question what follows the result's name @param {string} yes */
  #confirm(question, yes) {
    const name = `“${find(this.root, ".name").textContent}” (${this.kept.id.slice(0, 8)})`;
    return isConfirmed(`${name} ${question}`, yes, () => this.root.isConnected);
  }

  /** @param {string} destination */
  #buttonFor(destination) {
    const button = create("button", "send", `Send to ${destination}`);
    onClick(button, async () => {
      const unidentified = !this.kept.has_patient_id;
      const question = "has no Patient ID, so the PACS will file it under nobody. Send it?";
      if (unidentified && !await this.#confirm(question, `Send to ${destination}`)) return;
      await ask("exports", { method: "POST", json: { export: this.kept.id, destination, unidentified } });
    });
    return button;
  }
}

export class ExportList {
  #root = find(document, "#exports");
  #destinations = new ViewList(find(this.#root, ".destinations"), (/** @type {Destination} */ one) => one.name,
    (destination) => new DestinationRow(destination));
  #rows = new ViewList(find(this.#root, ".results"), (/** @type {Export} */ kept) => kept.id,
    (kept) => new ExportRow(kept));
  /** @type {WholeList<Export>} */
  #whole = new WholeList(this.#root, "exports");

  refresh() {
    return this.#whole.refresh();
  }

  /** @param {Overview} overview */
  update({ destinations, exports }) {
    this.#root.hidden = destinations.length === 0 && exports.length === 0;
    for (const [destination, row] of this.#destinations.arrange(destinations)) row.update(destination);
    const listed = this.#whole.complete(exports, exports.length >= EXPORTS_IN_OVERVIEW);
    for (const [kept, row] of this.#rows.arrange(listed)) row.update(kept, destinations);
  }
}
