import { attempt, onClick } from "./actions.js";
import { ask } from "./api.js";
import { find, findAs, showChoices, write } from "./dom.js";
import { spoken } from "./format.js";

/** A press that moves further is a drag, which sets the window. */
export const CLICK_SLACK_PX = 4;
/** A click waits this long for a second one, since a double click resets the window. */
const DOUBLE_CLICK_MS = 350;
/** @type {Record<string, number[]>} */
const MOVES = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/** Sets a scan's settings that are points in its image: by a click, or by a cross that the arrow keys move. */
export class PointMarker {
  /** @type {Scan | null} */
  #scan = null;
  /** The size of the image in which points count, or null while another is shown. @type {number[] | null} */
  #matrix = null;
  /** @type {number[] | null} */
  #cross = null;
  #clickTimer = 0;

  /** Make it before other listeners to the keys. @param {HTMLElement} figure @param {HTMLCanvasElement} canvas */
  constructor(figure, canvas) {
    this.canvas = canvas;
    this.root = find(figure, ".points");
    this.choice = findAs(this.root, "select", HTMLSelectElement);
    this.crossSign = find(figure, ".cross");
    this.choice.addEventListener("change", () => this.#show());
    onClick(find(this.root, ".place"), () => this.#begin());
    onClick(find(this.root, ".clear"), () => this.#send("none"));
    this.#listen();
  }

  /** @param {Scan} scan @param {number[] | null} matrix */
  update(scan, matrix) {
    this.#scan = scan;
    this.#matrix = scan.ended === null && scan.points?.length ? matrix : null;
    showChoices(this.choice, (scan.points ?? []).map(spoken));
    this.#show();
  }

  dispose() {
    clearTimeout(this.#clickTimer);
  }

  get #name() {
    return this.#scan?.points?.[Math.max(this.choice.selectedIndex, 0)] ?? "";
  }

  get #marked() {
    const point = (this.#scan?.settings[this.#name] ?? "").split(",").map(Number);
    return point.length === 2 ? point : null;
  }

  #show() {
    this.root.hidden = !this.#matrix;
    this.crossSign.hidden = !this.#matrix || !this.#cross;
    if (!this.#matrix) return;
    const name = spoken(this.#name);
    write(this.root, ".place", `Mark ${name}`);
    findAs(this.root, ".clear", HTMLButtonElement).disabled = !this.#marked;
    const state = this.#marked ? `Marked at ${this.#marked.join(", ")}` : `Click the image to mark the ${name}`;
    write(this.root, ".state", this.#cross ? `${this.#cross.join(", ")} · arrows move, Enter marks` : state);
    if (!this.#cross) return;
    const { offsetLeft, offsetTop, offsetWidth, offsetHeight } = this.canvas;
    this.crossSign.style.left = `${offsetLeft + (offsetWidth * (this.#cross[0] + 0.5)) / this.#matrix[0]}px`;
    this.crossSign.style.top = `${offsetTop + (offsetHeight * (this.#cross[1] + 0.5)) / this.#matrix[1]}px`;
  }

  /** @param {number[]} point */
  #inImage(point) {
    return point.map((place, axis) => Math.min(Math.max(Math.floor(place), 0), (this.#matrix?.[axis] ?? 1) - 1));
  }

  /** @param {number[] | null} point */
  #moveCross(point) {
    this.#cross = point && this.#inImage(point);
    this.#show();
  }

  #begin() {
    this.canvas.focus();
    this.#moveCross(this.#marked ?? this.#matrix?.map((side) => side / 2) ?? null);
  }

  /** @param {string} value */
  async #send(value) {
    this.#moveCross(null);
    await ask(`scans/${this.#scan?.id}/settings`, { method: "PATCH", json: { [this.#name]: value } });
  }

  #listen() {
    const { canvas } = this;
    let pressed = { x: 0, y: 0 };
    canvas.addEventListener("pointerdown", (event) => (pressed = event));
    canvas.addEventListener("click", (event) => {
      clearTimeout(this.#clickTimer);
      const isDrag = Math.hypot(event.x - pressed.x, event.y - pressed.y) > CLICK_SLACK_PX;
      if (!this.#matrix || isDrag || event.detail > 1) return;
      const box = canvas.getBoundingClientRect();
      const [width, height] = this.#matrix;
      const point = this.#inImage([(width * (event.x - box.x)) / box.width, (height * (event.y - box.y)) / box.height]);
      this.#clickTimer = setTimeout(() => attempt(() => this.#send(point.join())), DOUBLE_CLICK_MS);
    });
    canvas.addEventListener("blur", () => this.#moveCross(null));
    canvas.addEventListener("keydown", (event) => {
      const cross = this.#cross;
      if (!this.#matrix || event.altKey) return;
      if (event.key === "Enter") {
        if (cross) attempt(() => this.#send(cross.join()));
        else this.#begin();
      } else if (cross && event.key in MOVES) {
        this.#moveCross(cross.map((place, axis) => place + MOVES[event.key][axis] * (event.shiftKey ? 8 : 1)));
      } else if (cross && event.key === "Escape") {
        this.#moveCross(null);
      } else {
        return;
      }
      event.preventDefault();
      event.stopImmediatePropagation();
    });
  }
}
