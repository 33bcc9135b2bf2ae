import {h} from '../../lib/dom.js';
import {membersOf} from './exact.js';

const mostMembers = 40;
const longestText = 200;

/**
 * @param {string} text
 * @returns {string}
 */
export function brief(text) {
  return text.length > longestText ? `${text.slice(0, longestText)}… (${(text.length - longestText).toLocaleString()} more)` : text;
}

/**
 * @param {string} json an event
 * @returns {HTMLElement} its id and its attributes, exactly as the service wrote them
 */
export function drawEvent(json) {
  const all = membersOf(json);
  const id = all.find(([name]) => name === '@id')?.[1];
  const members = all.filter(([name]) => name !== '@id' && name !== '@time');
  return h('span', {class: 'event'},
    id && h('b', {}, brief(String(JSON.parse(id)))),
    ...members.slice(0, mostMembers).flatMap(([name, value]) =>
      [' ', h('span', {}, h('bdi', {class: 'token-name'}, brief(name)), '=', h('bdi', {}, brief(value)))]),
    members.length > mostMembers && ` and ${members.length - mostMembers} more`);
}
