// What the service sends, and what a panel's script is given.

/**
 * @typedef {object} MenuEntry
 * @property {string} name
 * @property {string} title
 * @property {string} group
 * @property {string} doc
 * @property {boolean} script it has a panel.js
 * @property {boolean} style it has a panel.css
 */

/** @typedef {Record<string, string>} Values */

/** @typedef {{action: string, label: string, confirm: string, values: Values | null}} Button */

/**
 * @typedef {object} Cell
 * @property {'text' | 'integer' | 'float' | 'bytes' | 'duration' | 'time' | 'code' | 'badge' | 'link' | 'buttons'} kind
 * @property {string} text numbers too, which keeps them exact
 * @property {string} [tone]
 * @property {string} [panel]
 * @property {Values | null} [query]
 * @property {Button[]} [buttons]
 */

/**
 * @typedef {object} Field
 * @property {string} name
 * @property {string} doc
 * @property {string} type
 * @property {string[] | null} choices
 * @property {string} value
 * @property {boolean} required
 * @property {boolean} repeated
 * @property {boolean} secret
 */

/**
 * @typedef {object} Table
 * @property {'table'} kind
 * @property {string} title
 * @property {string[]} columns
 * @property {Cell[][]} rows those of one page
 * @property {string} empty
 * @property {string} note
 * @property {number} total
 * @property {number} found
 * @property {number} page
 * @property {number} pageSize
 */

/** @typedef {{find: string, sort: number, page: number}} TableChoice */
/** @typedef {{label: string, points: number[], bytes: boolean}} Series */
/** @typedef {{kind: 'chart', title: string, series: Series[], seconds: number}} Chart */
/** @typedef {{kind: 'figures', title: string, items: {label: string, value: Cell}[], buttons: Button[]}} Figures */
/** @typedef {{kind: 'form', title: string, fields: Field[], button: Button}} Form */
/** @typedef {{kind: 'text', title: string, body: string, code?: string, failed?: boolean}} Text */
/** @typedef {Figures | Chart | Table | Form | Text} Section */

/** @typedef {{code: string, message: string, file?: string, line?: number, column?: number}} Problem */

/**
 * An element that can show newer data without losing the focus or the selection.
 * @template T
 * @typedef {{element: HTMLElement, update: (data: T) => void}} View
 */

/**
 * The open panel, as its sections and its script see it.
 * @typedef {object} Page
 * @property {URLSearchParams} query of its address
 * @property {AbortSignal} signal aborts when the user leaves it
 * @property {(action: string, values?: Values) => Promise<string>} act does one of its actions
 * @property {() => Promise<void>} refresh fetches its sections now
 * @property {(listener: () => void) => void} onRefresh
 */

export {};
