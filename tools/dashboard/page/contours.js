import { find, findAs } from "./dom.js";

/**
 * A heart's walls over the image in `canvas`, or the words that there are none.
 * @param {HTMLElement} figure @param {HTMLCanvasElement} canvas @param {Walls | null} walls
 */
export function drawContours(figure, canvas, walls) {
  find(figure, ".no-wall").hidden = !walls || walls.inner !== null;
  const drawing = findAs(figure, ".contours", SVGSVGElement);
  drawing.style.width = canvas.style.width;
  drawing.style.height = canvas.style.height;
  // Points count from the centre of the first pixel.
  if (walls) drawing.setAttribute("viewBox", `-0.5 -0.5 ${walls.matrix.join(" ")}`);
  for (const side of /** @type {const} */ (["inner", "outer"])) {
    findAs(drawing, `.${side}`, SVGPolygonElement).setAttribute("points", walls?.[side]?.points.join(" ") ?? "");
  }
}
