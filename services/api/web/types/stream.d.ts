import type { Call, Client } from './client.js';
export type Event = Record<string, any>;
export type Notification = {
    subscription: string;
    /**
     * empty in a gap notice
     */
    events: Event[];
    cursor?: string;
    /**
     * how many notifications were lost here; -1 if nobody knows
     */
    gap?: number;
    /**
     * why they were lost, or why this is a dead letter
     */
    reason?: string;
    /**
     * how often it has been leased
     */
    deliveries?: number;
    /**
     * a timer fired it over time that nobody watched
     */
    unobserved?: boolean;
};
/** @import {Call, Client} from './client.js' */
/** @typedef {Record<string, any>} Event attributes, and the envelope under keys such as "@id" and "@topic" */
/**
 * @typedef {object} Notification the events of one match, or a gap notice
 * @property {string} subscription
 * @property {Event[]} events empty in a gap notice
 * @property {string} [cursor]
 * @property {number} [gap] how many notifications were lost here; -1 if nobody knows
 * @property {string} [reason] why they were lost, or why this is a dead letter
 * @property {number} [deliveries] how often it has been leased
 * @property {boolean} [unobserved] a timer fired it over time that nobody watched
 */
/** @type {(line: string) => Notification} */
declare const notificationOf: (line: string) => Notification;
export type Stream = AsyncIterableIterator<Notification> & {
    id: string;
    close: () => void;
};
/**
 * @param {Client} client
 * @param {string} path
 * @param {AbortSignal | undefined} outer closes the stream, or before that ends the opening with its reason
 * @param {(again: boolean, cursor?: string) => Call} callFor is given the last cursor that was yielded
 * @returns {Promise<Stream>}
 */
declare function follow(client: Client, path: string, outer: AbortSignal | undefined, callFor: (again: boolean, cursor?: string) => Call): Promise<Stream>;
export { follow, notificationOf };
