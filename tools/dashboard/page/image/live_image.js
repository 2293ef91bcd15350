import { ask, Refusal, rest } from "./api.js";
import { drawContours } from "./contours.js";
import { find, findAs, showChoices, write, writeOrHide } from "./dom.js";
import { percent } from "./format.js";
import { paintGreys, paintQuantity, scaleGradient } from "./painting.js";
import { CLICK_SLACK_PX, PointMarker } from "./point_marker.js";

const SHORTEST_INTERVAL_MS = 60;
/** Even a single row of pixels gets this share of the screen. */
const THINNEST = 0.1;

/** @param {number} value */
function short(value) {
  return Number(value.toPrecision(3));
}

/** @param {Response} answer @returns {Promise<Preview>} */
async function readPreview(answer) {
  const numbers = (/** @type {string} */ name) => (answer.headers.get(`Tactus-${name}`) ?? "").split(" ").map(Number);
  const body = await answer.arrayBuffer();
  const [width, height] = numbers("Matrix");
  const [least, most] = numbers("Range");
  const [black, white] = numbers("Window");
  /** @type {Quantity | null} */
  const quantity = JSON.parse(answer.headers.get("Tactus-Quantity") ?? "null");
  const pixels = width * height;
  const anatomy = quantity?.anatomy ? new Uint8Array(body, 2 * pixels, pixels) : null;
  return {
    frame: numbers("Frame")[0],
    isHeld: numbers("Held")[0] === 1,
    pose: JSON.parse(answer.headers.get("Tactus-Pose") ?? "null"),
    aspect: numbers("Aspect")[0],
    width,
    height,
    least,
    most,
    window: { level: (black + white) / 2, width: white - black },
    greys: new Uint16Array(body, 0, pixels),
    quantity,
    anatomy,
    contours: JSON.parse(new TextDecoder().decode(body.slice((anatomy ? 3 : 2) * pixels))),
  };
}

/** @param {Pose} pose */
function poseText({ trust, age_ms: ageMs }) {
  if (ageMs === null) return "Searching for the CT's pose";
  const age = ageMs < 1000 ? `${ageMs} ms` : `${(ageMs / 1000).toFixed(1)} s`;
  return trust === "lost" ? `Pose lost · last trusted ${age} ago` : `Pose ${trust} · ${age} old`;
}

/** @param {Scan["series"][number]} series */
function labelOf({ slice, contrast, set }) {
  return [`Slice ${slice}`, contrast > 0 && `contrast ${contrast}`, set > 0 && `set ${set}`].filter(Boolean).join(", ");
}

/** @param {Scan} scan */
function imagesOf({ outputs = [] }) {
  return outputs.map((output, index) => ({ ...output, index })).filter(({ kind }) => kind === "image");
}

/** A scan's latest image, with window and level or a scale of colours, and a mark whenever it is not live. */
export class LiveImage {
  /** @type {Preview | null} */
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
    this.anatomyChoice = findAs(figure, ".anatomy input", HTMLInputElement);
    this.marker = new PointMarker(figure, this.canvas);
    this.marking = setInterval(() => this.#mark(), 250); // also while no answer comes
    this.#listen();
    this.#follow();
  }

  /** @param {Scan} scan */
  update(scan) {
    this.scan = scan;
    showChoices(this.seriesChoice, scan.series.map(labelOf));
    showChoices(this.outputChoice, imagesOf(scan).map(({ name }) => name));
    this.#offerPoints();
    this.#mark();
  }

  /** The chosen series' place in the scan's list. */
  get series() {
    return Math.max(this.seriesChoice.selectedIndex, 0);
  }

  dispose() {
    this.#isDisposed = true;
    clearInterval(this.marking);
    this.marker.dispose();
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
    const parts = `&anatomy=1&contours=1${shown}`;
    try {
      const answer = await ask(`scans/${this.scan.id}/preview?${choice}${parts}`, { patienceMs: 5000 });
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
    this.#offerPoints();
    this.#mark();
    return true;
  }

  #offerPoints() {
    const contours = this.#preview?.contours;
    this.marker.update(this.scan, contours?.applies ? contours.matrix : null);
  }

  #draw() {
    if (!this.#preview) return;
    const { frame, width, height, aspect, quantity, anatomy } = this.#preview;
    const shown = this.#chosen ?? this.#automatic;
    const fullScale = shown.level + shown.width / 2;
    const picture = quantity
      ? paintQuantity(this.#preview, fullScale, this.anatomyChoice.checked ? anatomy : null)
      : paintGreys(this.#preview, shown);
    if (this.canvas.width !== width || this.canvas.height !== height) Object.assign(this.canvas, { width, height });
    this.canvas.style.width = percent(Math.min(1, Math.max(aspect, THINNEST)));
    this.canvas.style.height = percent(Math.min(1, Math.max(1 / aspect, THINNEST)));
    this.canvas.getContext("2d")?.putImageData(picture, 0, 0);
    drawContours(this.figure, this.canvas, this.#preview.contours);

    const greyWindow = quantity ? "" : ` · W ${short(shown.width)} · L ${short(shown.level)}`;
    write(this.figure, ".caption", `Frame ${frame}${greyWindow}`);
    find(this.figure, ".reset").classList.toggle("concealed", !this.#chosen);
    this.#showScale(quantity, fullScale);
  }

  /** @param {Quantity | null} quantity @param {number} fullScale */
  #showScale(quantity, fullScale) {
    this.figure.classList.toggle("coloured", quantity !== null);
    find(this.figure, ".anatomy").hidden = !quantity?.anatomy;
    if (!quantity) return;
    const top = `${short(fullScale)} ${quantity.units}`;
    find(this.figure, ".scale i").style.backgroundImage = scaleGradient(quantity.signed);
    write(this.figure, ".scale .least", quantity.signed ? `−${top}` : "0");
    write(this.figure, ".scale .middle", quantity.signed ? "0" : `${short(fullScale / 2)}`);
    write(this.figure, ".scale .most", quantity.signed ? `+${top}` : top);
  }

  #mark() {
    const reason = this.#whyNotLive();
    writeOrHide(this.figure, ".mark", reason);
    // The pose of an image that is not live is older than it says.
    const pose = reason ? null : this.#preview?.pose;
    writeOrHide(this.figure, ".pose", pose ? poseText(pose) : null);
    find(this.figure, ".pose").classList.toggle("trusted", pose?.trust === "trusted");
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
    // A quantity's zero stays where it is.
    const newLevel = this.#preview?.quantity ? level * Math.exp(right) : level + down * width;
    this.#chosen = { level: newLevel, width: width * Math.exp(right) };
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
    this.anatomyChoice.addEventListener("change", () => this.#draw());

    let last = { x: 0, y: 0 };
    let isDrag = false;
    canvas.addEventListener("pointerdown", (event) => {
      last = event;
      isDrag = false;
      if (event.button === 0) canvas.setPointerCapture(event.pointerId);
    });
    canvas.addEventListener("pointermove", (event) => {
      if (!canvas.hasPointerCapture(event.pointerId)) return;
      isDrag ||= Math.hypot(event.x - last.x, event.y - last.y) > CLICK_SLACK_PX;
      if (!isDrag) return;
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
