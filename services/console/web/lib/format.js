// Writes values for people.

/**
 * @param {string} digits
 * @returns {string}
 */
export function integer(digits) {
  return BigInt(digits).toLocaleString();
}

/**
 * @param {number} value
 * @returns {string} about three digits of it
 */
export function roughly(value) {
  return value.toLocaleString(undefined, Math.abs(value) >= 10_000
    ? {notation: 'compact', maximumSignificantDigits: 3}
    : {maximumFractionDigits: Math.abs(value) < 100 ? 1 : 0});
}

/**
 * @param {number} bytes
 * @returns {string}
 */
export function size(bytes) {
  const units = ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB', 'EiB'];
  let unit = 0;
  for (; Math.abs(bytes) >= 1024 && unit < units.length - 1; unit++) bytes /= 1024;
  return `${roughly(bytes)} ${units[unit]}`;
}

/**
 * @param {number} seconds
 * @returns {string}
 */
export function span(seconds) {
  if (seconds >= 7200) return `${roughly(seconds / 3600)} h`;
  return seconds >= 120 ? `${roughly(seconds / 60)} min` : `${roughly(seconds)} s`;
}

/**
 * @param {string} time in RFC 3339
 * @returns {string} the local time, with the date unless that is today's
 */
export function clock(time) {
  const date = new Date(time);
  const ofDay = date.toLocaleTimeString(undefined, {hourCycle: 'h23'});
  return date.toDateString() === new Date().toDateString() ? ofDay : `${date.toLocaleDateString()} ${ofDay}`;
}

/**
 * @param {number} count
 * @param {string} noun
 * @returns {string}
 */
export function counted(count, noun) {
  return `${count.toLocaleString()} ${noun}${count === 1 ? '' : 's'}`;
}

/**
 * @param {string} name such as loadTopics
 * @returns {string} such as "Load topics"
 */
export function label(name) {
  const words = name.replace(/([a-z])([A-Z][a-z]|[A-Z])/g, (_, end, start) => `${end} ${start.length > 1 ? start.toLowerCase() : start}`);
  return words.charAt(0).toUpperCase() + words.slice(1);
}
