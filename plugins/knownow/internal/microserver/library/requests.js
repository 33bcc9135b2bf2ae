// The queue of requests. One is under way at a time, which keeps their order; those behind it go as a batch.

/**
 * @typedef {object} Queued
 * @property {string} form
 * @property {boolean} alone it cannot stand in a batch
 * @property {(status: KnEvent) => void} answer
 * @property {Tunnel} [tunnel] must be open before it is sent
 */

const mostQueued = {requests: 10_000, bytes: 16 << 20};
const mostInBatch = {requests: 64, bytes: 128 << 10};

/** @type {Queued[]} */
const waiting = [];
let waitingBytes = 0;
let sending = false;

/**
 * @param {KnRequest} request
 * @param {(status: KnEvent) => void} answer is never called before this returns
 * @param {Tunnel} [tunnel]
 * @returns {boolean} whether the queue had room
 */
function enqueue(request, answer, tunnel) {
  const form = kn_encodeRequest({...request, kn_response_format: null});
  if (waiting.length >= mostQueued.requests || waitingBytes + form.length > mostQueued.bytes) {
    queueMicrotask(() => answer(localStatus('429 Too Many Requests', 'not sent: at most 10,000 requests or 16 MiB may wait for the router')));
    return false;
  }
  waiting.push({form, answer, tunnel, alone: request.do_method === 'batch' || Boolean(request.kn_status_to) || kn__options('single')});
  waitingBytes += form.length;
  if (!sending) {
    sending = true;
    queueMicrotask(sendWaiting);
  }
  return true;
}

async function sendWaiting() {
  while (waiting.length > 0) {
    const first = waiting[0];
    const opening = await first.tunnel?.open();
    if (first !== waiting[0]) continue; // the page was hidden meanwhile
    if (opening && !succeeded(opening)) takeWaiting(1)[0].answer(opening);
    else await sendBatch(takeWaiting(batchLength()));
  }
  sending = false;
}

function batchLength() {
  let bytes = waiting[0].form.length;
  let length = 1;
  for (const next of waiting[0].alone ? [] : waiting.slice(1, mostInBatch.requests)) {
    bytes += next.form.length;
    if (next.alone || next.tunnel?.isOpen === false || bytes > mostInBatch.bytes) break;
    length++;
  }
  return length;
}

/** @param {number} count */
function takeWaiting(count) {
  const taken = waiting.splice(0, count);
  for (const {form} of taken) waitingBytes -= form.length;
  return taken;
}

/** @param {Queued[]} batch */
async function sendBatch(batch) {
  if (batch.length === 1) {
    for (const status of await post(batch[0].form)) batch[0].answer(status);
    return;
  }
  const [whole, ...each] = await post(kn_encodeRequest({do_method: 'batch', kn_batch: batch.map(({form}) => form)}));
  if (whole.status.startsWith('413')) { // the router's limits are lower than ours, and it ran none of them
    for (const one of batch) await sendBatch([one]);
    return;
  }
  const unanswered = succeeded(whole) ? localStatus('502 Bad Gateway', 'the reply to a batch ended before the status of this request') : whole;
  batch.forEach(({answer}, i) => answer(each[i] ?? unanswered));
}

// A page that is leaving cannot wait for its turn.
addEventListener('pagehide', () => {
  while (waiting.length > 0) void sendBatch(takeWaiting(batchLength()));
});
