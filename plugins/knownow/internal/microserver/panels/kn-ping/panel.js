// KN Ping: round trips one at a time for latency, and then all at once for throughput.

import {oneAtATime} from '../../lib/actions.js';
import {card, h} from '../../lib/dom.js';
import {Scratch} from '../kn-test/scratch.js';
/** @import {Page} from '../../lib/types.js' */

/**
 * @param {Scratch} scratch
 * @param {number} count
 * @param {number} size of each payload
 * @returns {Promise<Record<string, string>>} the figures, by their labels
 */
async function measure(scratch, count, size) {
  const events = await scratch.subscribe(scratch.topic);
  const kn_payload = 'x'.repeat(size);
  // They expire at once, so that they push no retained event out.
  const roundTrip = () => scratch.publish(scratch.topic, {kn_payload, kn_expires: 'now'});
  const times = [];
  while (times.length < count) {
    const began = performance.now();
    const [arrived] = await Promise.all([events.next().then(() => performance.now()), roundTrip()]);
    times.push(arrived - began);
  }
  const began = performance.now();
  await Promise.all(times.map(roundTrip));
  for (let i = 0; i < count; i++) await events.next();
  const rate = count / (performance.now() - began) * 1000;
  const sorted = times.toSorted((a, b) => a - b);
  const quantile = (/** @type {number} */ share) => `${sorted[Math.max(Math.ceil(share * count) - 1, 0)].toFixed(1)} ms`;
  return {
    'Round trips': String(count), 'Fastest': quantile(0), 'Median': quantile(0.5), '95th percentile': quantile(0.95), 'Slowest': quantile(1),
    'Events a second, in a burst': Math.round(rate).toLocaleString(),
  };
}

/**
 * @param {HTMLElement} root
 * @param {Page} page
 */
export function mount(root, page) {
  const count = h('input', {id: 'ping-count', type: 'number', min: 1, max: 1000, value: 100, required: true});
  const size = h('input', {id: 'ping-size', type: 'number', min: 0, max: 10_000, value: 100, required: true});
  const figures = h('dl', {class: 'figures', role: 'status'});
  const show = (/** @type {Record<string, string>} */ all) =>
    figures.replaceChildren(...Object.entries(all).map(([label, value]) => h('div', {}, h('dt', {}, label), h('dd', {}, value))));

  const run = oneAtATime(async () => {
    show({'Round trips': 'running…'});
    try {
      await Scratch.use(page.signal, async scratch => show(await measure(scratch, count.valueAsNumber, size.valueAsNumber)));
    } catch (error) {
      show({'Round trips': 'failed'});
      if (!page.signal.aborted) throw error;
    }
  });

  const field = (/** @type {string} */ label, /** @type {HTMLElement} */ input) => h('div', {class: 'field'}, h('label', {for: input.id}, label), input);
  const [settings, results] = [card('Ping'), card('Results')];
  settings.append(h('form', {onsubmit: run},
    h('div', {class: 'fields'}, field('Events', count), field('Bytes in each payload', size)), h('button', {class: 'primary'}, 'Run')));
  show({'Round trips': 'none yet'});
  results.append(figures);
  root.append(h('div', {class: 'sections'}, settings, results));
}
