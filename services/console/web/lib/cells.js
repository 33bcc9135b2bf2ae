import {actionButton} from './actions.js';
import {h} from './dom.js';
import {clock, integer, size} from './format.js';
/** @import {Cell, Page, Values} from './types.js' */

/**
 * @param {string} panel
 * @param {Values | null} [query]
 * @returns {string}
 */
export function addressOf(panel, query) {
  const search = String(new URLSearchParams(query ?? {}));
  return `#${encodeURIComponent(panel)}${search && '?'}${search}`;
}

/**
 * @param {Cell} cell
 * @returns {boolean}
 */
export function isNumber(cell) {
  return ['integer', 'float', 'bytes', 'duration'].includes(cell.kind);
}

/**
 * @param {Cell} cell
 * @param {Page} page
 * @returns {Node | string}
 */
export function drawCell(cell, page) {
  switch (cell.kind) {
    case 'integer': return integer(cell.text);
    case 'bytes': return h('span', {title: `${integer(cell.text)} bytes`}, size(Number(cell.text)));
    case 'time': return h('time', {datetime: cell.text, title: cell.text}, clock(cell.text));
    case 'code': return h('code', {}, cell.text);
    case 'badge': return h('span', {class: `badge ${cell.tone}`}, cell.text);
    case 'link': return h('a', {href: addressOf(cell.panel ?? '', cell.query)}, cell.text);
    case 'buttons': return h('div', {class: 'tools'}, ...(cell.buttons ?? []).map(button => actionButton(button, page)));
    default: return cell.text;
  }
}
