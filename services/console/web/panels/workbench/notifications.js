// What the workbench's subscriber receives.

import {card, h, keyedList, newId, oncePerFrame, setText} from '../../lib/dom.js';
import {counted} from '../../lib/format.js';
import {drawEvent} from './event.js';
import {memberOf, partsOf} from './exact.js';
import {Recent} from './recent.js';

/** @typedef {{id: string, json: string}} Notification */

const mostEvents = 20;

export class Notifications {
  /** @type {Recent<Notification>} */
  #recent = new Recent();
  #note = h('footer');
  #list = keyedList(h('ul', {class: 'feed', tabindex: 0, 'aria-label': 'Notifications'}),
    /** @param {Notification} notification */ notification => notification.id, ({json}) => ({element: drawNotification(json), update() {}}));
  #draw = oncePerFrame(() => {
    this.#list.update(this.#recent.items);
    setText(this.#note, this.#recent.overflow);
  });

  constructor() {
    this.element = card('Notifications');
    this.element.append(this.#list.element, this.#note);
  }

  clear() {
    this.#recent = new Recent();
    this.#draw();
  }

  /** @param {string} json a line of the subscription's stream */
  add(json) {
    this.#recent.add({id: newId(), json});
    this.#draw();
  }
}

/**
 * @param {string} json
 * @returns {HTMLElement}
 */
function drawNotification(json) {
  const {gap, reason} = JSON.parse(json);
  if (gap) return h('li', {class: 'gap'}, `${gap > 0 ? counted(gap, 'notification') : 'An unknown number'} lost: ${reason}`);
  const events = partsOf(memberOf(json, 'events') ?? '[]');
  return h('li', {class: 'notification'}, ...events.slice(0, mostEvents).map(drawEvent),
    events.length > mostEvents && `and ${counted(events.length - mostEvents, 'more event')}`);
}
