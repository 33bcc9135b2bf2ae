// Turns payloads into objects, by their content-type.

/** @type {Map<string, Function>} */
const payloadReaders = new Map();

/**
 * @param {string} type a MIME type, in which either half may be *
 * @param {Function | null} reader a constructor or function of one string; null removes it
 */
function setFilter(type, reader) {
  if (reader) payloadReaders.set(type.toLowerCase(), reader);
  else payloadReaders.delete(type.toLowerCase());
}

/**
 * @param {KnEvent} event
 * @returns {unknown} the payload itself if no reader fits
 */
function filterEvent(event) {
  const declared = Object.entries(event).find(([name]) => name.toLowerCase() === 'content-type')?.[1];
  const type = (declared || 'text/plain').split(';')[0].trim().toLowerCase();
  const isXML = /[+/]xml$/.test(type);
  const reader = [type.replace(/\+xml$/, ''), `${type.split('/')[0]}/*`, '*/*']
    .flatMap(name => isXML ? [`${name}+xml`, name] : [name])
    .map(name => payloadReaders.get(name)).find(Boolean);
  if (!reader) return event.kn_payload;
  return reader.prototype ? Reflect.construct(reader, [event.kn_payload]) : reader(event.kn_payload);
}
