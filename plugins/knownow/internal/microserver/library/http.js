// One HTTP request to the router, and the events of its reply in the simple format.

/** How long a request goes on trying a router that does not answer, in milliseconds. */
const patience = 60_000;

const mostFrameBytes = 64 << 20;

/** Cuts a stream of bytes into events. */
class FrameReader {
  #count = '';
  /** @type {Uint8Array | null} */
  #frame = null;
  #filled = 0;

  /**
   * @param {Uint8Array} bytes the next of the stream
   * @returns {Generator<KnEvent>}
   */
  * read(bytes) {
    for (let at = 0; at < bytes.length;) {
      if (!this.#frame) {
        this.#readCount(String.fromCharCode(bytes[at++]));
        continue;
      }
      const part = bytes.subarray(at, at + this.#frame.length - this.#filled);
      this.#frame.set(part, this.#filled);
      at += part.length;
      this.#filled += part.length;
      if (this.#filled === this.#frame.length) {
        const text = utf8.decode(this.#frame);
        this.#frame = null;
        yield parseFrame(text);
      }
    }
  }

  /** @param {string} character */
  #readCount(character) {
    if (character >= '0' && character <= '9') {
      this.#count += character;
      if (Number(this.#count) > mostFrameBytes) throw new RangeError('an event is larger than the 64 MiB that the library reads');
    } else if (character === '\n' && this.#count) {
      [this.#frame, this.#filled, this.#count] = [new Uint8Array(Number(this.#count)), 0, ''];
    } else if (character !== ' ' && character !== '\n') {
      throw new RangeError(`the reply is not in the simple format: it has ${JSON.stringify(character)} in place of a length`);
    }
  }
}

/**
 * @param {string} text
 * @returns {KnEvent}
 */
function parseFrame(text) {
  const blank = text.startsWith('\n') ? 0 : text.indexOf('\n\n') + 1;
  const headers = text.slice(0, blank).split('\n').filter(Boolean).map(line => {
    const colon = line.indexOf(':');
    return [line.slice(0, colon), line.slice(colon + 2)].map(half => half.replace(/(=[\dA-F]{2})+/g, decodeHex));
  });
  return Object.fromEntries([...headers, ['kn_payload', text.slice(blank + 1)]]);
}

/**
 * Yields at least one event. It throws a RangeError for a reply that cannot be read, and anything else if
 * another try might do better.
 * @param {string} form
 * @param {RequestInit} options
 * @param {() => void} [onBytes]
 * @returns {AsyncGenerator<KnEvent>}
 */
async function* exchange(form, options, onBytes) {
  trace('posts', form);
  const response = await fetch(routerURL, {
    ...options, method: 'POST', credentials: 'include', cache: 'no-store',
    headers: {'Content-Type': 'application/x-www-form-urlencoded'}, body: `kn_response_format=simple&${form}`,
  });
  if (!response.ok || !response.body) {
    yield* await statusesOfShortReply(response);
    return;
  }
  const frames = new FrameReader();
  const stream = response.body.getReader();
  let count = 0;
  for (let chunk; !(chunk = await stream.read()).done;) {
    onBytes?.();
    for (const event of frames.read(chunk.value)) {
      count++;
      yield event;
    }
  }
  if (count === 0) throw new Error('the reply ended before its status');
}

/**
 * @param {Response} response a refusal, which may be the listener's or a proxy's and not the router's; or an empty one
 * @returns {Promise<KnEvent[]>}
 */
async function statusesOfShortReply(response) {
  const bytes = new Uint8Array(await response.arrayBuffer());
  const [line, text] = [`${response.status} ${response.statusText}`, utf8.decode(bytes)];
  const statuses = /^\d+\n/.test(text) ? [...new FrameReader().read(bytes)] : [];
  if (statuses.length > 0) return statuses;
  if ([502, 503, 504].includes(response.status)) throw new Error(`${line}: ${refusalIn(text)}`);
  return [localStatus(line, refusalIn(text))];
}

/** @param {string} body */
function refusalIn(body) {
  try {
    return String(JSON.parse(body).error.message);
  } catch {
    return body.slice(0, 500);
  }
}

/** @param {number} failures in a row; the pause is uneven so that pages do not all come back at once */
function backOff(failures) {
  return new Promise(resolve => setTimeout(resolve, Math.min(100 * 2 ** failures, 10_000) * (1 + Math.random()) / 2));
}

/**
 * Sends a form until the router answers or patience ends.
 * @param {string} form
 * @returns {Promise<KnEvent[]>} at least one status event
 */
async function post(form) {
  const deadline = performance.now() + patience;
  for (let failures = 0; ; failures++) {
    try {
      const events = [];
      // A small request outlives its page. Browsers allow 64 KiB for all such requests together.
      const keepalive = failures === 0 && form.length < 16 << 10;
      for await (const event of exchange(form, {keepalive, signal: AbortSignal.timeout(patience)})) events.push(event);
      return events;
    } catch (error) {
      if (error instanceof RangeError) return [localStatus('502 Bad Gateway', error.message)];
      if (performance.now() > deadline) {
        return [localStatus('503 Service Unavailable', `${routerURL} does not answer, and may or may not have had the request: ${error}`)];
      }
      await backOff(failures);
    }
  }
}
