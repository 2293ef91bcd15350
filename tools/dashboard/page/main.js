// Asks the service for its overview twice a second, whatever became of the last request.
import { AlarmList } from "./alarms.js";
import { get, hasToken, keepToken, Refusal, rest } from "./api.js";
import { DeviceCard } from "./device_card.js";
import { find, findAs, ViewList, write } from "./dom.js";
import { ExportList } from "./exports.js";
import { showVerdict } from "./figures.js";
import { clock, counted, titleOf, verdictOf } from "./format.js";
import { JobList } from "./jobs.js";
import { ScanList } from "./scans.js";

const INTERVAL_MS = 500;

/**
 * The worst news first.
 * @param {Overview} overview @param {number} newAlarms @param {Scan | null} failed
 * @returns {{text: string, tone: Tone}}
 */
function headlineOf({ scans, devices, destinations }, newAlarms, failed) {
  const withTone = (/** @type {Tone} */ tone) => scans.filter((scan) => verdictOf(scan).tone === tone);
  const names = (/** @type {Scan[]} */ some) => (some.length > 1 ? counted(some.length, "scan") : titleOf(some[0]));
  const [missing, silent, onTime] = [withTone("bad"), withTone("warn"), withTone("good")];
  const bad = [
    ...devices.filter((device) => device.error).map((device) => `Device ${device.index} has failed`),
    missing.length > 0 && `Frames of ${names(missing)} are not on time`,
    failed && `${titleOf(failed)} has failed`,
    newAlarms > 0 && counted(newAlarms, "alarm"),
  ].filter(Boolean);
  if (bad.length > 0) return { text: bad.join(" · "), tone: "bad" };
  if (silent.length > 0) return { text: `No frames from ${names(silent)}`, tone: "warn" };
  const stalled = destinations.filter(({ error }) => error).map(({ name }) => name);
  if (stalled.length > 0) return { text: `Results are waiting for ${stalled.join(", ")}`, tone: "warn" };
  if (onTime.length > 0) return { text: "Frames are on time", tone: "good" };
  return { text: scans.length > 0 ? "A scan is starting" : "Ready for a scan", tone: "idle" };
}

/** @param {Overview["inputs"]} inputs */
function showInputs({ ingest, mrd_port: mrdPort, needs_keys: needsKeys }) {
  const endpoint = ingest.replace(/\/\/(0\.0\.0\.0|\*|\[::\]):/, `//${location.hostname}:`);
  write(document, "#empty .send", "tactus phantom -o heart.h5\n" +
    `tactus send heart.h5 --to ${endpoint} --fps 10 --frames 600${needsKeys ? " --keys CLIENT.json" : ""}`);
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

  constructor() {
    this.#login.addEventListener("submit", (event) => {
      event.preventDefault();
      const input = findAs(this.#login, "input", HTMLInputElement);
      keepToken(input.value.trim());
      input.value = "";
    });
  }

  async run() {
    for (;;) {
      try {
        await this.#show(await get("overview", { patienceMs: 3000 }));
      } catch (error) {
        this.#showFailure(error);
      }
      await rest(INTERVAL_MS);
    }
  }

  /** @param {Overview} overview */
  async #show(overview) {
    if (this.#last && this.#last.version !== overview.version) location.reload();
    if (this.#last?.started !== overview.started) this.#scans.clear();
    this.#last = overview;
    this.#heardAt = new Date().toISOString();
    this.#login.hidden = true;
    find(document, "main").hidden = false;
    document.body.classList.remove("disconnected");

    await this.#scans.update(overview);
    for (const [device, card] of this.#devices.arrange(overview.devices)) card.update(device, overview.scans);
    this.#jobs.update(overview.jobs, overview.started);
    this.#exports.update(overview);
    showInputs(overview.inputs);
    write(document, "#since", `Version ${overview.version} · running since ${clock(overview.started)}`);
    this.#announce(headlineOf(overview, this.#alarms.update(overview.alarms), this.#scans.failed));
  }

  /** @param {unknown} error */
  #showFailure(error) {
    document.body.classList.add("disconnected");
    if (error instanceof Refusal && error.status === 401) {
      const wasHidden = this.#login.hidden;
      this.#login.hidden = false;
      find(document, "main").hidden = true;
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

new Dashboard().run();
