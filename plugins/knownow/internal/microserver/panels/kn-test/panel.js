// KN Test: runs the checks, and shows how each went.

import {oneAtATime} from '../../lib/actions.js';
import {card, h, setText} from '../../lib/dom.js';
import {checks} from './checks.js';
import {Scratch} from './scratch.js';
/** @import {Page} from '../../lib/types.js' */

/**
 * @param {HTMLElement} root
 * @param {Page} page
 */
export function mount(root, page) {
  const verdict = h('span', {role: 'status'});
  const rows = Object.entries(checks).map(([name, check]) => {
    const [result, cause] = [h('td'), h('td')];
    const show = (/** @type {string} */ state, tone = '', why = '') => {
      result.replaceChildren(h('span', {class: `badge ${tone}`}, state));
      setText(cause, why);
    };
    show('not run');
    return {check, show, element: h('tr', {}, h('td', {}, name), result, cause)};
  });

  const run = oneAtATime(() => Scratch.use(page.signal, async scratch => {
    let passed = 0;
    setText(verdict, 'Running…');
    for (const {show} of rows) show('not run');
    for (const [i, {check, show}] of rows.entries()) {
      show('running', 'warning');
      try {
        await check(scratch, `${scratch.topic}/${i}`);
        show('passed', 'good');
        passed++;
      } catch (error) {
        show('failed', 'bad', error instanceof Error ? error.message : String(error));
      }
    }
    setText(verdict, `${passed} of ${rows.length} passed`);
  }));

  const element = card('Checks', verdict, h('button', {class: 'primary', onclick: run}, 'Run'));
  element.append(h('div', {class: 'scrolls'}, h('table', {},
    h('thead', {}, h('tr', {}, ...['Check', 'Result', 'Cause'].map(heading => h('th', {scope: 'col'}, heading)))),
    h('tbody', {}, ...rows.map(row => row.element)))));
  root.append(element);
}
