import {drawCell, isNumber} from './cells.js';
import {card, h, keyedList, redrawn, setText} from './dom.js';
import {counted} from './format.js';
/** @import {Cell, Page, Table, TableChoice, View} from './types.js' */

/**
 * @param {Table} first
 * @param {Page} page
 * @param {Map<string, TableChoice>} choices by title; the service sorts, searches and pages by them
 * @returns {View<Table>}
 */
export function tableView(first, page, choices) {
  const choice = {find: '', sort: 0, page: 0};
  choices.set(first.title, choice);
  let shown = first;
  /** @param {Partial<TableChoice>} change */
  const choose = change => {
    Object.assign(choice, {page: 0}, change);
    page.refresh();
  };

  /** @type {HTMLInputElement} */
  const search = h('input', {type: 'search', placeholder: 'Search', 'aria-label': `Search ${first.title}`, oninput: () => choose({find: search.value})});
  const head = redrawn(h('tr'), /** @param {{columns: string[], numeric: boolean[], sort: number}} heading */ ({columns, numeric, sort}) =>
    columns.map((name, i) => columnHeading(name, i + 1, numeric[i], sort, next => choose({sort: next}))));
  const body = keyedList(h('tbody'), /** @param {Cell[]} row */ row => row[0]?.text ?? '', () => rowView(page));
  const table = h('table', {'aria-label': first.title}, h('thead', {}, head.element), body.element);
  const empty = h('p', {class: 'empty'});
  const summary = h('p');
  const previous = h('button', {onclick: () => choose({page: Math.max(0, shown.page - 1)})}, 'Previous');
  const next = h('button', {onclick: () => choose({page: shown.page + 1})}, 'Next');
  const pager = h('div', {class: 'tools'}, previous, next);
  const footer = h('footer', {}, summary, pager);
  const element = card(first.title, search);
  element.append(h('div', {class: 'scrolls', tabindex: 0}, table), empty, footer);

  return {
    element,
    update(data) {
      shown = data;
      const from = data.page * data.pageSize;
      head.update({columns: data.columns, numeric: (data.rows[0] ?? []).map(isNumber), sort: choice.sort});
      body.update(data.rows);
      /** @type {HTMLElement} */ (table.parentElement).hidden = data.found === 0;
      empty.hidden = data.found > 0;
      setText(empty, data.total > 0 ? 'No row has all of those words.' : data.empty || 'There is nothing here.');
      pager.hidden = data.found <= data.pageSize;
      previous.ariaDisabled = String(data.page === 0);
      next.ariaDisabled = String(from + data.pageSize >= data.found);
      const range = pager.hidden ? '' : `${(from + 1).toLocaleString()}–${(from + data.rows.length).toLocaleString()} of `;
      const among = data.found < data.total ? `, found among ${data.total.toLocaleString()}` : '';
      setText(summary, `${range}${counted(data.found, 'row')}${among}. ${data.note}`);
      footer.hidden = data.total === 0 && !data.note;
    },
  };
}

/**
 * @param {string} name
 * @param {number} column from 1
 * @param {boolean} numeric
 * @param {number} sort the column that the table is sorted by, negative if descending
 * @param {(sort: number) => void} sortBy
 * @returns {HTMLElement}
 */
function columnHeading(name, column, numeric, sort, sortBy) {
  const order = sort === column ? 'ascending' : sort === -column && 'descending';
  const next = sort === column ? -column : sort === -column ? 0 : column;
  return h('th', {scope: 'col', class: numeric && 'number', 'aria-sort': order},
    name ? h('button', {onclick: () => sortBy(next)}, name) : h('span', {class: 'unseen'}, 'Actions'));
}

/**
 * @param {Page} page
 * @returns {View<Cell[]>}
 */
function rowView(page) {
  return keyedList(h('tr'), /** @param {Cell} cell */ (cell, index) => `${index} ${cell.kind}`, first =>
    redrawn(h('td', {class: isNumber(first) ? 'number' : `of-${first.kind} ${first.text.length > 50 ? 'long' : ''}`}), cell => [drawCell(cell, page)]));
}
