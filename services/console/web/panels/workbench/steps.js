// The list of a trace's steps, of which one is shown in the tree.

import {card, h, keyedList, newId, oncePerFrame, setText} from '../../lib/dom.js';
import {clock} from '../../lib/format.js';
import {drawEvent} from './event.js';
import {memberOf} from './exact.js';
import {Recent} from './recent.js';
import {anythingHeld, sign} from './tree.js';
/** @import {TreeNode} from './tree.js' */

/** @typedef {{id: string, json: string, time: string, tree: TreeNode}} Step */

// A few steps that come together are played at a pace that the eye can follow. Otherwise the latest is shown.
const together = 50;
const pace = 600;
const mostPlayed = 10;

/**
 * @param {Step} step
 * @returns {HTMLElement}
 */
export function drawCause({json}) {
  const event = memberOf(json, 'event');
  return event ? drawEvent(event) : h('i', {}, 'a timer or a service, with no event');
}

export class Steps {
  /** @type {Recent<Step>} */
  #recent = new Recent();
  /** @type {Step | undefined} */
  #selected;
  #missed = 0;
  #resting = false;
  #onSelect;
  #draw = oncePerFrame(() => this.#drawNow());
  #follow = h('input', {type: 'checkbox', checked: true, onchange: this.#draw});
  #onlyHeld = h('input', {type: 'checkbox'});
  #note = h('footer');
  #list = keyedList(
    h('ul', {class: 'feed', role: 'listbox', tabindex: 0, 'aria-label': 'Steps', onkeydown: event => this.#move(event)}),
    /** @param {Step} step */ step => step.id,
    step => {
      const element = h('li', {id: step.id, role: 'option', onclick: () => this.#pick(step)},
        sign(step.tree.verdict === 'held' ? 'held' : anythingHeld(step.tree) ? 'silent' : 'failed'), drawCause(step), h('time', {}, clock(step.time)));
      return {element, update: () => { element.ariaSelected = String(step === this.#selected); }};
    });

  /** @param {(step: Step) => void} onSelect */
  constructor(onSelect) {
    this.#onSelect = onSelect;
    this.element = card('Steps',
      h('label', {title: 'Leave out further steps in which no node holds'}, this.#onlyHeld, 'Skip misses'),
      h('label', {title: 'Show each step as it comes'}, this.#follow, 'Follow'));
    this.element.append(this.#list.element, this.#note);
  }

  clear() {
    this.#recent = new Recent();
    this.#selected = undefined;
    this.#missed = 0;
    this.#follow.checked = true;
    this.#draw();
  }

  /** @param {string} json a line of the trace */
  add(json) {
    const {gap, time, tree} = JSON.parse(json);
    if (gap) this.#missed += gap;
    else if (!this.#onlyHeld.checked || anythingHeld(tree)) this.#recent.add({id: newId(), json, time, tree});
    this.#draw();
  }

  #drawNow() {
    const steps = this.#recent.items;
    const behind = this.#selected ? steps.indexOf(this.#selected) : steps.length;
    if (this.#follow.checked && !this.#resting && behind !== 0) {
      const paced = behind > 0 && behind <= mostPlayed && Date.parse(steps[0].time) - Date.parse(steps[behind - 1].time) < together
        && !matchMedia('(prefers-reduced-motion: reduce)').matches;
      this.#select(steps[paced ? behind - 1 : 0]);
      this.#resting = true;
      setTimeout(() => {
        this.#resting = false;
        this.#draw();
      }, pace);
    }
    this.#list.update(steps);
    setText(this.#note, this.#recent.overflow + (this.#missed ? `${this.#missed.toLocaleString()} came too fast to be traced.` : ''));
  }

  /** @param {Step} step */
  #select(step) {
    this.#selected = step;
    this.#list.element.setAttribute('aria-activedescendant', step.id);
    this.#onSelect(step);
  }

  /** @param {Step} step one that the user chose, which is to stay */
  #pick(step) {
    this.#follow.checked = step === this.#recent.items[0];
    this.#select(step);
    this.#list.update(this.#recent.items);
    document.getElementById(step.id)?.scrollIntoView({block: 'nearest'});
  }

  /** @param {KeyboardEvent} event */
  #move(event) {
    const steps = this.#recent.items;
    const at = this.#selected ? steps.indexOf(this.#selected) : -1;
    const to = {ArrowUp: at - 1, ArrowDown: at + 1, Home: 0, End: steps.length - 1}[event.key];
    if (to === undefined) return;
    event.preventDefault();
    if (steps[to]) this.#pick(steps[to]);
  }
}
