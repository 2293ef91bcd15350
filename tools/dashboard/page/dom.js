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

/** @param {string} name */
export function colour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}
