// Remembers choices and drafts in the browser, if it allows that.

/** @typedef {'localStorage' | 'sessionStorage'} Shelf */

/**
 * @param {Shelf} shelf
 * @param {string} key
 * @returns {string | null}
 */
export function recall(shelf, key) {
  try {
    return window[shelf].getItem(`espalier.${key}`);
  } catch {
    return null;
  }
}

/**
 * @param {Shelf} shelf
 * @param {string} key
 * @param {string} value
 */
export function remember(shelf, key, value) {
  try {
    window[shelf].setItem(`espalier.${key}`, value);
  } catch {
    // Storage is forbidden or full; the page works without it.
  }
}
