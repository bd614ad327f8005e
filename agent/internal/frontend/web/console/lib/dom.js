// Elements are made and changed only here, and a string only ever becomes a text node.

/** @typedef {Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | Leaf[] | Leaf[][]} Content */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: Event) => void)>} Attributes */

const handlers = /** @type {const} */ (["onclick", "onchange", "oninput", "onsubmit"]);

/** @param {Content[]} content */
function nodes(content) {
  return content.flat(3).flatMap((c) => (c instanceof Node ? [c] : c || c === 0 ? [new Text(String(c))] : []));
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes | string} [attributes] a string is the class
 * @param {Content[]} content
 */
export function h(tag, attributes = {}, ...content) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(typeof attributes === "string" ? { class: attributes || undefined } : attributes)) {
    if (typeof value === "function") Object.assign(element, { [name]: value });
    else if (value !== false && value !== undefined) setAttribute(element, name, value === true ? "" : String(value));
  }
  element.append(...nodes(content));
  return element;
}

/** The content policy forbids the attribute "style", and allows the property.
 * @param {HTMLElement} element @param {string} name @param {string} value */
function setAttribute(element, name, value) {
  if (name === "style") element.style.cssText = value;
  else element.setAttribute(name, value);
}

/** Gives an element this content. What is there already is changed in place, so
 * that focus, selection and a click in progress outlast a refresh.
 * @param {HTMLElement} parent @param {Content[]} content */
export function show(parent, ...content) {
  const wanted = nodes(content);
  wanted.forEach((next, i) => {
    const old = parent.childNodes[i];
    if (!old) parent.append(next);
    else if (old.nodeName !== next.nodeName) old.replaceWith(next);
    else if (old instanceof HTMLElement && next instanceof HTMLElement) update(old, next);
    else if (old.nodeValue !== next.nodeValue) old.nodeValue = next.nodeValue;
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild?.remove();
}

/** @param {HTMLElement} old @param {HTMLElement} next */
function update(old, next) {
  for (const name of old.getAttributeNames()) if (!next.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of next.attributes) if (old.getAttribute(name) !== value) setAttribute(old, name, value);
  for (const name of handlers) Object.assign(old, { [name]: next[name] });
  show(old, ...next.childNodes);
}
