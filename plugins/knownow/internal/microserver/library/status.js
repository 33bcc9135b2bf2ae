// Status events, their handlers, and what the page hears of errors and losses.

/**
 * @typedef {object} StatusHandler
 * @property {(event: KnEvent) => void} [onStatus] if it is there, the others are not called
 * @property {(event: KnEvent) => void} [onSuccess]
 * @property {(event: KnEvent) => void} [onError]
 */

/** @type {{message: string, url: string, line: number, date: Date} | null} */
let lastError = null;

addEventListener('error', ({message, filename, lineno}) => { lastError = {message, url: filename, line: lineno, date: new Date()}; });

/**
 * Makes a status event for what the router could not answer itself.
 * @type {(status: string, reason: string) => KnEvent}
 */
const localStatus = (status, reason) => ({status, kn_payload: reason});

/** @param {KnEvent} event */
const succeeded = event => /^[123]/.test(event.status);

/** @param {() => void} callback the page's own code, whose exception must not stop the events behind it */
function shielded(callback) {
  try {
    callback();
  } catch (error) {
    reportError(error);
  }
}

/** @type {(event: KnEvent, handler?: StatusHandler | null) => void} */
const kn_doStatus = (event, handler) => shielded(() => handler?.onStatus ? handler.onStatus(event) : globals.kn_defaultOnStatus(event, handler ?? {}));

/**
 * @this {StatusHandler | undefined}
 * @param {KnEvent} event
 * @param {StatusHandler | undefined} handler
 */
function kn_defaultOnStatus(event, handler = this) {
  const method = succeeded(event) ? handler?.onSuccess ?? globals.kn_defaultOnSuccess : handler?.onError ?? globals.kn_defaultOnError;
  method.call(handler, event);
}

/** @param {KnEvent} event */
function kn_defaultOnError(event) {
  lastError = {message: `${event.status}: ${event.kn_payload}`, url: routerURL, line: 0, date: new Date()};
  console.error('kn: %s', lastError.message);
}

/** @param {KnEvent} notice has kn_gap: how many events were lost, or -1 if nobody knows */
function reportGap(notice) {
  const event = {...notice, status: '410 Gone'};
  shielded(() => (globals.kn_onGap ?? globals.kn_defaultOnError)(event));
}

for (const [name, handler] of Object.entries({kn_doStatus, kn_defaultOnStatus, kn_defaultOnError, kn_defaultOnSuccess() {}})) {
  globals[name] ??= handler;
}
