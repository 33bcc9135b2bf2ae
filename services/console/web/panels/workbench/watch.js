// The streams behind the workbench.

import {asRefusal, lines, Refusal, requestJSON} from '../../lib/api.js';
/** @import {TreeNode} from './tree.js' */

/**
 * @typedef {object} Listener
 * @property {AbortSignal} signal closes the stream, without a call of onEnd
 * @property {(json: string) => void} onLine
 * @property {(reason: Refusal) => void} onEnd
 */

/**
 * @param {string} path
 * @param {RequestInit} options
 * @param {Listener} listener
 * @returns {Promise<string>} the subscription's id, once the service says that it is ready
 */
async function open(path, options, {signal, onLine, onEnd}) {
  const stream = lines(path, {...options, signal});
  const next = async () => {
    const {value} = await stream.next();
    signal.throwIfAborted();
    if (value === undefined) throw new Refusal({code: 'closed', message: 'The service has ended the stream.'});
    return value;
  };
  const {ready} = JSON.parse(await next());
  const relay = async () => {
    for (;;) onLine(await next());
  };
  relay().catch(error => signal.aborted || onEnd(asRefusal(error)));
  return ready;
}

/**
 * @param {string} text
 * @param {Listener} listener gets the notifications
 * @returns {Promise<string>} the subscription's id
 */
export function subscribe(text, listener) {
  return open('../v1/subscribe', {method: 'POST', body: text}, listener);
}

/**
 * @param {string} id
 * @param {Listener} listener gets the steps
 * @returns {Promise<unknown>}
 */
export function trace(id, listener) {
  return open(`../v1/subscriptions/${encodeURIComponent(id)}/trace`, {}, listener);
}

/**
 * @param {string} id
 * @param {AbortSignal} signal
 * @returns {Promise<{text: string, step: {time: string, tree: TreeNode}}>} the subscription as it stands
 */
export function snapshot(id, signal) {
  return requestJSON(`api/tree?${new URLSearchParams({id})}`, {signal});
}
