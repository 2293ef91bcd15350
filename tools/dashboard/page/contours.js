import { find, findAs, lineClass, showKey, writeOrHide } from "./dom.js";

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
  drawing.replaceChildren(...contours.map((contour, place) => {
    const path = document.createElementNS("http://www.w3.org/2000/svg", "path");
    path.setAttribute("class", lineClass(place));
    path.setAttribute("d", pathOf(contour));
    return path;
  }));
  find(figure, ".contour-choice").hidden = contours.length === 0;
  showKey(find(figure, ".key"), contours.map(({ name }) => name));
}
