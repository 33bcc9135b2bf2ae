// The workbench: a subscription of one's own or, with ?watch=ID, someone else's; events; and the tree between them.

import {confirmed, oneAtATime} from '../../lib/actions.js';
import {asRefusal, check} from '../../lib/api.js';
import {card, h, setText} from '../../lib/dom.js';
import {Editor} from '../../lib/editor.js';
import {recall, remember} from '../../lib/stored.js';
import {examples} from './examples.js';
import {Notifications} from './notifications.js';
import {publisher} from './publisher.js';
import {drawCause, Steps} from './steps.js';
import {Tree} from './tree.js';
import {snapshot, subscribe, trace} from './watch.js';
/** @import {Page} from '../../lib/types.js' */

/**
 * @param {HTMLElement} root
 * @param {Page} page
 */
export function mount(root, page) {
  root.append(new Workbench(page).element);
}

class Workbench {
  #page;
  /** @type {string | null} the id of someone else's subscription */
  #watched;
  /** @type {string | undefined} the text of the subscription whose streams are open */
  #running;
  #streams = new AbortController();
  #state = h('span', {role: 'status'});
  #cause = h('p', {class: 'cause'});
  #trouble = h('p', {class: 'alert', role: 'alert'});
  #stopButton = h('button', {onclick: () => this.#stop('stopped')}, 'Stop');
  #tree;
  #notifications = new Notifications();
  #steps = new Steps(step => {
    this.#tree.show(step.tree, step.time, true);
    this.#cause.replaceChildren(drawCause(step));
  });
  #starting = Promise.resolve(true);
  #restart = oneAtATime(() => this.#startUnless(() => false));
  #subscription = new Editor('Subscription', this.#restart);
  #events = publisher(() => this.#startUnless(() => this.#watched !== null || this.#running === this.#subscription.text));

  /** @param {Page} page */
  constructor(page) {
    this.#page = page;
    this.#watched = page.query.get('watch');
    this.#tree = new Tree(page.signal);
    const own = this.#watched === null;

    const source = card('Subscription', own && this.#exampleChooser(), h('button', {class: 'primary', onclick: this.#restart, title: 'Ctrl+Enter'}, own ? 'Subscribe' : 'Watch'));
    source.append(this.#subscription.element);
    const drawing = card('Evaluation tree', this.#state, this.#stopButton);
    drawing.append(this.#trouble, this.#cause, this.#tree.element);
    this.element = h('div', {class: 'workbench'},
      h('div', {class: 'column'}, source, this.#events.element, this.#steps.element),
      h('div', {class: 'column'}, drawing, own && this.#notifications.element));

    this.#stop('not subscribed');
    keepDraft(this.#events.editor, 'events', examples[0].events);
    if (own) {
      this.#tree.clear('Subscribe, or just publish the events, and the tree appears here.');
      this.#subscription.checkWith(text => check('subscription', text, page.signal));
      keepDraft(this.#subscription, 'subscription', examples[0].subscription);
    } else {
      this.#subscription.input.readOnly = true;
      this.#restart();
    }
  }

  /** @returns {HTMLElement} */
  #exampleChooser() {
    const editors = {subscription: this.#subscription, events: this.#events.editor};
    /** @param {'subscription' | 'events'} part */
    const isWork = part => editors[part].text.trim() !== '' && !examples.some(example => example[part] === editors[part].text);
    const load = async () => {
      const example = examples[select.selectedIndex - 1];
      if (!example) return;
      if ((isWork('subscription') || isWork('events')) && !await confirmed('Replace what you have written with the example?', 'Replace')) {
        select.selectedIndex = 0;
        return;
      }
      editors.subscription.text = example.subscription;
      editors.events.text = example.events;
    };
    /** @type {HTMLSelectElement} */
    const select = h('select', {'aria-label': 'Examples', onchange: load}, h('option', {}, 'Examples'), ...examples.map(({title}) => h('option', {}, title)));
    return select;
  }

  /**
   * Starts take turns, so that a publish waits for the subscription that is being made.
   * @param {() => boolean} needless
   * @returns {Promise<boolean>} false if a start failed
   */
  #startUnless(needless) {
    this.#starting = this.#starting.then(() => needless() || this.#start());
    return this.#starting;
  }

  /** @returns {Promise<boolean>} */
  async #start() {
    this.#stop('starting');
    this.#streams = new AbortController();
    const signal = AbortSignal.any([this.#streams.signal, this.#page.signal]);
    /** @param {Error} reason */
    const onEnd = reason => this.#stop('ended', reason.message);
    const text = this.#subscription.text;
    let id = this.#watched;
    try {
      id ??= await subscribe(text, {signal, onEnd, onLine: json => this.#notifications.add(json)});
      this.#notifications.clear();
      this.#steps.clear();
      this.#cause.replaceChildren();
      const now = await snapshot(id, signal);
      this.#tree.show(now.step.tree, now.step.time, false);
      if (this.#watched !== null) this.#subscription.text = now.text;
      // The subscriber's own stream tells why the subscription ended, and the trace only that it did.
      await trace(id, {signal, onLine: json => this.#steps.add(json), onEnd: reason => setTimeout(() => signal.aborted || onEnd(reason), 250)});
    } catch (error) {
      if (signal.aborted) return false;
      if (id === null) this.#subscription.show(asRefusal(error).problems);
      this.#stop('not subscribed', id === null ? '' : asRefusal(error).message);
      return false;
    }
    this.#running = text;
    this.#showState(`${this.#watched === null ? 'subscribed as' : 'watching'} ${id}`, 'good');
    return true;
  }

  /**
   * @param {string} state
   * @param {string} [trouble]
   */
  #stop(state, trouble = '') {
    this.#streams.abort();
    this.#running = undefined;
    this.#showState(state, trouble && 'bad');
    setText(this.#trouble, trouble);
  }

  /**
   * @param {string} state
   * @param {string} tone
   */
  #showState(state, tone) {
    setText(this.#state, state);
    this.#state.className = `badge ${tone}`;
    this.#stopButton.ariaDisabled = String(this.#running === undefined);
  }
}

/**
 * Has an editor's text outlast a reload of the tab.
 * @param {Editor} editor
 * @param {string} key
 * @param {string} atFirst
 */
function keepDraft(editor, key, atFirst) {
  editor.text = recall('sessionStorage', key) ?? atFirst;
  editor.input.addEventListener('input', () => remember('sessionStorage', key, editor.text));
}
