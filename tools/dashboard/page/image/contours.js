import { find, findAs, lineClass, showKey, writeOrHide } from "./dom.js";

/** A ring leaves the place itself in sight. @param {Contour} contour @param {number} radius */
function ringAround({ points: [[x, y]] }, radius) {
  if (x === null || y === null) return "";
  const half = (/** @type {number} */ way) => `a${radius},${radius} 0 0 0 ${2 * way * radius},0`;
  return `M${x - radius},${y}${half(1)}${half(-1)}`;
}

/** A point without coordinates ends one piece of the line. @param {Contour} contour */
function pathOf({ points, closed }) {
  const pieces = points.map((point) => (point.includes(null) ? "|" : point)).join(" ").split("|");
  return pieces.filter((piece) => piece.trim()).map((piece) => `M${piece}${closed ? "Z" : ""}`).join("");
}

/**
 * Draws a frame's contours over the image in `canvas`, and says what its stages have not found.
 * @param {HTMLElement} figure @param {HTMLCanvasElement} canvas @param {Contours} frame
 */
export function drawContours(figure, canvas, { matrix, contours, missing }) {
  writeOrHide(figure, ".missing", missing.map((noun) => `No ${noun} found`).join(" · "));
  const drawing = findAs(figure, ".contours", SVGSVGElement);
  drawing.style.width = canvas.style.width;
  drawing.style.height = canvas.style.height;
  drawing.setAttribute("viewBox", `-0.5 -0.5 ${matrix.join(" ")}`); // Points count from the first pixel's centre.
  const radius = Math.max(...matrix) / 28;
  drawing.replaceChildren(...contours.map((contour, place) => {
    const path = document.createElementNS("http://www.w3.org/2000/svg", "path");
    path.setAttribute("class", lineClass(place));
    path.setAttribute("d", contour.points.length === 1 ? ringAround(contour, radius) : pathOf(contour));
    return path;
  }));
  find(figure, ".contour-choice").hidden = contours.length === 0;
  showKey(find(figure, ".key"), contours.map(({ name }) => name));
}
