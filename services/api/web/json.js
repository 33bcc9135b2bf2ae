// JSON that is exact for 64-bit integers.

import {badValue} from './errors.js';

/**
 * JSON.parse, except that an integer which a number could not hold exactly becomes a bigint.
 * @param {string} text
 * @returns {any}
 */
export function parse(text) {
  const rounded = JSON.parse(text);
  if (!/\d{16}/.test(text)) return rounded;
  // A second reading has those integers in quotation marks, so they are where the two differ in type.
  const quoted = text.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|[-\d][-+.\deE]*/g,
    token => /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token)) ? `"${token}"` : token);
  /** @type {(value: any, exact: any) => any} */
  const mend = (value, exact) => {
    if (typeof value !== typeof exact) return BigInt(exact);
    if (value && typeof value === 'object') for (const key of Object.keys(value)) value[key] = mend(value[key], exact[key]);
    return value;
  };
  return mend(rounded, JSON.parse(quoted));
}

/**
 * JSON.stringify, except that it writes a bigint as an integer, and refuses what would arrive as something else.
 * @param {any} value
 * @param {string} [path] what errors call the value
 * @returns {string}
 */
export function stringify(value, path = 'value') {
  if (typeof value?.toJSON === 'function' && typeof value === 'object') value = value.toJSON();
  if (typeof value === 'bigint') {
    if (BigInt.asIntN(64, value) !== value) throw badValue(`${path} is ${value}, which does not fit in 64 bits; send it as a string`);
    return String(value);
  }
  if (typeof value === 'number' && !Number.isFinite(value)) throw badValue(`${path} is ${value}, which JSON cannot hold`);
  // Its digits would pass for those of an exact integer.
  if (typeof value === 'number' && Math.abs(value) > Number.MAX_SAFE_INTEGER) return value.toExponential();
  if (value === null || typeof value !== 'object') return JSON.stringify(value) ?? 'null';
  if (Array.isArray(value)) return `[${Array.from(value, (item, i) => stringify(item, `${path}[${i}]`))}]`;
  if (Symbol.iterator in value || value instanceof ArrayBuffer) {
    throw badValue(`${path} is a ${value.constructor.name}; give an array, an object or {"@bytes": BASE64}`);
  }
  const members = Object.entries(value).filter(([, member]) => member !== undefined);
  return `{${members.map(([name, member]) => `${JSON.stringify(name)}:${stringify(member, `${path}.${name}`)}`)}}`;
}
