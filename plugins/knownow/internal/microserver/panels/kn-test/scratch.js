// The library as the panels use it: with promises, on a topic that is deleted afterwards.

import {requestJSON, urlOf} from '../../lib/api.js';

/** @typedef {Record<string, string>} KnEvent */

const patience = 15_000;

/** @returns {Promise<any>} the kn object */
async function loadLibrary() {
  const globals = /** @type {any} */ (window);
  if (!globals.kn) {
    const {path} = /** @type {{path: string}} */ (await requestJSON('../v1/knownow'));
    globals.kn_server = urlOf(`..${path}`).href;
    globals.kn_queryString = '';
    globals.kn_onGap = () => {}; // the journal may go stale between two runs, and a loss within one fails it
    await import(`${globals.kn_server}?do_method=lib`); // the content policy forbids making a script element
  }
  return globals.kn;
}

export class Scratch {
  /**
   * @param {any} kn
   * @param {AbortSignal} signal
   */
  constructor(kn, signal) {
    this.kn = kn;
    this.signal = signal;
    this.topic = kn.tunnelURI.replace(/kn_journal$/, `scratch-${Date.now()}`);
  }

  /**
   * @param {AbortSignal} signal
   * @param {(scratch: Scratch) => Promise<void>} work
   */
  static async use(signal, work) {
    const scratch = new Scratch(await loadLibrary(), signal);
    try {
      await work(scratch);
    } finally {
      scratch.kn.DELETE_TOPIC({kn_to: scratch.topic}, {onStatus() {}}); // there is none if the first request failed
      for (const uri of scratch.#routes) scratch.kn.unsubscribe(uri);
      scratch.kn.disconnect();
    }
  }

  /** @type {string[]} */
  #routes = [];

  /**
   * @template T
   * @param {string} what is being waited for
   * @param {(resolve: (value: T) => void) => void} start
   * @returns {Promise<T>}
   */
  wait(what, start) {
    this.signal.throwIfAborted();
    return new Promise((resolve, reject) => {
      const timer = setTimeout(() => reject(new Error(`${what} did not come within ${patience / 1000} s`)), patience);
      start(value => {
        clearTimeout(timer);
        resolve(value);
      });
    });
  }

  /**
   * @param {(handler: {onStatus: (status: KnEvent) => void}) => void} send
   * @param {string} [code] that the status must have
   */
  async request(send, code = '200') {
    const status = /** @type {KnEvent} */ (await this.wait('a status', onStatus => send({onStatus})));
    if (!status.status.startsWith(code)) throw new Error(`the status is ${status.status}, not ${code}: ${status.kn_payload}`);
  }

  /**
   * @param {string} topic
   * @param {KnEvent} event
   */
  publish(topic, event) {
    return this.request(handler => this.kn.publish(topic, event, handler));
  }

  /**
   * @param {string} topic
   * @param {KnEvent} [options]
   * @returns {Promise<{uri: string, arrived: KnEvent[], next: () => Promise<KnEvent>}>}
   */
  async subscribe(topic, options) {
    /** @type {KnEvent[]} */
    const arrived = [];
    let wake = () => {};
    let uri = '';
    const onMessage = (/** @type {KnEvent} */ event) => {
      arrived.push(event);
      wake();
    };
    await this.request(handler => this.#routes.push(uri = this.kn.subscribe(topic, onMessage, options, handler)));
    const next = async () => {
      if (arrived.length === 0) await this.wait('an event', resolve => { wake = () => resolve(null); });
      return /** @type {KnEvent} */ (arrived.shift());
    };
    return {uri, arrived, next};
  }
}
