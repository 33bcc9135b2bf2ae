// The editor of the configuration in force.

import {confirmed, notify, oneAtATime} from '../../lib/actions.js';
import {asRefusal, check, request} from '../../lib/api.js';
import {card, h, setText} from '../../lib/dom.js';
import {Editor} from '../../lib/editor.js';
/** @import {Page} from '../../lib/types.js' */

const route = '../v1/config';

/**
 * The draft outlasts a visit to another panel, but is never put in the browser's storage, since it may hold a secret.
 * Its base is the configuration that it was begun from.
 */
const draft = {base: '', text: ''};

window.addEventListener('beforeunload', event => {
  if (draft.text !== draft.base) event.preventDefault();
});

/**
 * @param {HTMLElement} root
 * @param {Page} page
 */
export async function mount(root, page) {
  let inForce = draft.base;
  let asked = 0;

  const showState = () => {
    const edited = draft.text !== draft.base;
    const overtaken = edited && inForce !== draft.base;
    setText(state, overtaken ? 'edited, and changed by someone else' : edited ? 'edited, not applied' : 'in force');
    state.className = `badge ${overtaken ? 'bad' : edited ? 'warning' : 'good'}`;
    discard.ariaDisabled = String(!edited);
  };

  const startAfresh = () => {
    draft.base = inForce;
    if (editor.text !== inForce) editor.text = inForce;
    showState();
  };

  const fetchInForce = async () => {
    const turn = ++asked;
    const text = await (await request(route, {signal: page.signal})).text();
    if (turn === asked) inForce = text; // an older answer may be from before a change
    if (draft.text === draft.base) startAfresh();
    showState();
    return text;
  };

  const apply = oneAtATime(async () => {
    const overtaken = await fetchInForce() !== draft.base;
    if (overtaken && !await confirmed('The configuration has changed since you began to edit. Replace it with yours?', 'Replace')) return;
    const sent = editor.text;
    try {
      await request(route, {method: 'PUT', body: sent});
    } catch (error) {
      if (asRefusal(error).code === 'unreachable') throw error; // and nobody knows whether it was applied
      editor.show(asRefusal(error).problems);
      notify('The configuration was refused, and nothing has changed.', 'bad');
      return;
    }
    asked++;
    editor.show([]);
    notify('The configuration is in force.');
    const text = await fetchInForce();
    draft.base = text;
    if (editor.text === sent) startAfresh();
    await page.refresh();
  });

  const editor = new Editor('Configuration', apply);
  const state = h('span');
  const discard = h('button', {onclick: () => { startAfresh(); editor.show([]); }}, 'Discard edits');
  editor.checkWith(text => text === inForce ? Promise.resolve([]) : check('configuration', text, page.signal));
  editor.text = draft.text;
  editor.input.addEventListener('input', () => {
    draft.text = editor.text;
    showState();
  });

  try {
    await fetchInForce();
  } catch (error) {
    if (asRefusal(error).code === 'not-found') return; // the panel's view says that there is no configuration
    throw error;
  }
  const section = card('Editor', state, discard, h('button', {class: 'primary', onclick: apply, title: 'Ctrl+Enter'}, 'Apply'));
  section.classList.add('tall');
  section.append(editor.element, h('footer', {}, 'Secrets are shown as masks. Leave a mask where it is, and the secret stays.'));
  root.append(section);
  page.onRefresh(() => fetchInForce().catch(() => {})); // the next refresh reports a service that has gone
}
