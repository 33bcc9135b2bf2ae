// A client for Espalier's /v1, for browsers and Node.

import {badValue, EspalierError, failed, unreachable} from './errors.js';
import {parse, stringify} from './json.js';
import {NamedSubscription, Queue, segment} from './mailbox.js';
import {follow} from './stream.js';
/** @import {Event, Stream} from './stream.js' */

export {EspalierError};

/** @typedef {{accepted: number, duplicates?: number, dropped?: number, warnings?: string[]}} Published */
/** @typedef {{signal?: AbortSignal}} Abortable */
/** @typedef {Abortable & {format?: string}} Reading the format is that of the events: "json", or one such as "cloudevents" */
/** @typedef {Record<string, string | number | string[] | undefined>} Query */
/** @typedef {RequestInit & {query?: Query}} Call */
/**
 * @typedef {object} Options
 * @property {string | (() => string | Promise<string>)} [token] a function is asked before each request
 * @property {string} [user]
 * @property {string} [password]
 * @property {number} [silence] after how many milliseconds without a keep-alive a stream counts as lost: 60,000 by default, and 0 for never
 */

/** One service. It holds no connection of its own, so there is nothing to close. */
export class Client {
  #root;
  #options;

  /**
   * @param {string | URL} [url] by default, that of the service from which this module was imported
   * @param {Options} [options]
   */
  constructor(url = new URL('..', import.meta.url), options = {}) {
    this.#root = new URL(url);
    if (!/^https?:$/.test(this.#root.protocol)) throw badValue('give the URL of the service, such as http://127.0.0.1:8000');
    if (this.#root.username || this.#root.password) throw badValue('give the user and password as options, not in the URL');
    this.#root.pathname = this.#root.pathname.replace(/\/?$/, '/');
    this.#options = options;
  }

  /**
   * Publishes all of the events or none. It does not try again: after "unreachable" they may have been published.
   * @param {Event | Event[] | string} events a string is sent as it is
   * @param {Abortable & {contentType?: string}} [options] CSV and CloudEvents need a content type
   * @returns {Promise<Published>}
   */
  async publish(events, {signal, contentType} = {}) {
    const body = typeof events === 'string' ? events : stringify(events, 'events');
    return this.json('v1/events', {method: 'POST', body, signal, headers: contentType ? {'Content-Type': contentType} : {}});
  }

  /**
   * Resolves once the subscription is in force. After a lost connection it subscribes again, and yields a gap of -1.
   * @param {string | {topic?: string | string[], where?: string | string[]}} [selection] XML, or topics and conditions
   * @param {Reading} [options]
   * @returns {Promise<Stream>}
   */
  async subscribe(selection = {}, {signal, format} = {}) {
    const isXML = typeof selection === 'string';
    // Leaving it out would widen the subscription.
    if (!isXML && (Object.values(selection).some(part => part === undefined || part === null) || selection.topic?.length === 0)) {
      throw badValue('the selection has an empty topic or an undefined part');
    }
    return follow(this, 'v1/subscribe', signal, again => ({
      ...isXML && {method: 'POST', body: selection},
      query: {...!isXML && selection, format, lastEventId: again ? 'lost' : undefined},
    }));
  }

  /** @param {string} name */
  subscription(name) {
    return new NamedSubscription(this, `v1/subscriptions/${segment(name)}`);
  }

  /** @param {string} name */
  queue(name) {
    return new Queue(this, `v1/queues/${segment(name)}`);
  }

  /**
   * Sends a protocol message, and returns the answer, both in XML.
   * @param {string} message
   * @param {Abortable} [options]
   * @returns {Promise<string>}
   */
  async send(message, {signal} = {}) {
    return textOf(await this.request('v1/messages', {method: 'POST', body: message, signal}), signal);
  }

  /**
   * Makes any request of the service, with the client's credentials.
   * @param {string} path relative to the service's URL
   * @param {Call} [call]
   * @returns {Promise<Response>} one that succeeded
   */
  async request(path, {query = {}, ...init} = {}) {
    const url = new URL(path, this.#root);
    if (url.origin !== this.#root.origin) throw badValue(`${url.origin} is not this client's service`);
    for (const [name, values] of Object.entries(query)) for (const value of [values ?? []].flat()) url.searchParams.append(name, String(value));
    const headers = new Headers(init.headers);
    const {token, user, password = ''} = this.#options;
    if (token) {
      const text = (typeof token === 'function' ? await token() : token).trim();
      if (!/^[!-~]+$/.test(text)) throw badValue('a token must be printable ASCII with no spaces');
      headers.set('Authorization', `Bearer ${text}`);
    } else if (user) {
      headers.set('Authorization', `Basic ${btoa(String.fromCharCode(...new TextEncoder().encode(`${user}:${password}`)))}`);
    }
    const response = await fetch(url, {...init, headers}).catch(failed(init.signal));
    if (response.ok) return response;
    const error = (await response.json().catch(() => null))?.error;
    const fromElsewhere = {code: response.status >= 500 ? 'unavailable' : 'http', message: `The service answers with status ${response.status}.`};
    throw new EspalierError(error?.code && error.message ? error : fromElsewhere, {response});
  }

  /**
   * Is `request`, for a reply in JSON.
   * @param {string} path
   * @param {Call} [call]
   * @returns {Promise<any>}
   */
  async json(path, call) {
    return parse(await textOf(await this.request(path, call), call?.signal));
  }

  /**
   * Is `request`, for a reply in JSON Lines or server-sent events. It yields each JSON text, and throws the error
   * with which the service ends a stream.
   * @param {string} path
   * @param {Call} [call]
   * @param {number} [silence] as in the client's options
   * @returns {AsyncGenerator<string, void, void>}
   */
  async* lines(path, {signal, ...call} = {}, silence = this.#options.silence ?? 60_000) {
    const connection = new AbortController();
    const abort = () => connection.abort(signal?.reason);
    /** @type {<T>(heard: Promise<T>) => Promise<T>} */
    const inTime = heard => {
      const timer = silence ? setTimeout(() => connection.abort(unreachable(new Error(`silent for ${silence} ms`))), silence) : undefined;
      return heard.finally(() => clearTimeout(timer));
    };
    signal?.throwIfAborted();
    signal?.addEventListener('abort', abort);
    try {
      const {body} = await inTime(this.request(path, {...call, signal: connection.signal}));
      const reader = body?.getReader();
      const decoder = new TextDecoder();
      for (let unfinished = ''; reader;) {
        const {value} = await inTime(reader.read().catch(failed(connection.signal)));
        if (!value && unfinished) throw unreachable(new Error('the reply was cut short'));
        if (!value) return;
        const pieces = decoder.decode(value, {stream: true}).split('\n');
        pieces[0] = unfinished + pieces[0];
        unfinished = pieces.pop() ?? '';
        for (const line of pieces.map(piece => piece.replace(/^data: /, '')).filter(piece => piece[0] === '{')) {
          signal?.throwIfAborted();
          if (line.startsWith('{"error":')) throw new EspalierError(JSON.parse(line).error);
          yield line;
        }
      }
    } finally {
      signal?.removeEventListener('abort', abort);
      connection.abort();
    }
  }
}

/** @type {(response: Response, signal?: AbortSignal | null) => Promise<string>} */
const textOf = (response, signal) => response.text().catch(failed(signal));
