// Draws an evaluation tree as one step left it. The shapes are those that the explain service streams.

import {h, oncePerFrame, svg} from '../../lib/dom.js';
import {span} from '../../lib/format.js';
import {layOut} from './branches.js';
import {brief} from './event.js';

/** @typedef {'held' | 'failed' | 'untested' | 'silent'} Verdict */
/** @typedef {{type: string, value: string}} Value */
/** @typedef {{events: string[], more?: number}} Match */
/** @typedef {{run: Match, verdict: Verdict, against?: Value}} Trial */
/** @typedef {{label: string, verdict: Verdict, attribute?: string, saw?: Value[], tried?: Trial[]}} Condition */
/**
 * @typedef {object} TreeNode
 * @property {string} label
 * @property {string} [as]
 * @property {Verdict} verdict
 * @property {Condition[]} [conditions]
 * @property {string[]} [remarks]
 * @property {number} [matches]
 * @property {Match[]} [emitted] the first of the matches
 * @property {number} [entries]
 * @property {{text: string, deadline?: string}[]} [state] some of the entries
 * @property {TreeNode[]} [children]
 */

const signs = {held: '✓', failed: '✕', untested: '?', silent: '·'};
const mostRows = 6;

export class Tree {
  #width = 0;
  #branches = svg('svg', {class: 'branches', 'aria-hidden': 'true'});
  #canvas = h('div', {class: 'canvas'});
  element = h('div', {class: 'tree', tabindex: 0, role: 'group', 'aria-label': 'Evaluation tree'}, this.#canvas);

  /** @param {AbortSignal} signal */
  constructor(signal) {
    const observer = new ResizeObserver(oncePerFrame(() => {
      if (this.#width !== this.element.clientWidth) this.#layOut(); // not for a new height, which would play the lights again
    }));
    observer.observe(this.element);
    signal.addEventListener('abort', () => observer.disconnect());
  }

  /** @param {string} hint what to show instead of a tree */
  clear(hint) {
    this.#canvas.replaceChildren(h('p', {class: 'empty'}, hint));
  }

  /**
   * @param {TreeNode} root
   * @param {string} time of the step
   * @param {boolean} judged false for a tree between steps, whose verdicts mean nothing
   */
  show(root, time, judged) {
    this.#canvas.replaceChildren(this.#branches, h('ul', {}, drawNode(root, '', Date.parse(time), judged)));
    this.#layOut();
  }

  #layOut() {
    layOut(this.element, this.#branches);
    this.#width = this.element.clientWidth;
  }
}

/**
 * @param {TreeNode} node
 * @param {string} number operators speak of their children by number
 * @param {number} now
 * @param {boolean} judged
 * @returns {HTMLElement}
 */
function drawNode(node, number, now, judged) {
  const verdict = judged ? node.verdict : 'silent';
  const [tag, ...parameters] = node.label.split(' ');
  const children = node.children ?? [];
  return h('li', {},
    h('div', {class: `node ${verdict}`, 'data-tag': tag},
      h('div', {class: 'heading'}, sign(verdict), h('b', {}, tag), node.as && h('i', {}, `as ${node.as}`), number && h('small', {}, number)),
      parameters.length > 0 && h('p', {class: 'parameters'}, brief(parameters.join(' '))),
      ...(node.conditions ?? []).map(condition => drawCondition(condition, judged)),
      ...rows('remark', judged ? node.remarks ?? [] : []),
      ...rows('emits', (verdict === 'held' ? node.emitted ?? [] : []).map(match => `emits ${matchText(match)}`), verdict === 'held' ? node.matches : 0),
      ...rows('state', (node.state ?? []).map(({text, deadline}) =>
        brief(text) + (deadline ? `; ${timeLeft(Date.parse(deadline) - now)}` : '')), node.entries)),
    children.length > 0 && h('ul', {}, ...children.map((child, i) => drawNode(child, children.length > 1 ? String(i + 1) : '', now, judged))));
}

/**
 * @param {number} milliseconds
 * @returns {string} with spaces that do not break
 */
function timeLeft(milliseconds) {
  return `${span(Math.max(0, milliseconds) / 1000)} left`.replaceAll(' ', '\u00a0');
}

/**
 * @param {string} kind
 * @param {string[]} texts
 * @param {number} [total] of which the texts are some
 * @returns {HTMLElement[]}
 */
function rows(kind, texts, total = 0) {
  const shown = texts.slice(-mostRows);
  if (total > shown.length) shown.push(`and ${(total - shown.length).toLocaleString()} more`);
  return shown.map(text => h('p', {class: kind}, text));
}

/**
 * @param {Verdict} verdict
 * @returns {HTMLElement} which tells it without colour
 */
export function sign(verdict) {
  return h('span', {class: `sign ${verdict}`, role: 'img', 'aria-label': verdict}, signs[verdict]);
}

/**
 * @param {Condition} condition
 * @param {boolean} judged
 * @returns {HTMLElement}
 */
function drawCondition({label, verdict, attribute, saw, tried = []}, judged) {
  const notes = [
    saw ? `saw ${saw.map(valueText).join(', ')}` : attribute && `the event has no ${JSON.stringify(brief(attribute))}`,
    verdict === 'untested' && 'no run to test it for',
    ...tried.slice(0, mostRows).map(trial =>
      `${trial.verdict} for the run ${matchText(trial.run)}${trial.against ? `, against ${valueText(trial.against)}` : ''}`),
    tried.length > mostRows && 'and for more runs',
  ];
  return h('div', {class: 'condition'}, sign(judged ? verdict : 'silent'),
    h('div', {}, h('code', {}, brief(label)), ...(judged ? notes : []).map(note => note && h('small', {}, note))));
}

/**
 * @param {Value} value
 * @returns {string}
 */
function valueText({type, value}) {
  if (type === 'absent') return 'nothing';
  if (type === 'string') return JSON.stringify(brief(value));
  return type === 'untyped' || type === 'bytes' ? `${type} ${JSON.stringify(brief(value))}` : value;
}

/**
 * @param {Match} match
 * @returns {string}
 */
function matchText({events, more}) {
  return events.map(brief).join(' ') + (more ? ` and ${more} more` : '');
}

/**
 * @param {TreeNode} node
 * @returns {boolean}
 */
export function anythingHeld(node) {
  return node.verdict === 'held' || (node.children ?? []).some(anythingHeld);
}
