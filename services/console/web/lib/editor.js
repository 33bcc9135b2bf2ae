// A plain textarea, which keeps the browser's undo and accessibility, laid over a coloured copy of its text.

import {asRefusal} from './api.js';
import {h, keyedList, newId, redrawn} from './dom.js';
import {highlight} from './highlight.js';
/** @import {Problem} from './types.js' */
/** @import {Token} from './highlight.js' */

/** Beyond this many characters, colouring would make typing lag. */
const longestColoured = 50_000;
const checkDelay = 300;

export class Editor {
  /** @type {Problem[]} */
  #problems = [];
  #lines = keyedList(h('div', {class: 'copy', 'aria-hidden': 'true'}), (_, index) => String(index), () => redrawn(h('div'), drawLine));
  #list = redrawn(h('ul', {class: 'problems', id: newId(), 'aria-live': 'polite'}),
    /** @param {Problem[]} problems */ problems => problems.map(problem => this.#drawProblem(problem)));

  /**
   * @param {string} name what a screen reader calls it
   * @param {() => void} run what Ctrl+Enter does
   */
  constructor(name, run) {
    this.input = h('textarea', {
      'aria-label': name, 'aria-describedby': this.#list.element.id, spellcheck: 'false', autocapitalize: 'off', autocomplete: 'off',
      oninput: () => this.show([]),
      onkeydown: /** @param {KeyboardEvent} event */ event => {
        if (event.key !== 'Enter' || event.isComposing) return;
        if (event.ctrlKey || event.metaKey) run();
        else if (!this.#breakLine()) return;
        event.preventDefault();
      },
    });
    this.element = h('div', {class: 'editor'}, h('div', {class: 'window'}, h('div', {class: 'sheet'}, this.#lines.element, this.input)), this.#list.element);
    this.show([]);
  }

  /** @returns {string} */
  get text() {
    return this.input.value;
  }

  /** @param {string} text */
  set text(text) {
    this.input.value = text;
    this.input.setSelectionRange(0, 0);
    this.input.dispatchEvent(new Event('input'));
  }

  /** @returns {number} the caret's line, from 1 */
  get line() {
    return this.text.slice(0, this.input.selectionStart).split('\n').length;
  }

  /**
   * Puts the caret at a place as the service counts it: from 1, in code points.
   * @param {number} line
   * @param {number} [column]
   */
  moveTo(line, column = 1) {
    const lines = this.text.split('\n');
    const offset = lines.slice(0, line - 1).reduce((sum, text) => sum + text.length + 1, 0) + offsetOf(lines[line - 1] ?? '', column);
    this.input.setSelectionRange(offset, offset);
  }

  /**
   * Marks problems where they stand, and lists them below.
   * @param {Problem[]} problems
   */
  show(problems) {
    this.#problems = problems;
    this.input.ariaInvalid = String(problems.length > 0);
    this.#list.update(problems);
    this.#paint();
  }

  /**
   * Checks the text whenever typing pauses, with one check under way at most.
   * @param {(text: string) => Promise<Problem[]>} check
   */
  checkWith(check) {
    let timer = 0;
    let running = false;
    const run = async () => {
      if (running) return schedule();
      const text = this.text;
      if (!text.trim()) return;
      running = true;
      const problems = await check(text).catch(error => asRefusal(error).problems);
      running = false;
      if (text === this.text && problems.length > 0) this.show(problems);
    };
    const schedule = () => {
      clearTimeout(timer);
      timer = setTimeout(run, checkDelay);
    };
    this.input.addEventListener('input', schedule);
  }

  /** @returns {boolean} whether the browser took the line break, with the line's indentation after it */
  #breakLine() {
    const before = this.text.slice(0, this.input.selectionStart);
    const indentation = /^[ \t]*/.exec(before.slice(before.lastIndexOf('\n') + 1))?.[0];
    return document.execCommand('insertText', false, `\n${indentation}`); // the only way that undo knows of
  }

  #paint() {
    /** @type {Line[]} */
    const lines = [{tokens: [], columns: []}];
    for (const {text, kind} of this.text.length > longestColoured ? [{text: this.text, kind: ''}] : highlight(this.text)) {
      text.split('\n').forEach((piece, i) => {
        if (i > 0) lines.push({tokens: [], columns: []});
        if (piece) lines[lines.length - 1].tokens.push({text: piece, kind});
      });
    }
    for (const {file, line, column} of this.#problems) if (line && !file) lines[line - 1]?.columns.push(column ?? 1);
    this.#lines.update(lines);
  }

  /**
   * @param {Problem} problem
   * @returns {HTMLElement}
   */
  #drawProblem({file, line, column, message}) {
    if (file || !line) return h('li', {}, [file && [file, line, column].filter(Boolean).join(':'), message].filter(Boolean).join(': '));
    const goThere = () => {
      this.moveTo(line, column);
      this.input.focus({preventScroll: true});
      this.#lines.element.children[line - 1]?.scrollIntoView({block: 'nearest'});
    };
    return h('li', {}, h('button', {onclick: goThere, title: 'Go there'}, `${line}:${column ?? 1}`), message);
  }
}

/** @typedef {{tokens: Token[], columns: number[]}} Line columns are those of its problems */

/**
 * @param {string} line
 * @param {number} column
 * @returns {number} the column's index in the string
 */
function offsetOf(line, column) {
  return [...line].slice(0, column - 1).join('').length;
}

/**
 * @param {Line} line
 * @returns {HTMLElement[]}
 */
function drawLine({tokens, columns}) {
  const whole = tokens.map(token => token.text).join('');
  const faults = columns.map(column => Math.min(offsetOf(whole, column), whole.length - 1));
  let end = 0;
  return [h('div', {class: columns.length > 0 ? 'row faulty' : 'row'}, ...tokens.map(({text, kind}) => {
    const start = end;
    end += text.length;
    return h(faults.some(fault => fault >= start && fault < end) ? 'mark' : 'span', {class: kind}, text);
  }))];
}
