// Shows objects, for debugging.

/**
 * @param {any} value
 * @param {number} depth
 * @param {unknown[]} around the objects that hold this one
 * @returns {string}
 */
function outline(value, depth, around) {
  if (typeof value === 'string') return JSON.stringify(value);
  if (typeof value === 'function') return `function ${value.name}`;
  if (value === null || typeof value !== 'object' || value instanceof Date) return String(value);
  if (around.includes(value)) return '(circular)';
  if (around.length >= depth) return '{…}';
  const indent = '  '.repeat(around.length);
  const lines = Object.keys(value).map(name => {
    try {
      return `${indent}  ${name}: ${outline(value[name], depth, [...around, value])}\n`;
    } catch (error) { // a getter, or a window of another origin
      return `${indent}  ${name}: (${error})\n`;
    }
  });
  return `{\n${lines.join('')}${indent}}`;
}

/** @type {(value: unknown, depth?: number) => string} */
const kn_inspectAsText = (value, depth = 1) => outline(value, depth, []);

/** @type {(value: unknown, depth?: number) => string} */
const kn_inspectAsHTML = (value, depth) => `<pre>${kn_htmlEscape(kn_inspectAsText(value, depth))}</pre>`;

/** @type {(value: unknown, depth?: number) => Window | null} null if the browser blocks the window */
const kn_inspectInWindow = (value, depth) => {
  const popup = self.open('', '_blank', 'popup');
  popup?.document.body.appendChild(popup.document.createElement('pre')).append(kn_inspectAsText(value, depth));
  return popup;
};

/** @param {Window | null | undefined} other */
function kn_isReady(other) {
  try {
    return Boolean(other && !other.closed && other.document.readyState !== 'loading');
  } catch { // it is of another origin
    return false;
  }
}

Object.assign(globals, {kn_inspectAsText, kn_inspectAsHTML, kn_inspectInWindow, kn_isReady});
