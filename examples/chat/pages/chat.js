// A chat room on one topic: /chat, or the one in the address, as in /?/chat/garden.

/** @typedef {Record<string, string>} KnEvent */

const page = /** @type {any} */ (window);
const {kn, kn_argv} = page;
const topic = String(kn_argv.kn_topic || '/chat');
const mostShown = 200;

const messages = /** @type {HTMLElement} */ (document.getElementById('messages'));
const state = /** @type {HTMLElement} */ (document.getElementById('state'));
const form = document.forms[0];
const draft = /** @type {HTMLInputElement} */ (form.elements.namedItem('kn_payload'));

/**
 * @param {string} tag
 * @param {(string | Node)[]} children strings become text nodes, so what others write is never markup
 */
function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

/** @param {HTMLElement} line */
function show(line) {
  const following = messages.scrollHeight - messages.scrollTop - messages.clientHeight < 8;
  messages.append(line);
  if (messages.childElementCount > mostShown) messages.firstElementChild?.remove();
  if (following) messages.scrollTop = messages.scrollHeight;
}

/** @param {string} text */
function notice(text) {
  show(Object.assign(element('p', text), {className: 'notice'}));
}

/** @param {KnEvent} event */
function onMessage(event) {
  const time = new Date(Number(event.kn_time_t) * 1000).toLocaleTimeString([], {timeStyle: 'short'});
  show(element('p', element('time', time), element('b', event.displayname ?? 'Somebody'), element('span', event.kn_payload)));
}

page.kn_onTunnelStatus = (/** @type {KnEvent} */ {status}) => { state.textContent = status.startsWith('200') ? `In ${topic}` : status; };
page.kn_onTunnelStop = () => { state.textContent = 'Reconnecting…'; };
page.kn_onGap = () => notice('Some messages may be missing here.');

kn.subscribe(topic, onMessage, {do_max_n: 50}, {onError: (/** @type {KnEvent} */ e) => notice(`Cannot listen: ${e.kn_payload}`)});

form.addEventListener('submit', event => {
  event.preventDefault();
  const text = draft.value;
  kn.publishForm(topic, form, {onError: (/** @type {KnEvent} */ e) => notice(`“${text}” was not sent: ${e.kn_payload}`)});
  draft.value = '';
});
