// Named subscriptions and queues.

import {badValue} from './errors.js';
import {follow, notificationOf} from './stream.js';
/** @import {Client, Reading} from './client.js' */
/** @import {Notification, Stream} from './stream.js' */

/** @typedef {{waiting: number, bytes: number, leased: number, acknowledged: number, dropped: number, deadLettered: number}} Counts */
/** @typedef {Counts & {name: string, state: 'active' | 'suspended' | 'ended', durable: boolean, error?: string, document?: string}} Description */
/** @typedef {number | string} Duration milliseconds, or a text such as "30s" */

/** @param {string} name */
function segment(name) {
  if (['', '.', '..'].includes(name)) throw badValue(`a URL cannot hold the name "${name}"`);
  return encodeURIComponent(name);
}

/** Where notifications wait until they are acknowledged. */
export class Mailbox {
  /**
   * @param {Client} client
   * @param {string} path such as v1/auditors/ada
   */
  constructor(client, path) {
    this.client = client;
    this.path = path;
  }

  /**
   * Returns the oldest that are not acknowledged or, with a lease, those that no other worker has.
   * @param {Reading & {max?: number, wait?: Duration, after?: string, lease?: Duration}} [options]
   * @returns {Promise<Notification[]>}
   */
  async fetch({signal, ...query} = {}) {
    const fetched = [];
    for await (const line of this.client.lines(`${this.path}/events`, {query, signal}, 0)) fetched.push(notificationOf(line));
    return fetched;
  }

  /**
   * Takes work, and hides it from other workers for a time. Settle each notification, or nack it.
   * @param {Duration} time
   * @param {Reading & {max?: number, wait?: Duration}} [options]
   */
  lease(time, options) {
    return this.fetch({...options, lease: time});
  }

  /**
   * Streams all that waits or comes. After a lost connection it goes on behind the last that it yielded.
   * @param {Reading & {after?: string}} [options]
   * @returns {Promise<Stream>}
   */
  read({signal, format, after} = {}) {
    return follow(this.client, `${this.path}/events`, signal, (_, cursor) => ({headers: {Accept: 'text/event-stream'}, query: {format, after: cursor ?? after}}));
  }

  /**
   * Acknowledges all up to and including one.
   * @param {Notification | string} last or its cursor
   */
  async ack(last) {
    await this.#judge('ack', {cursor: cursorOf(last)});
  }

  /**
   * Acknowledges just these.
   * @param {(Notification | string)[]} done
   */
  async settle(done) {
    await this.#judge('ack', {cursors: done.map(cursorOf)});
  }

  /**
   * Gives leased ones back, at once or after a delay.
   * @param {(Notification | string)[]} undone
   * @param {{reason?: string, delay?: Duration}} [options]
   */
  async nack(undone, options) {
    await this.#judge('nack', {...options, cursors: undone.map(cursorOf)});
  }

  /** Deletes it with all that waits. */
  async delete() {
    await this.client.json(this.path, {method: 'DELETE'});
  }

  /**
   * @param {string} verb
   * @param {object} verdict
   */
  #judge(verb, verdict) {
    return this.client.json(`${this.path}/${verb}`, {method: 'POST', body: JSON.stringify(verdict)});
  }
}

const cursorOf = (/** @type {Notification | string} */ of) => typeof of === 'string' ? of : of.cursor;

/** A subscription that outlasts its connections. */
export class NamedSubscription extends Mailbox {
  /**
   * Makes or replaces it, and resolves once it is in force and safe.
   * @param {string} document in XML
   * @param {{expires?: Duration}} [options] deletes it once nobody has read it for so long
   * @returns {Promise<Description>}
   */
  put(document, options) {
    return this.client.json(this.path, {method: 'PUT', body: document, query: options});
  }

  /** @returns {Promise<Description>} */
  describe() {
    return this.client.json(this.path);
  }
}

/** The mailbox of a named subscriber, or of dead letters. */
export class Queue extends Mailbox {
  /**
   * Makes it if need be. Limits that are given replace its own.
   * @param {{maxCount?: number, maxBytes?: number | string, maxAge?: Duration, maxDeliveries?: number, deadLetter?: string}} [limits]
   */
  async declare(limits) {
    await this.client.json(this.path, {method: 'PUT', query: limits});
  }

  /** @param {string} topic every later event of which is to be put in the queue */
  async addTopic(topic) {
    await this.client.json(`${this.path}/topics/${segment(topic)}`, {method: 'PUT'});
  }

  /** @param {string} topic */
  async removeTopic(topic) {
    await this.client.json(`${this.path}/topics/${segment(topic)}`, {method: 'DELETE'});
  }
}

export {segment};
