// Notifications, and the streams of them that outlast a connection.

import {EspalierError, unreachable} from './errors.js';
import {parse} from './json.js';
/** @import {Call, Client} from './client.js' */

/** @typedef {Record<string, any>} Event attributes, and the envelope under keys such as "@id" and "@topic" */

/**
 * @typedef {object} Notification the events of one match, or a gap notice
 * @property {string} subscription
 * @property {Event[]} events empty in a gap notice
 * @property {string} [cursor]
 * @property {number} [gap] how many notifications were lost here; -1 if nobody knows
 * @property {string} [reason] why they were lost, or why this is a dead letter
 * @property {number} [deliveries] how often it has been leased
 * @property {boolean} [unobserved] a timer fired it over time that nobody watched
 */

/** @type {(line: string) => Notification} */
const notificationOf = line => ({events: [], ...parse(line)});

/**
 * Notifications for `for await`. It reads and reconnects only as fast as they are taken, and leaving the loop closes it.
 * @typedef {AsyncIterableIterator<Notification> & {id: string, close: () => void}} Stream
 */

/** @type {(time: number, signal: AbortSignal) => Promise<void>} */
const rest = (time, signal) => new Promise(resolve => {
  const timer = setTimeout(wake, signal.aborted ? 0 : time);
  signal.addEventListener('abort', wake);
  function wake() {
    clearTimeout(timer);
    signal.removeEventListener('abort', wake);
    resolve();
  }
});

// A mailbox may still count the lost connection as its consumer, which is a conflict.
const passingFaults = ['unreachable', 'closed', 'unavailable', 'timeout', 'rate-limited', 'conflict'];

/**
 * @param {Client} client
 * @param {string} path
 * @param {AbortSignal | undefined} outer closes the stream, or before that ends the opening with its reason
 * @param {(again: boolean, cursor?: string) => Call} callFor is given the last cursor that was yielded
 * @returns {Promise<Stream>}
 */
async function follow(client, path, outer, callFor) {
  const life = new AbortController();
  const {signal} = life;
  const close = () => life.abort(outer?.reason);
  outer?.throwIfAborted();
  outer?.addEventListener('abort', close, {signal});
  /** @type {(error: unknown) => never} */
  const giveUp = error => {
    close();
    throw error;
  };

  /** @type {string | undefined} */
  let cursor;
  const connect = async (/** @type {boolean} */ again) => {
    const lines = client.lines(path, {...callFor(again, cursor), signal});
    const first = await lines.next();
    if (first.done) throw unreachable(new Error('the stream ended before it was ready'));
    return {lines, id: JSON.parse(first.value).ready};
  };

  /** @param {AsyncIterable<string> | undefined} lines */
  async function* relay(lines) {
    const [firstPause, longestPause] = [50, 2000];
    for (let pause = firstPause; !signal.aborted; lines = undefined, pause = Math.min(2 * pause, longestPause)) {
      let asked = 0;
      try {
        if (!lines) ({lines, id: stream.id} = await connect(true));
        for await (const line of lines) {
          const notification = notificationOf(line);
          cursor = notification.cursor ?? cursor;
          if (!notification.gap) pause = firstPause;
          yield notification;
        }
      } catch (error) {
        if (signal.aborted) return;
        const fault = error instanceof EspalierError && passingFaults.includes(error.code) ? error : giveUp(error);
        asked = fault.retryAfter ?? 0;
      }
      await rest(Math.max(asked, pause * (1 - Math.random() / 4)), signal);
    }
  }

  const {lines, id} = await connect(false).catch(giveUp);
  const notifications = relay(lines);
  /** @type {Stream} */
  const stream = {
    id,
    close,
    next: () => notifications.next(),
    return() {
      close();
      return notifications.return();
    },
    [Symbol.asyncIterator]: () => stream,
  };
  return stream;
}

export {follow, notificationOf};
