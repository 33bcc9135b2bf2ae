// Asks before an action, and tells how it went.

import {asRefusal} from './api.js';
import {byId, h, newId} from './dom.js';
import {label} from './format.js';
/** @import {Button, Page, Values} from './types.js' */

/**
 * Shows a sentence: for a few seconds, or until it is dismissed or replaced if it tells of a failure.
 * @param {string} message
 * @param {'good' | 'bad'} [tone]
 */
export function notify(message, tone = 'good') {
  /** @type {HTMLElement} */
  const notice = h('div', {class: `notice ${tone}`}, h('p', {}, message),
    h('button', {class: 'quiet', 'aria-label': 'Dismiss', onclick: () => notice.remove()}, '×'));
  byId('notices').replaceChildren(notice);
  if (tone === 'good') setTimeout(() => notice.remove(), 5000);
}

/**
 * @param {string} question
 * @param {string} agreement the label of the button that agrees
 * @param {Values} [subject] what it is about, since a table may have moved under the pointer
 * @returns {Promise<boolean>}
 */
export function confirmed(question, agreement, subject = {}) {
  const id = newId();
  /** @type {HTMLDialogElement} */
  const dialog = h('dialog', {'aria-labelledby': id},
    h('p', {id}, question),
    h('dl', {}, ...Object.entries(subject).flatMap(([name, value]) => [h('dt', {}, label(name)), h('dd', {}, h('code', {}, value))])),
    h('div', {class: 'tools'},
      h('button', {autofocus: true, onclick: () => dialog.close()}, 'Cancel'),
      h('button', {class: 'danger primary', onclick: () => dialog.close('agreed')}, agreement)));
  document.body.append(dialog);
  dialog.showModal();
  return new Promise(resolve => dialog.addEventListener('close', () => {
    dialog.remove();
    resolve(dialog.returnValue === 'agreed');
  }));
}

/**
 * Returns a listener that ignores its event while it is still at work on the last. A disabled button would lose the focus.
 * @param {() => Promise<unknown>} work
 * @returns {(event?: Event) => Promise<void>}
 */
export function oneAtATime(work) {
  let busy = false;
  return async event => {
    event?.preventDefault();
    if (busy) return;
    busy = true;
    try {
      await work();
    } catch (error) {
      notify(asRefusal(error).message, 'bad');
    } finally {
      busy = false;
    }
  };
}

/**
 * @param {Button} button
 * @param {Page} page
 * @returns {HTMLElement}
 */
export function actionButton(button, page) {
  const values = button.values ?? {};
  const onclick = oneAtATime(async () => {
    if (button.confirm && !await confirmed(button.confirm, button.label, values)) return;
    notify(await page.act(button.action, values) || 'Done.');
  });
  return h('button', {class: button.confirm ? 'danger' : undefined, onclick}, button.label);
}
