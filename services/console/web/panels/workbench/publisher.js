// The card in which events are written and published.

import {oneAtATime} from '../../lib/actions.js';
import {asRefusal, requestJSON} from '../../lib/api.js';
import {card, h, setText} from '../../lib/dom.js';
import {Editor} from '../../lib/editor.js';
import {counted} from '../../lib/format.js';

/**
 * @param {() => Promise<boolean>} ready is asked before each publish whether to go on
 * @returns {{element: HTMLElement, editor: Editor}}
 */
export function publisher(ready) {
  const outcome = h('p', {role: 'status'}, 'JSON or XML. Every subscriber of the service gets them.');

  /**
   * @param {string} text sent as it is, so that no number is rounded
   * @param {number} linesBefore it, in the editor
   * @returns {Promise<boolean>}
   */
  const publish = async (text, linesBefore) => {
    if (!await ready()) return false;
    try {
      const {accepted, duplicates, dropped} = await requestJSON('../v1/events', {method: 'POST', body: text});
      editor.show([]);
      setText(outcome, [`Published ${counted(accepted, 'event')}`, duplicates && counted(duplicates, 'duplicate'), dropped && `${dropped} dropped by a filter`]
        .filter(Boolean).join('; ') + '.');
      return true;
    } catch (error) {
      editor.show(asRefusal(error).problems.map(problem => ({...problem, line: problem.line && problem.line + linesBefore})));
      setText(outcome, 'The publish failed.');
      return false;
    }
  };

  const publishLine = oneAtATime(async () => {
    const lines = editor.text.split('\n');
    /** @param {number} index */
    const filledFrom = index => {
      const found = lines.findIndex((line, i) => i >= index && line.trim());
      return found < 0 ? Math.max(0, lines.findIndex(line => line.trim())) : found;
    };
    const index = filledFrom(editor.line - 1);
    if (!await publish(lines[index], index)) return;
    editor.moveTo(filledFrom(index + 1) + 1);
    nameLine();
  });

  const editor = new Editor('Events', publishLine);
  const lineButton = h('button', {onclick: publishLine, title: 'Ctrl+Enter'});
  const nameLine = () => setText(lineButton, `Publish line ${editor.line}`);
  for (const type of ['input', 'selectionchange', 'keyup', 'click']) editor.input.addEventListener(type, nameLine);
  nameLine();
  const element = card('Events', lineButton, h('button', {class: 'primary', onclick: oneAtATime(() => publish(editor.text, 0))}, 'Publish all'));
  element.append(editor.element, h('footer', {}, outcome));
  return {element, editor};
}
