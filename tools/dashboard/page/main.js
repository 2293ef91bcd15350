// Asks the service for its overview twice a second, whatever became of the last request.
import { withdrawOutdated } from "./actions.js";
import { AlarmList } from "./alarms.js";
import { forgetToken, get, hasToken, keepToken, Refusal, rest } from "./api.js";
import { DeviceCard } from "./device_card.js";
import { find, findAs, write } from "./dom.js";
import { ExportList } from "./exports.js";
import { showVerdict } from "./figures.js";
import { clock } from "./format.js";
import { headlineOf } from "./headline.js";
import { JobList } from "./jobs.js";
import { keepAimInPlace, watchPointer } from "./pointer.js";
import { ScanList } from "./scans.js";
import { ViewList } from "./view_list.js";

const INTERVAL_MS = 500;

/** @param {Overview["inputs"]} inputs */
function showInputs({ ingest, mrd_port: mrdPort, needs_keys: needsKeys }) {
  const endpoint = ingest.replace(/\/\/(0\.0\.0\.0|\*|\[::\]):/, `//${location.hostname}:`);
  const play = (/** @type {string} */ phantom, /** @type {number} */ fps) =>
    `tactus phantom ${phantom} -o ${phantom}.h5\n` +
    `tactus send ${phantom}.h5 --to ${endpoint} --fps ${fps} --frames 600${needsKeys ? " --keys CLIENT.json" : ""}`;
  write(document, "#empty .send", play("heart", 10));
  write(document, "#empty .xray", play("c-arm", 15));
  write(document, "#empty .mrd",
    `gadgetron_ismrmrd_client -a ${location.hostname} -p ${mrdPort} -f heart.h5 -o images.h5`);
}

class Dashboard {
  #scans = new ScanList();
  #jobs = new JobList();
  #exports = new ExportList();
  #alarms = new AlarmList();
  #devices = new ViewList(find(document, "#devices"), (/** @type {Device} */ device) => device.index,
    () => new DeviceCard());
  #login = find(document, "#login");
  /** @type {Overview | null} */
  #last = null;
  #heardAt = "";
  #isLocked = false;

  constructor() {
    this.#login.addEventListener("submit", (event) => {
      event.preventDefault();
      const input = findAs(this.#login, "input", HTMLInputElement);
      keepToken(input.value.trim());
      input.value = "";
    });
  }

  async run() {
    while (!this.#isLocked) {
      try {
        /** @type {Overview} */
        const overview = await get("overview", { patienceMs: 3000 });
        await Promise.all([this.#scans.refresh(overview), this.#jobs.refresh(), this.#exports.refresh()]);
        keepAimInPlace(() => this.#show(overview));
      } catch (error) {
        keepAimInPlace(() => this.#showFailure(error));
      }
      await rest(INTERVAL_MS);
    }
  }

  /** @param {Overview} overview */
  #show(overview) {
    if (this.#last && this.#last.version !== overview.version) location.reload();
    const hasReconnected = document.body.matches(".disconnected") || this.#last?.started !== overview.started;
    this.#last = overview;
    this.#heardAt = new Date().toISOString();
    this.#login.hidden = true;
    find(document, "main").hidden = false;
    document.body.classList.remove("disconnected");

    this.#scans.show();
    for (const [device, card] of this.#devices.arrange(overview.devices)) card.update(device, overview.scans);
    this.#jobs.update(overview.jobs, this.#scans.shown);
    this.#exports.update(overview);
    showInputs(overview.inputs);
    write(document, "#since", `Version ${overview.version} · running since ${clock(overview.started)}`);
    this.#announce(headlineOf(overview, this.#alarms.update(overview), this.#scans.failed));
    withdrawOutdated(hasReconnected);
  }

  /** @param {unknown} error */
  #showFailure(error) {
    document.body.classList.add("disconnected");
    if (error instanceof Refusal && error.status === 401) {
      if (this.#last) {
        // Only a new page is sure to hold no name, picture or open dialog. This one is blank until then.
        forgetToken();
        document.body.replaceChildren();
        this.#isLocked = true;
        location.reload();
        return;
      }
      const wasHidden = this.#login.hidden;
      this.#login.hidden = false;
      if (wasHidden) find(this.#login, "input").focus();
      this.#announce(hasToken() ? { text: "That token is wrong", tone: "bad" } : { text: "Locked", tone: "idle" });
      return;
    }
    const since = this.#heardAt && ` since ${clock(this.#heardAt)}`;
    const cause = error instanceof Refusal ? ` (${error.message})` : "";
    this.#announce({ text: `No connection to the service${since}${cause}; trying again`, tone: "bad" });
  }

  /** @param {{text: string, tone: Tone}} headline */
  #announce(headline) {
    showVerdict(find(document, "#top"), headline);
    // Not the text, since a browser's history would keep the scans' names.
    document.title = headline.tone === "bad" || headline.tone === "warn" ? "▲ Tactus needs a look" : "Tactus";
  }
}

watchPointer();
new Dashboard().run();
