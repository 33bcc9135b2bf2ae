import { EspalierError } from './errors.js';
import { NamedSubscription, Queue } from './mailbox.js';
import type { Event, Stream } from './stream.js';
/** @import {Event, Stream} from './stream.js' */
export { EspalierError };
export type Published = {
    accepted: number;
    duplicates?: number;
    dropped?: number;
    warnings?: string[];
};
export type Abortable = {
    signal?: AbortSignal;
};
export type Reading = Abortable & {
    format?: string;
};
export type Query = Record<string, string | number | string[] | undefined>;
export type Call = RequestInit & {
    query?: Query;
};
export type Options = {
    /**
     * a function is asked before each request
     */
    token?: string | (() => string | Promise<string>);
    user?: string;
    password?: string;
    /**
     * after how many milliseconds without a keep-alive a stream counts as lost: 60,000 by default, and 0 for never
     */
    silence?: number;
};
/** @typedef {{accepted: number, duplicates?: number, dropped?: number, warnings?: string[]}} Published */
/** @typedef {{signal?: AbortSignal}} Abortable */
/** @typedef {Abortable & {format?: string}} Reading the format is that of the events: "json", or one such as "cloudevents" */
/** @typedef {Record<string, string | number | string[] | undefined>} Query */
/** @typedef {RequestInit & {query?: Query}} Call */
/**
 * @typedef {object} Options
 * @property {string | (() => string | Promise<string>)} [token] a function is asked before each request
 * @property {string} [user]
 * @property {string} [password]
 * @property {number} [silence] after how many milliseconds without a keep-alive a stream counts as lost: 60,000 by default, and 0 for never
 */
/** One service. It holds no connection of its own, so there is nothing to close. */
export declare class Client {
    #private;
    /**
     * @param {string | URL} [url] by default, that of the service from which this module was imported
     * @param {Options} [options]
     */
    constructor(url?: string | URL, options?: Options);
    /**
     * Publishes all of the events or none. It does not try again: after "unreachable" they may have been published.
     * @param {Event | Event[] | string} events a string is sent as it is
     * @param {Abortable & {contentType?: string}} [options] CSV and CloudEvents need a content type
     * @returns {Promise<Published>}
     */
    publish(events: Event | Event[] | string, { signal, contentType }?: Abortable & {
        contentType?: string;
    }): Promise<Published>;
    /**
     * Resolves once the subscription is in force. After a lost connection it subscribes again, and yields a gap of -1.
     * @param {string | {topic?: string | string[], where?: string | string[]}} [selection] XML, or topics and conditions
     * @param {Reading} [options]
     * @returns {Promise<Stream>}
     */
    subscribe(selection?: string | {
        topic?: string | string[];
        where?: string | string[];
    }, { signal, format }?: Reading): Promise<Stream>;
    /** @param {string} name */
    subscription(name: string): NamedSubscription;
    /** @param {string} name */
    queue(name: string): Queue;
    /**
     * Sends a protocol message, and returns the answer, both in XML.
     * @param {string} message
     * @param {Abortable} [options]
     * @returns {Promise<string>}
     */
    send(message: string, { signal }?: Abortable): Promise<string>;
    /**
     * Makes any request of the service, with the client's credentials.
     * @param {string} path relative to the service's URL
     * @param {Call} [call]
     * @returns {Promise<Response>} one that succeeded
     */
    request(path: string, { query, ...init }?: Call): Promise<Response>;
    /**
     * Is `request`, for a reply in JSON.
     * @param {string} path
     * @param {Call} [call]
     * @returns {Promise<any>}
     */
    json(path: string, call?: Call): Promise<any>;
    /**
     * Is `request`, for a reply in JSON Lines or server-sent events. It yields each JSON text, and throws the error
     * with which the service ends a stream.
     * @param {string} path
     * @param {Call} [call]
     * @param {number} [silence] as in the client's options
     * @returns {AsyncGenerator<string, void, void>}
     */
    lines(path: string, { signal, ...call }?: Call, silence?: number): AsyncGenerator<string, void, void>;
}
