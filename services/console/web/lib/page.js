// One open panel: its sections, kept fresh, and its script.

import {asRefusal, requestJSON, urlOf} from './api.js';
import {byId, h} from './dom.js';
import {sectionsView} from './sections.js';
/** @import {MenuEntry, Page, TableChoice} from './types.js' */

/**
 * @param {MenuEntry} entry
 * @param {URLSearchParams} query
 * @param {AbortSignal} signal
 * @param {(trouble: string) => void} report is told after each refresh what is wrong, if anything
 * @returns {Page}
 */
export function openPage(entry, query, signal, report) {
  const name = encodeURIComponent(entry.name);
  /** @type {Map<string, TableChoice>} */
  const choices = new Map();
  const refreshes = new EventTarget();
  let asked = 0;
  let answered = 0;

  /** @type {Page} */
  const page = {
    query,
    signal,
    onRefresh: listener => refreshes.addEventListener('refresh', listener),
    async refresh() {
      const turn = ++asked;
      const search = new URLSearchParams({query: String(query), tables: JSON.stringify(Object.fromEntries(choices))});
      const reply = await requestJSON(`api/panels/${name}?${search}`, {signal}).catch(error => ({trouble: asRefusal(error).message}));
      if (signal.aborted || turn < answered) return;
      answered = turn;
      report(reply.trouble ?? '');
      root.classList.toggle('stale', !reply.sections);
      if (!reply.sections) return;
      sections.update(reply.sections);
      refreshes.dispatchEvent(new Event('refresh'));
    },
    async act(action, values = {}) {
      const search = new URLSearchParams({query: String(query)});
      const {message} = await requestJSON(`api/panels/${name}/${encodeURIComponent(action)}?${search}`, {method: 'POST', body: JSON.stringify(values)});
      await page.refresh();
      return message;
    },
  };

  const sections = sectionsView(page, choices);
  const root = h('div', {class: 'page', 'data-panel': entry.name}, sections.element);
  byId('page').replaceChildren(root);
  if (entry.script) mountScript(entry, root, page);
  return page;
}

/**
 * @param {MenuEntry} entry
 * @param {HTMLElement} parent
 * @param {Page} page
 */
async function mountScript(entry, parent, page) {
  const folder = urlOf(`panels/${encodeURIComponent(entry.name)}/`);
  const root = parent.appendChild(h('div'));
  const styled = entry.style && new Promise(resolve =>
    parent.append(h('link', {rel: 'stylesheet', href: `${folder}panel.css`, onload: resolve, onerror: resolve})));
  try {
    const [{mount}] = await Promise.all([import(`${folder}panel.js`), styled]);
    if (!page.signal.aborted) await mount(root, page);
  } catch (error) {
    root.append(h('p', {class: 'alert', role: 'alert'}, `The panel's script failed: ${asRefusal(error).message}`));
  }
}
