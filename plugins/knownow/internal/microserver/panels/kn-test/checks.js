// What KN Test checks. Each check has a topic of its own.

/** @import {Scratch} from './scratch.js' */

/**
 * @param {unknown} got
 * @param {unknown} wanted
 */
function expect(got, wanted) {
  if (got !== wanted) throw new Error(`got ${JSON.stringify(got)}, not ${JSON.stringify(wanted)}`);
}

/** @type {Record<string, (s: Scratch, topic: string) => Promise<void>>} */
export const checks = {
  async 'An event comes back'(s, topic) {
    const events = await s.subscribe(topic);
    await s.publish(topic, {kn_payload: 'hello'});
    expect((await events.next()).kn_payload, 'hello');
  },

  async 'Any text arrives unchanged'(s, topic) {
    const text = ' <b>a=1&b;c+%41\r\n\n\0é€😀 ';
    const events = await s.subscribe(topic);
    await s.publish(topic, {kn_payload: text, note: text});
    const event = await events.next();
    expect(event.kn_payload, text);
    expect(event.note, text);
  },

  async 'A burst keeps its order'(s, topic) {
    const events = await s.subscribe(topic);
    const payloads = Array.from({length: 100}, (_, i) => String(i));
    await Promise.all(payloads.map(kn_payload => s.publish(topic, {kn_payload})));
    for (const payload of payloads) expect((await events.next()).kn_payload, payload);
  },

  async 'Earlier events are replayed'(s, topic) {
    for (const kn_payload of ['old', 'new']) await s.publish(topic, {kn_payload});
    expect((await (await s.subscribe(topic, {do_max_n: '1'})).next()).kn_payload, 'new');
  },

  async 'A duplicate is dropped, and an update is not'(s, topic) {
    const events = await s.subscribe(topic);
    for (const kn_payload of ['first', 'first', 'second']) await s.publish(topic, {kn_id: 'one', kn_payload});
    for (const payload of ['first', 'second']) expect((await events.next()).kn_payload, payload);
  },

  async 'A deletion is announced'(s, topic) {
    await s.publish(topic, {kn_id: 'one'});
    const events = await s.subscribe(topic, {kn_deletions: 'true'});
    await s.request(handler => s.kn.DELETE_NOTIFY({kn_to: topic, kn_id: 'one'}, handler));
    expect((await events.next()).kn_deleted, 'true');
  },

  async 'A route leads to another topic'(s, topic) {
    const events = await s.subscribe(`${topic}/beyond`);
    await s.request(handler => s.kn.subscribe(topic, `${topic}/beyond`, null, handler));
    await s.publish(topic, {kn_payload: 'routed'});
    expect((await events.next()).kn_payload, 'routed');
  },

  async 'Unsubscribing ends the route'(s, topic) {
    const {uri} = await s.subscribe(topic, {kn_id: 'brief'});
    await s.request(handler => s.kn.unsubscribe(uri, handler));
    await s.request(handler => s.kn.DELETE_ROUTE({kn_from: topic, kn_id: 'brief'}, handler), '404');
  },

  async 'A broken tunnel resumes'(s, topic) {
    const events = await s.subscribe(topic);
    /** @type {any} */ (window).kn__restartTunnel();
    await s.publish(topic, {kn_payload: 'meanwhile'});
    expect((await events.next()).kn_payload, 'meanwhile');
  },

  async 'A bad request is refused'(s, topic) {
    await s.request(handler => s.kn.publish(topic, {kn_expires: 'whenever'}, handler), '400');
  },
};
