// Small helpers for building pages out of nodes. No string ever becomes markup.

/** @typedef {Record<string, string | number | undefined>} Attributes */

/**
 * Finds an element that the page's template is known to have.
 * @template {Element} [T=HTMLElement]
 * @param {string} selector
 * @param {ParentNode} [root]
 * @returns {T}
 */
export function find(selector, root = document) {
  const element = root.querySelector(selector);
  if (!element) throw new Error(`the page has no ${selector}`);
  return /** @type {T} */ (element);
}

/**
 * @param {string} selector
 * @param {ParentNode} [root]
 */
export const findAll = (selector, root = document) => /** @type {HTMLElement[]} */ ([...root.querySelectorAll(selector)]);

/**
 * Sets attributes, and removes those that are undefined.
 * @template {Element} T
 * @param {T} element
 * @param {Attributes} attributes
 */
export function set(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value === undefined) element.removeAttribute(name);
    else element.setAttribute(name, String(value));
  }
  return element;
}

/**
 * @param {string} tag
 * @param {Attributes} [attributes]
 * @param {(Node | string)[]} children
 */
export function html(tag, attributes = {}, ...children) {
  const element = set(document.createElement(tag), attributes);
  element.append(...children);
  return element;
}

/**
 * @param {string} tag
 * @param {Attributes} [attributes]
 * @param {(Node | string)[]} children
 */
export function svg(tag, attributes = {}, ...children) {
  const element = set(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes);
  element.append(...children);
  return element;
}

/**
 * @param {string} tone
 * @param {string} label
 */
export const badge = (tone, label) => html("span", { class: "badge", "data-tone": tone }, label);

/**
 * Reads a JSON block of the page.
 * @param {string} id
 */
export const embedded = (id) => JSON.parse(find(`#${id}`).textContent ?? "");

/** The [script] table of the page's text file, in the page's language. */
export const text = embedded("text");

/**
 * Fills in a sentence's {values}, and sets what is in `backticks` as code.
 * @param {string} sentence
 * @param {Record<string, string | number>} [values]
 */
export function say(sentence, values = {}) {
  // Splitting comes first, so a backtick or brace in a value is only text.
  return sentence.split("`").map((part, i) => {
    const filled = part.replace(/\{(\w+)\}/g, (_, name) => String(values[name]));
    return i % 2 ? html("code", { dir: "auto" }, filled) : filled;
  });
}

/**
 * Runs update once the page's inputs have their values. After Back, a browser
 * restores those later than it runs scripts, and with no input event.
 * @param {() => void} update
 */
export const whenRestored = (update) => window.addEventListener("pageshow", update);
