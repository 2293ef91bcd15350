import { ask, Refusal, rest } from "./api.js";
import { drawContours } from "./contours.js";
import { find, findAs, showChoices, write, writeOrHide } from "./dom.js";
import { percent } from "./format.js";

const WHITE = 65535;
const SHORTEST_INTERVAL_MS = 60;
/** Even a single row of pixels gets this share of the screen. */
const THINNEST = 0.1;

/** @typedef {{level: number, width: number}} GreyWindow in the image's own units */

/** @param {Response} answer */
async function readPreview(answer) {
  const numbers = (/** @type {string} */ name) => (answer.headers.get(`Tactus-${name}`) ?? "").split(" ").map(Number);
  const body = await answer.arrayBuffer();
  const [width, height] = numbers("Matrix");
  const [least, most] = numbers("Range");
  const [black, white] = numbers("Window");
  return {
    frame: numbers("Frame")[0],
    isHeld: numbers("Held")[0] === 1,
    aspect: numbers("Aspect")[0],
    width,
    height,
    least,
    most,
    window: { level: (black + white) / 2, width: white - black },
    greys: new Uint16Array(body, 0, width * height),
    /** @type {Contours} */
    contours: JSON.parse(new TextDecoder().decode(body.slice(2 * width * height))),
  };
}

/** @param {Scan["series"][number]} series */
function labelOf({ slice, contrast, set }) {
  return [`Slice ${slice}`, contrast > 0 && `contrast ${contrast}`, set > 0 && `set ${set}`].filter(Boolean).join(", ");
}

/** @param {Scan} scan */
function imagesOf({ outputs = [] }) {
  return outputs.map((output, index) => ({ ...output, index })).filter(({ kind }) => kind === "image");
}

/** A scan's latest image, with window and level, and a mark whenever it is not live. */
export class LiveImage {
  /** @type {Awaited<ReturnType<typeof readPreview>> | null} */
  #preview = null;
  /** @type {GreyWindow} */
  #automatic = { level: 0, width: 0 };
  /** @type {GreyWindow | null} */
  #chosen = null;
  #changedAtMs = performance.now();
  #shownChoice = "";
  #isGone = false;
  #isDisposed = false;

  /** @param {HTMLElement} figure @param {Scan} scan */
  constructor(figure, scan) {
    this.figure = figure;
    this.scan = scan;
    this.canvas = findAs(figure, "canvas", HTMLCanvasElement);
    this.seriesChoice = findAs(figure, ".series", HTMLSelectElement);
    this.outputChoice = findAs(figure, ".output", HTMLSelectElement);
    this.marking = setInterval(() => this.#mark(), 250); // also while no answer comes
    this.#listen();
    this.#follow();
  }

  /** @param {Scan} scan */
  update(scan) {
    this.scan = scan;
    showChoices(this.seriesChoice, scan.series.map(labelOf));
    showChoices(this.outputChoice, imagesOf(scan).map(({ name }) => name));
    this.#mark();
  }

  /** The chosen series' place in the scan's list. */
  get series() {
    return Math.max(this.seriesChoice.selectedIndex, 0);
  }

  dispose() {
    this.#isDisposed = true;
    clearInterval(this.marking);
  }

  async #follow() {
    while (!this.#isDisposed) {
      const began = performance.now();
      const isNew = await this.#fetch();
      const intervalMs = this.scan.ended ? 1000 : Math.min((this.scan.period_ms ?? 0) / 2, 500);
      await rest(Math.max(intervalMs, SHORTEST_INTERVAL_MS * (isNew ? 1 : 2)) - (performance.now() - began));
    }
  }

