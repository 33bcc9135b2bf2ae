import {actionButton} from './actions.js';
import {drawCell} from './cells.js';
import {chartView} from './chart.js';
import {card, h, keyedList, redrawn} from './dom.js';
import {formView} from './form.js';
import {highlight} from './highlight.js';
import {tableView} from './table.js';
/** @import {Button, Figures, Page, Section, TableChoice, Text, View} from './types.js' */

/**
 * @param {Page} page
 * @param {Map<string, TableChoice>} choices
 * @returns {View<Section[]>}
 */
export function sectionsView(page, choices) {
  /**
   * @param {Section} section
   * @returns {View<any>}
   */
  const create = section => {
    switch (section.kind) {
      case 'figures': return figuresView(section, page);
      case 'chart': return chartView(section);
      case 'table': return tableView(section, page, choices);
      case 'form': return formView(section, page);
      case 'text': return textView(section);
    }
  };
  return keyedList(h('div', {class: 'sections'}), keyOf, create);
}

/**
 * @param {Section} section
 * @returns {string} what its view cannot change
 */
function keyOf(section) {
  return JSON.stringify([section.kind, section.title, 'button' in section && section.button, 'buttons' in section && section.buttons.length > 0]);
}

/**
 * @param {Figures} first
 * @param {Page} page
 * @returns {View<Figures>}
 */
function figuresView(first, page) {
  const buttons = redrawn(h('div', {class: 'tools'}), /** @param {Button[]} all */ all => all.map(button => actionButton(button, page)));
  const items = keyedList(h('dl', {class: 'figures'}), /** @param {Figures['items'][0]} item */ item => item.label, () =>
    redrawn(h('div'), ({label, value}) => [h('dt', {}, label), h('dd', {}, drawCell(value, page))]));
  const element = card(first.title, first.buttons.length > 0 && buttons.element);
  element.append(items.element);
  return {
    element,
    update(data) {
      buttons.update(data.buttons);
      items.update(data.items);
    },
  };
}

/**
 * @param {Text} first
 * @returns {View<Text>}
 */
function textView(first) {
  const content = redrawn(h('div', {class: 'prose'}), /** @param {Text} text */ ({body, code, failed}) => [
    body && h('p', {class: failed && 'alert'}, body),
    code && h('pre', {}, ...highlight(code).map(({text, kind}) => h('span', {class: kind}, text))),
  ]);
  const element = card(first.title);
  element.append(content.element);
  return {element, update: content.update};
}
