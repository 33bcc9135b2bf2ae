// The same checks run in Node and in Chromium. The service requires credentials; control() reaches the Go test.

function same(got, want) {
  const show = value => JSON.stringify(value, (_, v) => typeof v === 'bigint' ? `${v}n` : v);
  if (show(got) !== show(want)) throw new Error(`got ${show(got)}, want ${show(want)}`);
}

async function refusal(act) {
  try {
    await act();
  } catch (error) {
    return error;
  }
  throw new Error(`no refusal of ${act}`);
}

const next = async stream => (await stream.next()).value;
const numbers = notifications => notifications.map(n => n.gap ? `gap ${n.gap}` : n.events[0].n);
const pull = topic => `<subscribe><topic>${topic}</topic><notification><pull/></notification></subscribe>`;

const checks = {
  integersAreExact({parse, stringify}) {
    const text = '{"a":[9007199254740991,9007199254740992,-9223372036854775808],"b":"9007199254740993 \\" 9007199254740993","c":0.12345678901234566,"__proto__":9007199254740993}';
    same(parse(text).a, [9007199254740991, 9007199254740992n, -9223372036854775808n]);
    same(stringify(parse(text)), text);
    same(parse(`["${'\\"'.repeat(1e6)}",9007199254740993]`)[1], 9007199254740993n);
    let seed = 8n;
    for (let i = 0; i < 2000; i++) {
      seed = BigInt.asIntN(64, seed * 6364136223846793005n + 1442695040888963407n);
      const n = seed >> BigInt(i % 24);
      const value = {[n]: [`\\"${n}`, Number.isSafeInteger(Number(n)) ? Number(n) : n, Number(n), Number(n) / 3]};
      same(parse(stringify(value)), value);
    }
  },

  async publishAndSubscribe({client}) {
    const stream = await client.subscribe({topic: ['/a b&c', '/other'], where: 'n>9007199254740992'});
    const event = {'@id': 'e', '@topic': '/a b&c', '@time': '2026-01-05T09:30:00Z', n: 2n ** 63n - 1n, float: 2 ** 60, text: '😀\n'.repeat(50_000)};
    same(await client.publish([{...event, '@id': 'small', n: 2n ** 53n}, {...event, '@time': new Date(event['@time']), absent: undefined}]), {accepted: 2});
    for await (const notification of stream) {
      same([notification.subscription, notification.events], [stream.id, [event]]);
      break;
    }
    same((await stream.next()).done, true);
  },

  async otherFormats({client}) {
    const stream = await client.subscribe('<topic>ce</topic>', {format: 'cloudevents'});
    const event = {id: '1', specversion: '1.0', source: '/s', type: 'ce', data: {n: 2n ** 62n}};
    await client.publish(event, {contentType: 'application/cloudevents+json'});
    same((await next(stream)).events, [event]);
    stream.close();
    same(await client.publish('n\n1\n2\n', {contentType: 'text/csv'}), {accepted: 2});
  },

  async errors({client, Client, EspalierError, url, control}) {
    const error = await refusal(() => client.subscribe('<filter>\n  <QE/>\n  <TG/></filter>'));
    same([error instanceof EspalierError, error.code, error.line, error.column, error.status, error.problems.length], [true, 'unknown-tag', 2, 3, 400, 2]);
    for (const [value, message] of [[2n ** 63n, '64 bits'], [NaN, 'NaN'], [new Map(), 'Map']]) {
      const {message: got} = await refusal(() => client.publish({a: [value]}));
      same([got.startsWith('events.a[0]'), got.includes(message)], [true, true]);
    }
    for (const act of [() => client.queue('..'), () => client.subscribe({topic: undefined}), () => client.request('//127.0.0.1:1/'), () => new Client('localhost:1')]) {
      same((await refusal(act)).code, 'bad-value');
    }
    same((await refusal(() => client.subscribe({topics: 'a'}))).code, 'unknown-parameter');
    same((await refusal(() => client.subscription('none').read())).code, 'not-found');
    await control('refuse');
    same((await refusal(() => new Client(url).publish({}))).code, 'unavailable');
    await control('admit');
  },

  async credentials({Client, url, token}) {
    const who = async options => (await new Client(url, options).send('<authenticate/>')).match(/user="(.*?)"/)[1];
    same([await who({token: async () => `${token}\n`}), await who({user: 'root', password: 'sésame'})], ['root', 'root']);
    const error = await refusal(() => who({token: 'wrong'}));
    same([error.code, error.status], ['unauthenticated', 401]);
  },

  async namedSubscriptions({client}) {
    const named = client.subscription('é 100%?#');
    same((await named.put(pull('named'), {expires: '1h'})).name, 'é 100%?#');
    const waiting = named.fetch({wait: '1m', max: 1});
    await client.publish([1, 2, 3].map(n => ({'@topic': 'named', n})));
    const [first] = await waiting;
    same(numbers(await named.fetch({after: first.cursor})), [2, 3]);
    await named.ack(first);
    same((await named.describe()).waiting, 2);
    await named.delete();
    same((await refusal(() => named.describe())).status, 404);
  },

  async workers({client}) {
    const queue = client.queue('work');
    await queue.declare({maxDeliveries: 2, deadLetter: 'failed'});
    await queue.addTopic('/jobs/*');
    await client.publish([1, 2].map(n => ({'@topic': '/jobs/a', n})));
    const [[one], [two]] = [await queue.lease('1h'), await queue.lease(3_600_000)];
    same([numbers([one, two]), await queue.lease('1h')], [[1, 2], []]);
    await queue.settle([two]);
    await queue.nack([one]);
    const again = await queue.lease('1h', {max: 5});
    same([numbers(again), again[0].deliveries], [[1], 2]);
    await queue.nack(again, {reason: 'no good'});
    same((await client.queue('failed').fetch())[0].reason.includes('no good'), true);
    await queue.removeTopic('/jobs/*');
    await client.publish({'@topic': '/jobs/a'});
    same(await queue.fetch(), []);
  },

  async reconnection({client, control}) {
    const named = client.subscription('lasting');
    await named.put(pull('again'));
    const [live, kept] = [await client.subscribe({topic: 'again'}), await named.read()];
    let n = 0;
    for (const mishap of ['cut', 'restart']) {
      await client.publish({'@topic': 'again', n: ++n});
      same(numbers([await next(live), await next(kept)]), [n, n]);
      await control(mishap);
      await client.publish({'@topic': 'again', n: ++n});
      same(numbers([await next(live), await next(kept)]), ['gap -1', n]);
    }
    live.close();
    const ended = refusal(() => kept.next());
    await named.delete();
    same((await ended).code, 'not-found');
  },

  async aSilentConnectionCountsAsLost({Client, url, token}) {
    const impatient = new Client(url, {token, silence: 150});
    let stream;
    for (let tries = 0; !stream && tries < 400; tries++) stream = await impatient.subscribe({topic: 'quiet'}).catch(() => {});
    same(numbers([await next(stream)]), ['gap -1']);
    stream.close();
  },

  async abortingEndsWhatWaits({client}) {
    const controller = new AbortController();
    const {signal} = controller;
    await client.queue('empty').declare();
    const waiting = [(await client.subscribe({topic: 'never'}, {signal})).next(), refusal(() => client.queue('empty').fetch({wait: '1h', signal}))];
    controller.abort('enough');
    same(await Promise.all(waiting), [{done: true}, 'enough']);
  },
};

export async function run(module, url, token) {
  const client = new module.Client(url, {token});
  const control = async what => (await fetch(`${new URL(url).origin}/control/${what}`)).text();
  for (const [name, check] of Object.entries(checks)) {
    try {
      await check({...module, client, url, token, control});
    } catch (error) {
      return `${name}: ${error.stack.slice(0, 2000)}`;
    }
  }
  return `passed ${Object.keys(checks).length}`;
}
