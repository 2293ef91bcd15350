import { get, rest } from "./api.js";
import { Chart } from "./chart.js";
import { colour, find, findAs, lineClass, showChoices, showKey, write } from "./dom.js";
import { counted, minutes, spoken } from "./format.js";
import { keepAimInPlace } from "./pointer.js";

const INTERVAL_MS = 250;

/** @param {number} value */
function figure(value) {
  const size = Math.abs(value);
  if (size >= 1e6 || (size > 0 && size < 1e-3)) return value.toExponential(2);
  return size >= 100 ? value.toFixed(0) : `${Number(value.toPrecision(3))}`;
}

/**
 * Curves with a unit come first. Of a quantity in several units, such as px² and mm², the last that has values counts.
 * @param {Curve[]} curves
 */
function quantitiesOf(curves) {
  const hasSeveralOutputs = curves.some(({ output }) => output !== curves[0].output);
  /** @type {Map<string, Curve>} */
  const byName = new Map();
  for (const curve of curves) {
    const name = hasSeveralOutputs ? `${curve.output}: ${curve.name}` : curve.name;
    if (!byName.has(name) || curve.values.some((value) => value !== null)) byName.set(name, { ...curve, name });
  }
  return [...byName.values()].sort((a, b) => Number(!a.unit) - Number(!b.unit));
}

/** @param {Curve} curve */
function readingOf({ values, unit }) {
  const known = values.filter((value) => value !== null);
  const [latest, lately] = [values[values.length - 1], `last ${counted(values.length, "frame")}`];
  if (known.length === 0) return `No value in the ${lately}`;
  const withUnit = (/** @type {number} */ value) => `${figure(value)} ${unit}`.trim();
  const range = `${figure(Math.min(...known))} to ${withUnit(Math.max(...known))}`;
  const gaps = known.length < values.length ? `, none in ${values.length - known.length}` : "";
  return `${latest === null ? "No value" : withUnit(latest)} · ${lately}: ${range}${gaps}`;
}

/** The last frames of the chosen curve, together with the others that have its unit. */
export class CurveChart extends Chart {
  /** @type {Scan | null} */
  #scan = null;
  /** @type {Curves} */
  #history = { frames: [], seconds: [], curves: [] };
  #isDisposed = false;

  /** @param {HTMLElement} root @param {() => number} chosenSeries */
  constructor(root, chosenSeries) {
    super(find(root, ".curve-chart"));
    this.root = root;
    this.chosenSeries = chosenSeries;
    this.choice = findAs(root, "select", HTMLSelectElement);
    this.choice.addEventListener("change", () => this.#show());
  }

  /** @param {Scan} scan */
  update(scan) {
    if (!scan.outputs?.some(({ kind }) => kind === "row")) return;
    const isFirst = this.#scan === null;
    this.#scan = scan;
    if (isFirst) this.#follow();
  }

  dispose() {
    this.#isDisposed = true;
    super.dispose();
  }

  async #follow() {
    let finalSeries = -1;
    while (this.#scan && !this.#isDisposed) {
      const { id, ended } = this.#scan;
      const series = this.chosenSeries();
      const history = series !== finalSeries && await get(`scans/${id}/curves?series=${series}`).catch(() => null);
      if (history && !this.#isDisposed) {
        this.#history = history;
        keepAimInPlace(() => this.#show());
        if (ended) finalSeries = series;
      }
      await rest(INTERVAL_MS);
    }
  }

  #show() {
    const { frames, seconds, curves } = this.#history;
    this.root.hidden = curves.length === 0;
    if (this.root.hidden) return;
    const quantities = quantitiesOf(curves);
    showChoices(this.choice, quantities.map(({ name }) => spoken(name)));
    const chosen = quantities[this.choice.selectedIndex];
    const shown = chosen.unit ? quantities.filter(({ unit }) => unit === chosen.unit) : [chosen];
    write(this.root, ".reading", readingOf(chosen));
    showKey(find(this.root, ".key"), shown.map(({ name }) => name));
    const isEmpty = shown.every(({ values }) => values.every((value) => value === null));
    find(this.root, ".curve-chart").hidden = isEmpty;
    if (isEmpty) return;

    const hasTime = seconds[0] !== null;
    const timeLabel = (/** @type {number} */ x) => (hasTime ? minutes(x) : Number.isInteger(x) ? `frame ${x}` : "");
    this.draw(frames.map((frame, place) => [seconds[place] ?? frame, ...shown.map(({ values }) => values[place])]), {
      labels: ["time", ...shown.map((_, place) => `${place}`)],
      colors: shown.map((_, place) => colour(lineClass(place))),
      series: Object.fromEntries(shown.map((_, place) => [place, { strokePattern: place % 2 ? [6, 3] : [] }])),
      strokeWidth: 2,
      axes: {
        x: { drawGrid: false, axisLabelFormatter: (x) => timeLabel(Number(x)), pixelsPerLabel: 110 },
        y: { axisLabelFormatter: (y) => `${figure(Number(y))} ${chosen.unit}`, axisLabelWidth: 72, pixelsPerLabel: 16 },
      },
    });
  }
}
