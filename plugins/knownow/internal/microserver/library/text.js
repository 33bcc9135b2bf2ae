// Strings, characters and their encodings.

/** @typedef {Record<string, string>} KnEvent */
/** @typedef {Record<string, unknown>} KnRequest */

/** The window. Pages set some of the manual's names on it, and may replace the default handlers. */
const globals = /** @type {Record<string, any>} */ (/** @type {unknown} */ (self));

const KN = Object.freeze({
  hexDigits: '0123456789ABCDEFabcdef',
  ucsMaxChar: 0x7FFFFFFF, ucs2max: 0xFFFF, ucsNoChar: 0xFFFD,
  utf16firstHighHalf: 0xDC00, utf16firstLowHalf: 0xD800, utf16max: 0x10FFFF,
  utf16offset: 0x10000, utf16mask: 0x3FF, utf16shift: 10,
  utf8mask: 0x3F, utf8shift: 6,
});

const utf8 = new TextDecoder('utf-8', {ignoreBOM: true});

/** @param {string} encoded UTF-8, one character for each byte */
function kn_utf8decode(encoded) {
  return String(encoded).replace(/[\x80-\xFF]+/g, run => utf8.decode(Uint8Array.from(run, c => c.charCodeAt(0))));
}

/** @param {string} run bytes, each as a mark and two hexadecimal digits */
function decodeHex(run) {
  return utf8.decode(Uint8Array.from(run.slice(1).split(run[0]), digits => parseInt(digits, 16)));
}

/** @param {unknown} text */
function kn_escape(text) {
  return encodeURIComponent(String(text).toWellFormed());
}

/** @param {string} escaped */
function kn_unescape(escaped) {
  return String(escaped).replaceAll('+', ' ').replace(/(%[\da-f]{2})+/gi, decodeHex);
}

/** @param {KnRequest} request an array repeats kn_batch; null and undefined are left out */
function kn_encodeRequest(request) {
  return Object.entries(request)
    .flatMap(([name, value]) => (name === 'kn_batch' && Array.isArray(value) ? value : [value])
      .filter(one => one != null).map(one => `${kn_escape(name)}=${kn_escape(one)}`))
    .join('&');
}

/** @param {string} text */
function kn_charCodesFromString(text) {
  return Array.from(String(text), c => Number(c.codePointAt(0)));
}

/** @param {number[]} codes */
function kn_stringFromCharCode(...codes) {
  return codes.map(code => String.fromCodePoint(code >= 0 && code <= KN.utf16max ? Math.trunc(code) : KN.ucsNoChar)).join('');
}

/** @type {Record<string, string>} */
const namedReferences = {'&': '&amp;', '<': '&lt;', '>': '&gt;', '"': '&quot;'};

/** @param {unknown} text */
function kn_htmlEscape(text) {
  // HTML reads a reference to U+0080 to U+009F as Windows-1252, so those stay as they are.
  return String(text).replace(/[&<>"'\r\u{A0}-\u{10FFFF}]/gu, c => namedReferences[c] ?? `&#${c.codePointAt(0)};`);
}

/**
 * @param {string} template
 * @param {any} values an object or an array; a name that it lacks stays as written
 */
function kn_formatString(template, values) {
  return String(template).replace(/%%|%\{([^}]*)\}/g, (written, name) => name === undefined ? '%' : String(values?.[name] ?? written));
}

/**
 * @param {string} base
 * @param {string} relative
 */
function kn_resolvePath(base, relative) {
  const whole = relative === '' ? base : relative.startsWith('/') ? relative : base.replace(/[^/]*$/, '') + relative;
  const kept = [];
  for (const segment of whole.replace(/^\//, '').replace(/(^|\/)\.\.?$/, '$&/').split('/')) {
    if (segment === '..') kept.pop();
    else if (segment !== '.') kept.push(segment);
  }
  return `/${kept.join('/')}`;
}

/** @param {any[]} namesAndValues */
function kn__object(...namesAndValues) {
  return Object.fromEntries(namesAndValues.flatMap((name, i) => i % 2 ? [] : [[name, namesAndValues[i + 1]]]));
}

/** @returns {string} 128 bits that nobody can guess, since the name of an anonymous journal is all that guards it */
function uniqueID() {
  return Array.from(crypto.getRandomValues(new Uint32Array(4)), word => word.toString(16).padStart(8, '0')).join('');
}

Object.assign(globals, {
  KN, kn_utf8decode, kn_escape, kn_unescape, kn_encodeRequest, kn_charCodesFromString, kn_stringFromCharCode,
  kn_htmlEscape, kn_formatString, kn_resolvePath, kn__object,
});
