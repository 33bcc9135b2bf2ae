// Talks to the service. Paths are relative to /console/, so the console also works below a proxy's prefix.

/** @import {Problem} from './types.js' */

/** The service's refusal, or the failure to reach it. */
export class Refusal extends Error {
  /** @param {Problem & {problems?: Problem[]}} error as the service writes it */
  constructor(error) {
    const problems = error.problems ?? [error];
    super(problems.map(problem => problem.message).join('\n'));
    this.code = error.code;
    this.problems = problems;
  }
}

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

/** @returns {Refusal} */
function unreachable() {
  return new Refusal({code: 'unreachable', message: 'The service does not answer.'});
}

/**
 * @param {string} path
 * @param {RequestInit} [options]
 * @returns {Promise<Response>} one that succeeded
 */
export async function request(path, options) {
  const response = await fetch(urlOf(path), options).catch(() => Promise.reject(unreachable()));
  if (response.ok) return response;
  const reply = await response.json().catch(() => null);
  throw new Refusal(reply?.error ?? {code: 'unavailable', message: `The service answers with status ${response.status}.`});
}

/**
 * @param {string} path
 * @param {RequestInit} [options]
 * @returns {Promise<any>}
 */
export async function requestJSON(path, options) {
  return (await request(path, options)).json();
}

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

/**
 * Yields the lines of a stream but for its keep-alives, and throws when the connection ends.
 * @param {string} path
 * @param {RequestInit} options
 * @returns {AsyncGenerator<string, never>}
 */
export async function* lines(path, options) {
  const body = /** @type {ReadableStream} */ ((await request(path, options)).body);
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  for (let unfinished = ''; ;) {
    const {value} = await reader.read().catch(() => ({value: undefined}));
    if (value === undefined) throw unreachable();
    const pieces = value.split('\n');
    pieces[0] = unfinished + pieces[0];
    unfinished = pieces.pop() ?? '';
    yield* pieces.filter(Boolean);
  }
}
