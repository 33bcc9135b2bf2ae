const mostItems = 200;
const mostCharacters = 8_000_000;

/**
 * The latest lines of a stream, newest first, within a bound on their number and on their size.
 * @template {{json: string}} T
 */
export class Recent {
  /** @type {T[]} */
  items = [];
  #characters = 0;
  #forgotten = 0;

  /** @param {T} item */
  add(item) {
    this.items.unshift(item);
    this.#characters += item.json.length;
    while (this.items.length > mostItems || this.#characters > mostCharacters && this.items.length > 1) {
      this.#characters -= this.items.pop()?.json.length ?? 0;
      this.#forgotten++;
    }
  }

  /** @returns {string} what it has had to forget, if anything */
  get overflow() {
    return this.#forgotten > 0 ? `${this.#forgotten.toLocaleString()} older ones are no longer kept. ` : '';
  }
}
