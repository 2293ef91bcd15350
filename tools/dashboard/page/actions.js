// What the operator's clicks have in common: the question before one that cannot be undone, and a failure's message.
import { find, findAs, write } from "./dom.js";

/** The page cannot tell when a refusal's cause has gone, so its message stays only as long as reading takes. */
const MISHAP_MS = 10000;
/** Longer than the slowest double click. */
const HESITATION_MS = 1000;

const mishap = find(document, "#mishap");
const question = findAs(document, "#question", HTMLDialogElement);
let failedAtMs = 0;
/** @type {() => boolean} */
let questionApplies = () => true;

/** @param {() => unknown} action */
export async function attempt(action) {
  mishap.hidePopover();
  try {
    await action();
  } catch (error) {
    mishap.textContent = `That did not work: ${error instanceof Error ? error.message : error}`;
    failedAtMs = performance.now();
    mishap.showPopover();
  }
}

/** @param {HTMLElement} element @param {() => unknown} action */
export function onClick(element, action) {
  element.addEventListener("click", () => attempt(action));
}

/**
 * Unlike the browser's own question, this lets the page go on.
 * @param {string} text @param {string} yes @param {() => boolean} stillApplies
 * @returns {Promise<boolean>}
 */
export async function isConfirmed(text, yes, stillApplies) {
  write(question, "p", text);
  write(question, ".yes", yes);
  const button = findAs(question, ".yes", HTMLButtonElement);
  button.disabled = true;
  const hesitation = setTimeout(() => (button.disabled = false), HESITATION_MS);
  questionApplies = stillApplies;
  question.returnValue = "";
  question.showModal();
  await new Promise((resolve) => question.addEventListener("close", resolve, { once: true }));
  clearTimeout(hesitation);
  return question.returnValue === "yes" && stillApplies();
}

/**
 * Takes back a message and a question that the service's latest answer has outdated.
 * @param {boolean} hasReconnected
 */
export function withdrawOutdated(hasReconnected) {
  if (hasReconnected || performance.now() > failedAtMs + MISHAP_MS) mishap.hidePopover();
  if (question.open && !questionApplies()) question.close();
}
