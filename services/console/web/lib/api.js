// Talks to the service. Paths are relative to /console/, so the console also works below a proxy's prefix.

import {Client, EspalierError as Refusal} from './client.js';
/** @import {Problem} from './types.js' */

export {Refusal};

/**
 * @param {unknown} error
 * @returns {Refusal}
 */
export function asRefusal(error) {
  return error instanceof Refusal ? error : new Refusal({code: 'internal', message: String(error)});
}

/**
 * @param {string} path
 * @returns {URL} without the name and password that the page's address may have, which fetch would refuse
 */
export function urlOf(path) {
  return new URL(path, location.origin + location.pathname);
}

// The listener's keep-alives may be of any length, and the page says for itself when the service is gone.
const client = new Client(urlOf('.'), {silence: 0});

export const request = client.request.bind(client);
export const requestJSON = client.json.bind(client);
export const lines = client.lines.bind(client);

/**
 * @param {'subscription' | 'configuration'} language
 * @param {string} text
 * @param {AbortSignal} signal
 * @returns {Promise<Problem[]>}
 */
export async function check(language, text, signal) {
  const {error} = await requestJSON(`api/check/${language}`, {method: 'POST', body: text, signal});
  return error ? new Refusal(error).problems : [];
}
