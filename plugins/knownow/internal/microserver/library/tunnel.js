// The stream of a journal's events, which resumes from its last checkpoint whenever it breaks.

/**
 * @typedef {object} TunnelListener
 * @property {(event: KnEvent) => void} onEvent
 * @property {(status: KnEvent) => void} onStatus the router's answer to each opening
 * @property {() => void} [onStop]
 * @property {() => void} [onResume] it is open again
 * @property {(status: KnEvent) => void} [onRefusal] it has given up
 */

class Tunnel {
  /** It has been answered, and has a checkpoint if it can get one. This stays so while it reconnects. */
  isOpen = false;
  #wanted = false;
  #running = false;
  #hasOpened = false;
  #connection = new AbortController();
  /** @type {Set<(status: KnEvent) => void>} */
  #waiters = new Set();
  #request;
  #listener;

  /**
   * @param {KnRequest & {kn_from: string}} request
   * @param {TunnelListener} listener
   */
  constructor(request, listener) {
    this.#request = request;
    this.#listener = listener;
    this.checkpoint = String(request.do_since_checkpoint ?? '');
  }

  /** @returns {Promise<KnEvent>} a status, once routes may lead into the journal or it is clear that they cannot */
  open() {
    this.#wanted = true;
    if (!this.#running) void this.#run();
    if (this.isOpen) return Promise.resolve(localStatus('200 OK', 'the tunnel is open'));
    return new Promise(resolve => {
      this.#waiters.add(resolve);
      setTimeout(() => {
        this.#waiters.delete(resolve);
        resolve(localStatus('503 Service Unavailable', `${routerURL} has not opened a tunnel`));
      }, patience);
    });
  }

  restart() {
    this.#connection.abort();
  }

  close() {
    this.#wanted = false;
    this.#settle(localStatus('499 Closed', 'the page has closed its tunnel'));
    this.restart();
  }

  /** @param {KnEvent} status */
  #settle(status) {
    this.isOpen = this.#wanted && succeeded(status);
    for (const resolve of this.#waiters) resolve(status);
    this.#waiters.clear();
  }

  async #run() {
    this.#running = true;
    for (let failures = 0; this.#wanted; failures++) {
      const began = performance.now();
      const refusal = await this.#stream();
      if (refusal) {
        this.#wanted = false;
        this.#settle(refusal);
        this.#listener.onRefusal?.(refusal);
        break;
      }
      if (performance.now() - began > 5000) failures = 0;
      await backOff(failures);
    }
    this.#running = false;
  }

  #form() {
    // Whatever was written to a broken connection counts as sent, so without a checkpoint all must be asked for.
    const resumption = this.checkpoint ? {do_since_checkpoint: this.checkpoint, do_max_age: null, do_max_n: null}
      : this.#hasOpened ? {do_max_age: 'infinity', do_max_n: null} : {};
    return kn_encodeRequest({...this.#request, ...resumption, do_method: 'add_journal', kn_response_format: null, kn_status_to: null});
  }

  /** @returns {Promise<KnEvent | undefined>} a refusal that trying again would not change */
  async #stream() {
    const connection = this.#connection = new AbortController();
    let watchdog = 0;
    const expectBytes = () => {
      clearTimeout(watchdog);
      watchdog = setTimeout(() => connection.abort(), Math.min(2500 * globals.kn_keepAlive, 2 ** 31 - 1));
    };
    let answered = false;
    try {
      expectBytes();
      for await (const event of exchange(this.#form(), {signal: connection.signal}, expectBytes)) {
        if (connection.signal.aborted) break;
        if (answered) {
          this.#receive(event);
          continue;
        }
        this.#listener.onStatus(event);
        if (!succeeded(event)) return /^(408|429|5)/.test(event.status) ? undefined : event;
        answered = true;
        this.#begin(event);
      }
    } catch (error) {
      if (error instanceof RangeError) return localStatus('502 Bad Gateway', error.message);
      trace('receipts', error);
    } finally {
      clearTimeout(watchdog);
      connection.abort();
      if (answered) this.#listener.onStop?.();
    }
    return undefined;
  }

  /** @param {KnEvent} status */
  #begin(status) {
    if (this.#hasOpened) this.#listener.onResume?.();
    this.#hasOpened = true;
    if (this.checkpoint) {
      this.#settle(status);
      return;
    }
    // Only a tunnel that resumes from a checkpoint is told of a loss, so it posts itself an event to get one.
    void post(kn_encodeRequest({do_method: 'notify', kn_to: this.#request.kn_from, kn_route_location: Tunnel.#marker}))
      .then(([posted]) => { if (!succeeded(posted)) this.#settle(status); });
  }

  static #marker = 'kn_first_checkpoint';

  /** @param {KnEvent} event */
  #receive(event) {
    trace('receipts', event);
    this.checkpoint = event.kn_route_checkpoint ?? this.checkpoint;
    if (!this.isOpen) this.#settle(localStatus('200 OK', 'the tunnel is open'));
    if (event.kn_gap && event.kn_route_location?.endsWith('/kn_journal/kn_gap')) reportGap(event);
    else if (event.kn_route_location !== Tunnel.#marker) this.#listener.onEvent(event);
  }
}
