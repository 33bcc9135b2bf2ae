// The frame round the panels: the menu, the address, the preferences and the beat of refreshes.

import {asRefusal, requestJSON} from './api.js';
import {addressOf} from './cells.js';
import {byId, h, redrawn, setText} from './dom.js';
import {openPage} from './page.js';
import {recall, remember} from './stored.js';
/** @import {MenuEntry, Page} from './types.js' */

/** @type {MenuEntry[]} */
let entries = [];
/** @type {Page | undefined} */
let page;
let leaving = new AbortController();
let timer = 0;

const menu = redrawn(byId('menu'), /** @param {{entries: MenuEntry[], open: string}} state */ ({entries, open}) =>
  [...new Set(entries.map(entry => entry.group))].map(group => h('div', {role: 'group', 'aria-label': group || undefined},
    group && h('h2', {}, group),
    ...entries.filter(entry => entry.group === group).map(entry =>
      h('a', {href: addressOf(entry.name), 'aria-current': entry.name === open && 'page'}, entry.title)))));

/** @param {string} trouble */
function report(trouble) {
  setText(byId('trouble'), trouble);
}

/** @returns {{entry?: MenuEntry, query: URLSearchParams}} */
function addressed() {
  const [, name, query] = /^(#[^?]*)?\??(.*)/.exec(location.hash) ?? [];
  return {entry: name ? entries.find(entry => addressOf(entry.name) === name) : entries[0], query: new URLSearchParams(query)};
}

/** Shows the panel that the address names, if it is not open yet. Panels come and go with the configuration. */
function showAddressed() {
  const {entry, query} = addressed();
  menu.update({entries, open: entry?.name ?? ''});
  if (page && entry) return;
  leaving.abort();
  leaving = new AbortController();
  document.title = `${entry?.title ?? 'Console'} · Espalier`;
  setText(byId('title'), entry?.title ?? 'Console');
  setText(byId('doc'), entry?.doc ?? '');
  byId('page').replaceChildren();
  report(entry || entries.length === 0 ? '' : 'The service has no such panel.');
  page = entry && openPage(entry, query, leaving.signal, report);
}

async function refresh() {
  clearTimeout(timer);
  try {
    entries = (await requestJSON('api/panels')).panels;
    showAddressed();
  } catch (error) {
    if (!page) report(asRefusal(error).message);
  }
  await page?.refresh();
  clearTimeout(timer); // of a refresh that overlapped this one
  const seconds = Number(interval.value);
  if (seconds > 0 && !document.hidden) timer = setTimeout(refresh, seconds * 1000);
}

/**
 * @param {string} id of a select, whose value the browser is to remember
 * @returns {HTMLSelectElement}
 */
function preference(id) {
  const select = /** @type {HTMLSelectElement} */ (byId(id));
  select.value = recall('localStorage', id) ?? select.value;
  select.addEventListener('change', () => remember('localStorage', id, select.value));
  return select;
}

const interval = preference('refresh');
interval.addEventListener('change', refresh);
const theme = preference('theme');
const applyTheme = () => { document.documentElement.dataset.theme = theme.value; };
theme.addEventListener('change', applyTheme);
applyTheme();

byId('skip').addEventListener('click', () => byId('title').focus());
document.addEventListener('visibilitychange', () => !document.hidden && interval.value !== '0' && refresh());
document.addEventListener('keydown', event => {
  const search = /** @type {HTMLElement | null} */ (document.querySelector('input[type=search]'));
  const typing = event.target instanceof Element && event.target.matches('input, textarea, select');
  if (event.key !== '/' || !search || typing) return;
  event.preventDefault();
  search.focus();
});
window.addEventListener('hashchange', () => {
  page = undefined;
  showAddressed();
  byId('title').focus();
  refresh();
});
refresh();
