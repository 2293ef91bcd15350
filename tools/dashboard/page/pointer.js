// The page changes by itself, and a click must still do what the operator has aimed it at.

const TARGETS = "button, select, label, li, #finished tr, .gap, figure:has(.points:not([hidden])) canvas";
/** A pointer that has been left somewhere must not hold the page's order for good. */
const AIM_MS = 10000;
/** Nobody can have meant a button that has been under the pointer for less. */
const REACTION_MS = 500;

/** @type {Element | null} */
let aim = null;
let aimedAtMs = 0;
let place = "";
let surprisedAtMs = -Infinity;

/** The control or row to which the pointer has lately been moved, though it may have been hidden since. */
export function aimedAt() {
  return performance.now() < aimedAtMs + AIM_MS && aim?.isConnected ? aim : null;
}

/** @param {Element} successor takes the place of what the pointer aims at */
export function passAimTo(successor) {
  aim = successor;
}

/**
 * Scrolls by as much as the change has moved what the pointer aims at.
 * @param {() => void} change
 */
export function keepAimInPlace(change) {
  const target = aimedAt();
  const topOf = () => (target?.checkVisibility() ? target.getBoundingClientRect().top : NaN);
  const top = topOf();
  change();
  for (let box = target?.parentElement; box && Math.abs(topOf() - top) >= 1; box = box.parentElement) {
    if (box.matches("dialog, #top, #mishap")) return; // the page scrolls beneath these
    box.scrollTop += topOf() - top;
  }
}

export function watchPointer() {
  const placeOf = (/** @type {PointerEvent} */ event) => `${event.x} ${event.y}`;
  const closest = (/** @type {Event} */ { target }, /** @type {string} */ selector) =>
    (target instanceof Element ? target.closest(selector) : null);
  document.addEventListener("pointermove", (event) => {
    [aim, aimedAtMs, place] = [closest(event, TARGETS), performance.now(), placeOf(event)];
  });
  document.documentElement.addEventListener("pointerleave", () => (aim = null));
  for (const scrolling of ["wheel", "keydown"]) {
    document.addEventListener(scrolling, () => ([aim, place] = [null, ""]), { passive: true });
  }
  document.addEventListener("pointerover", (event) => {
    surprisedAtMs = placeOf(event) === place ? performance.now() : -Infinity;
  });
  // A click by keyboard has the count 0. The second of a double click would meet what the first has brought there.
  document.addEventListener("click", (event) => {
    const isMeant = event.detail === 0 || (event.detail === 1 && performance.now() > surprisedAtMs + REACTION_MS);
    if (isMeant || !closest(event, "button")) return;
    event.preventDefault();
    event.stopPropagation();
  }, { capture: true });
}
