import { spoken } from "./format.js";

/**
 * @template {Element} Kind
 * @param {ParentNode} parent @param {string} selector @param {new () => Kind} kind
 * @returns {Kind}
 */
export function findAs(parent, selector, kind) {
  const found = parent.querySelector(selector);
  if (!(found instanceof kind)) throw new Error(`the page has no ${selector}`);
  return found;
}

/** @param {ParentNode} parent @param {string} selector */
export function find(parent, selector) {
  return findAs(parent, selector, HTMLElement);
}

/** @param {string} id */
export function fromTemplate(id) {
  return find(document.importNode(findAs(document, `template#${id}`, HTMLTemplateElement).content, true), "*");
}

/** @param {string} tag */
export function create(tag, className = "", text = "") {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}

/**
 * An unchanged text is left alone, so that it stays selected and is not announced again.
 * @param {ParentNode} parent @param {string} selector @param {string} text
 */
export function write(parent, selector, text) {
  const element = find(parent, selector);
  if (element.textContent !== text) element.textContent = text;
  return element;
}

/** @param {ParentNode} parent @param {string} selector @param {string | null} text */
export function writeOrHide(parent, selector, text) {
  write(parent, selector, text ?? "").hidden = !text;
}

/** A list only grows, so that the choice in it stays. @param {HTMLSelectElement} list @param {string[]} labels */
export function showChoices(list, labels) {
  for (const label of labels.slice(list.length)) list.add(new Option(label));
  list.hidden = labels.length < 2;
}

/** Curves and contours take the style sheet's four kinds of line in turn. @param {number} place */
export function lineClass(place) {
  return `line${place % 4}`;
}

/** @param {HTMLElement} key @param {string[]} names */
export function showKey(key, names) {
  key.replaceChildren(...names.flatMap((name, place) => [create("i", lineClass(place)), `${spoken(name)} `]));
}

/** @param {string} name */
export function colour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}
