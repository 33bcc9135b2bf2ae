// Builds the page from elements and text nodes alone, so that no data is ever read as markup.

/** @import {View} from './types.js' */
/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: any) => unknown)>} Attributes */

/**
 * Makes an element. A function under a name such as onclick is a listener; false and undefined are left out.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} [attributes]
 * @param {Child[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/**
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} [attributes]
 * @param {Child[]} children
 * @returns {SVGElementTagNameMap[Tag]}
 */
export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes
 * @param {Child[]} children
 * @returns {E}
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === 'function') element.addEventListener(name.slice('on'.length), value);
    else if (value !== false && value !== undefined) element.setAttribute(name, value === true ? '' : String(value));
  }
  for (const child of children) if (child) element.append(child);
  return element;
}

/**
 * @param {string} id of an element in index.html
 * @returns {HTMLElement}
 */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

let lastId = 0;

/** @returns {string} */
export function newId() {
  return `id-${++lastId}`;
}

/**
 * Leaves equal text alone, so that a screen reader does not repeat it.
 * @param {Element} element
 * @param {string} text
 */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/**
 * @param {string} title
 * @param {Child[]} tools what stands beside the title
 * @returns {HTMLElement} to append the content to
 */
export function card(title, ...tools) {
  const heading = (title || tools.some(Boolean)) && h('header', {}, title && h('h2', {}, title), h('div', {class: 'tools'}, ...tools));
  return h('section', {class: 'card', 'aria-label': title || undefined}, heading);
}

/**
 * Returns a view that draws the element's content again only when its data changes.
 * @template T
 * @param {HTMLElement} element
 * @param {(data: T) => Child[]} draw
 * @returns {View<T>}
 */
export function redrawn(element, draw) {
  /** @type {string | undefined} */
  let shown;
  /** @returns {HTMLElement[]} */
  const controls = () => [.../** @type {NodeListOf<HTMLElement>} */ (element.querySelectorAll('button, a'))];
  return {
    element,
    update(data) {
      const next = JSON.stringify(data);
      if (next === shown) return;
      shown = next;
      const focused = controls().findIndex(control => control === document.activeElement);
      element.replaceChildren();
      fill(element, {}, draw(data));
      controls()[focused]?.focus();
    },
  };
}

/**
 * Returns a view of a list, in which an item keeps its element for as long as its key is there.
 * @template T
 * @param {HTMLElement} element
 * @param {(item: T, index: number) => string} keyOf
 * @param {(item: T) => View<T>} create
 * @returns {View<T[]>}
 */
export function keyedList(element, keyOf, create) {
  /** @type {Map<string, View<T>>} */
  let views = new Map();
  return {
    element,
    update(items) {
      const focused = document.activeElement;
      const old = views;
      views = new Map();
      items.forEach((item, index) => {
        let key = keyOf(item, index);
        while (views.has(key)) key += '\n';
        const view = old.get(key) ?? create(item);
        view.update(item);
        views.set(key, view);
      });
      for (const [key, view] of old) if (!views.has(key)) view.element.remove();
      [...views.values()].forEach((view, index) => {
        if (element.children[index] !== view.element) element.insertBefore(view.element, element.children[index] ?? null);
      });
      if (focused instanceof HTMLElement && focused.isConnected && focused !== document.activeElement) focused.focus({preventScroll: true});
    },
  };
}

/**
 * Returns a function that has work done before the next frame, once however often it is called.
 * @param {() => void} work
 * @returns {() => void}
 */
export function oncePerFrame(work) {
  let waiting = false;
  return () => {
    if (waiting) return;
    waiting = true;
    requestAnimationFrame(() => {
      waiting = false;
      work();
    });
  };
}
