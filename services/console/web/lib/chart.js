import {card, h, redrawn, svg} from './dom.js';
import {roughly, size, span} from './format.js';
/** @import {Chart, Series, View} from './types.js' */

const colours = 4; // as sections.css has

/**
 * @param {Chart} first
 * @returns {View<Chart>}
 */
export function chartView(first) {
  const body = redrawn(h('div', {class: 'chart'}), drawChart);
  const element = card(first.title);
  element.classList.add('half');
  element.append(body.element);
  return {element, update: body.update};
}

/**
 * @param {Chart} chart
 * @returns {HTMLElement[]}
 */
function drawChart({series, seconds}) {
  const inBytes = series.length > 0 && series.every(one => one.bytes);
  const points = series.flatMap(one => one.points);
  const top = roundUp(points.reduce((a, b) => Math.max(a, b), 2), inBytes);
  const bottom = points.some(point => point < 0) ? -roundUp(-points.reduce((a, b) => Math.min(a, b)), inBytes) : 0;
  // A young service's past is stretched, so that its line is not a stub at the edge.
  const reach = Math.min(seconds, Math.ceil(Math.max(1, ...series.map(one => one.points.length)) / 60) * 60);
  return [
    h('div', {class: 'scale', 'aria-hidden': 'true'}, ...[top, (top + bottom) / 2, bottom].map(value => h('span', {}, inBytes ? size(value) : roughly(value)))),
    h('div', {class: 'plot'}, svg('svg', {viewBox: '0 0 100 100', preserveAspectRatio: 'none', 'aria-hidden': 'true'},
      svg('path', {class: 'grid', d: 'M0 0H100M0 50H100M0 100H100'}),
      ...series.map((one, i) => curve(one.points, reach, value => 100 * (top - value) / (top - bottom), i)))),
    h('div', {class: 'axis', 'aria-hidden': 'true'}, h('span', {}, `${span(reach)} ago`), h('span', {}, 'now')),
    h('table', {class: 'legend'},
      h('tr', {}, h('td'), ...['Now', 'Mean', 'Highest'].map(name => h('th', {scope: 'col', class: 'number'}, name))),
      ...series.map(legendRow)),
  ];
}

/**
 * @param {number} value above zero
 * @param {boolean} inBytes
 * @returns {number} a round one that is no less, and halves well
 */
function roundUp(value, inBytes) {
  if (inBytes) return 2 ** Math.ceil(Math.log2(value));
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([1, 2, 4, 6, 8].find(step => step * power >= value) ?? 10);
}

/**
 * @param {number[]} points one a second, the latest last
 * @param {number} reach how many fill the width
 * @param {(value: number) => number} yOf
 * @param {number} index
 * @returns {SVGElement}
 */
function curve(points, reach, yOf, index) {
  /** @param {number} i */
  const xOf = i => (100 * (1 - (points.length - 1 - i) / (reach - 1))).toFixed(2);
  const line = points.map((value, i) => `${i ? 'L' : 'M'}${xOf(i)} ${yOf(value).toFixed(2)}`).join('');
  return svg('g', {class: `series-${index % colours}`},
    line && svg('path', {class: 'area', d: `${line}V${yOf(0)}H${xOf(0)}Z`}),
    line && svg('path', {class: 'line', d: line}));
}

/**
 * @param {Series} series
 * @param {number} index
 * @returns {HTMLElement}
 */
function legendRow({label, points, bytes}, index) {
  const figures = [points[points.length - 1], points.reduce((a, b) => a + b, 0) / points.length, Math.max(...points)];
  return h('tr', {}, h('th', {scope: 'row', class: `series-${index % colours}`}, label),
    ...figures.map(value => h('td', {class: 'number'}, points.length === 0 ? '–' : bytes ? size(value) : roughly(value))));
}
