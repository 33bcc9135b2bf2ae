// Joins the nodes of a drawn tree, which the style sheet has placed.

import {svg} from '../../lib/dom.js';

const bend = 10;

/**
 * Spreads the tree out if it fits, or else stacks it as an outline, and draws a branch from each node to its parent.
 * @param {HTMLElement} tree
 * @param {SVGElement} branches which covers the tree's canvas
 */
export function layOut(tree, branches) {
  const {scrollLeft, scrollTop} = tree;
  branches.replaceChildren();
  tree.classList.remove('stacked');
  const stacked = tree.classList.toggle('stacked', tree.scrollWidth > tree.clientWidth);
  tree.scrollTo(scrollLeft, scrollTop);
  const origin = branches.getBoundingClientRect();
  /** @param {Element} element */
  const boxOf = element => {
    const {x, y, width, height} = element.getBoundingClientRect();
    return new DOMRect(x - origin.x, y - origin.y, width, height);
  };
  const paths = [...tree.querySelectorAll('li li > .node')].map(child => {
    const parent = /** @type {Element} */ (child.closest('ul')?.previousElementSibling);
    return svg('path', {d: (stacked ? hook : elbow)(boxOf(child), boxOf(parent)), class: child.classList.contains('held') && 'held', pathLength: 1});
  });
  branches.replaceChildren(...paths.sort((a, b) => a.classList.length - b.classList.length)); // lit ones on top
}

/**
 * @param {DOMRect} child
 * @param {DOMRect} parent
 * @returns {string} a path up, across and up again
 */
function elbow(child, parent) {
  const from = child.x + child.width / 2;
  const to = parent.x + parent.width / 2;
  const middle = (child.top + parent.bottom) / 2;
  const radius = Math.min(bend, Math.abs(to - from) / 2);
  const turn = Math.sign(to - from) * radius;
  return `M${from} ${child.top}V${middle + radius}Q${from} ${middle} ${from + turn} ${middle}H${to - turn}Q${to} ${middle} ${to} ${middle - radius}V${parent.bottom}`;
}

/**
 * @param {DOMRect} child
 * @param {DOMRect} parent
 * @returns {string} a path to the left and up
 */
function hook(child, parent) {
  const x = parent.left + 2 * bend;
  const y = child.top + 2 * bend;
  return `M${child.left} ${y}H${x + bend}Q${x} ${y} ${x} ${y - bend}V${parent.bottom}`;
}
