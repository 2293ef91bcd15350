import { create } from "./dom.js";
import { percent } from "./format.js";

/** Finds round times for an axis, clear of its ends. @param {number} beginMs @param {number} endMs */
function ticksMs(beginMs, endMs) {
  const lengthMs = endMs - beginMs;
  const power = 10 ** Math.floor(Math.log10(lengthMs / 7));
  const stepMs = power * ([1, 2, 5].find((factor) => lengthMs <= 7 * factor * power) ?? 10);
  const first = Math.ceil((beginMs + 0.03 * lengthMs) / stepMs);
  const last = Math.floor((endMs - 0.03 * lengthMs) / stepMs);
  return Array.from({ length: last - first + 1 }, (_, index) => Number(((first + index) * stepMs).toPrecision(6)));
}

/**
 * Draws a lane for each row, and an axis below them.
 * @param {HTMLElement} root @param {Timeline} timeline @param {number | null} [dueMs] where to draw a deadline
 */
export function drawTimeline(root, { begin_ms: beginMs, end_ms: endMs, rows }, dueMs = null) {
  const lengthMs = endMs - beginMs;
  /** @param {HTMLElement} element @param {number} ms */
  const placed = (element, ms) => {
    element.style.left = percent((ms - beginMs) / lengthMs);
    return element;
  };
  const lanes = rows.flatMap(({ name, kind, spans }) => {
    const lane = create("div", "lane");
    const shown = spans.filter(([, to]) => to > beginMs);
    for (const [from, to, isLate] of shown) {
      const bar = placed(create("i", isLate ? "late" : kind), Math.max(from, beginMs));
      bar.style.width = percent((Math.min(to, endMs) - Math.max(from, beginMs)) / lengthMs);
      lane.append(bar);
    }
    if (dueMs !== null) lane.append(placed(create("span", "due"), dueMs));
    lane.role = "img";
    lane.ariaLabel = `${shown.length} spans, ${shown.filter((span) => span[2]).length} late`;
    return [Object.assign(create("bdi", "lane-name", name), { title: name }), lane];
  });
  const axis = create("div", "axis");
  axis.append(...ticksMs(beginMs, endMs).map((ms) => placed(create("span", "", `${ms} ms`), ms)));
  root.replaceChildren(...lanes, axis);
}