  async #fetch() {
    const output = imagesOf(this.scan)[this.outputChoice.selectedIndex]?.index ?? 0;
    const choice = `series=${this.series}&output=${output}`;
    const shown = this.#preview && choice === this.#shownChoice ? `&shown=${this.#preview.frame}` : "";
    try {
      const answer = await ask(`scans/${this.scan.id}/preview?${choice}&contours=1${shown}`, { patienceMs: 5000 });
      if (answer.status === 204) return false;
      this.#preview = await readPreview(answer);
    } catch (error) {
      this.#isGone = error instanceof Refusal && this.scan.ended !== null;
      return false;
    }
    // The automatic window follows slowly, or the picture would flicker, unless the brightness jumps.
    const wanted = this.#preview.window;
    const { level, width } = this.#automatic;
    const share = shown && wanted.width < 2 * width && width < 2 * wanted.width ? 0.1 : 1;
    this.#automatic = { level: level + share * (wanted.level - level), width: width + share * (wanted.width - width) };
    this.#shownChoice = choice;
    this.#changedAtMs = performance.now();
    this.#draw();
    this.#mark();
    return true;
  }

  #draw() {
    if (!this.#preview) return;
    const { frame, greys, width, height, aspect, least, most } = this.#preview;
    const shown = this.#chosen ?? this.#automatic;
    const perUnit = shown.width > 0 ? 255 / shown.width : 0;
    const gain = (perUnit * (most - least)) / WHITE;
    const offset = perUnit * (least - shown.level + shown.width / 2);
    const picture = new ImageData(width, height);
    const bytes = picture.data;
    for (let pixel = 0; pixel < greys.length; ++pixel) {
      bytes[4 * pixel] = bytes[4 * pixel + 1] = bytes[4 * pixel + 2] = gain * greys[pixel] + offset;
      bytes[4 * pixel + 3] = 255;
    }
    if (this.canvas.width !== width || this.canvas.height !== height) Object.assign(this.canvas, { width, height });
    this.canvas.style.width = percent(Math.min(1, Math.max(aspect, THINNEST)));
    this.canvas.style.height = percent(Math.min(1, Math.max(1 / aspect, THINNEST)));
    this.canvas.getContext("2d")?.putImageData(picture, 0, 0);
    drawContours(this.figure, this.canvas, this.#preview.contours);

    const short = (/** @type {number} */ value) => Number(value.toPrecision(3));
    write(this.figure, ".caption", `Frame ${frame} · W ${short(shown.width)} · L ${short(shown.level)}`);
    find(this.figure, ".reset").classList.toggle("concealed", !this.#chosen);
  }

  #mark() {
    writeOrHide(this.figure, ".mark", this.#whyNotLive());
  }

  #whyNotLive() {
    if (!this.#preview) return this.#isGone ? "No image is kept" : "No image yet";
    if (this.scan.ended) return "ENDED · last image";
    const ageMs = performance.now() - this.#changedAtMs;
    const turnMs = (this.scan.period_ms ?? 0) * this.scan.series.length;
    if (this.scan.timing.verdict === "silent" && ageMs > 500) return "STALE · no new frames";
    if (ageMs > Math.max(1500, 3 * turnMs)) return `STALE · ${Math.floor(ageMs / 1000)} s old`;
    return this.#preview.isHeld ? "HELD · last usable image" : null;
  }

  /** Right widens the window and down raises it, in shares of its width. @param {number} right @param {number} down */
  #adjust(right, down) {
    const { level, width } = this.#chosen ?? this.#automatic;
    // Before the first image, and with a blank one, there is no window to take shares of.
    if (!(width > 0)) return;
    this.#chosen = { level: level + down * width, width: width * Math.exp(right) };
    this.#draw();
  }

  #listen() {
    const { canvas } = this;
    const reset = () => {
      this.#chosen = null;
      this.#draw();
      canvas.focus();
    };
    find(this.figure, ".reset").addEventListener("click", reset);
    canvas.addEventListener("dblclick", reset);
    // Another output has other units, so a window that was set by hand does not suit it.
    this.outputChoice.addEventListener("change", () => (this.#chosen = null));

    let last = { x: 0, y: 0 };
    canvas.addEventListener("pointerdown", (event) => {
      last = event;
      if (event.button === 0) canvas.setPointerCapture(event.pointerId);
    });
    canvas.addEventListener("pointermove", (event) => {
      if (!canvas.hasPointerCapture(event.pointerId)) return;
      this.#adjust((event.x - last.x) / 150, (event.y - last.y) / 300);
      last = event;
    });
    /** @type {Record<string, () => void>} */
    const keys = {
      ArrowLeft: () => this.#adjust(-0.1, 0),
      ArrowRight: () => this.#adjust(0.1, 0),
      ArrowUp: () => this.#adjust(0, -0.05),
      ArrowDown: () => this.#adjust(0, 0.05),
      Escape: reset,
    };
    canvas.addEventListener("keydown", (event) => {
      if (!(event.key in keys) || event.altKey) return;
      event.preventDefault();
      keys[event.key]();
    });
  }
}
