import type { Client, Reading } from './client.js';
import type { Notification, Stream } from './stream.js';
export type Counts = {
    waiting: number;
    bytes: number;
    leased: number;
    acknowledged: number;
    dropped: number;
    deadLettered: number;
};
export type Description = Counts & {
    name: string;
    state: 'active' | 'suspended' | 'ended';
    durable: boolean;
    error?: string;
    document?: string;
};
export type Duration = number | string;
/** @import {Client, Reading} from './client.js' */
/** @import {Notification, Stream} from './stream.js' */
/** @typedef {{waiting: number, bytes: number, leased: number, acknowledged: number, dropped: number, deadLettered: number}} Counts */
/** @typedef {Counts & {name: string, state: 'active' | 'suspended' | 'ended', durable: boolean, error?: string, document?: string}} Description */
/** @typedef {number | string} Duration milliseconds, or a text such as "30s" */
/** @param {string} name */
declare function segment(name: string): string;
/** Where notifications wait until they are acknowledged. */
export declare class Mailbox {
    #private;
    client: Client;
    path: string;
    /**
     * @param {Client} client
     * @param {string} path such as v1/auditors/ada
     */
    constructor(client: Client, path: string);
    /**
     * Returns the oldest that are not acknowledged or, with a lease, those that no other worker has.
     * @param {Reading & {max?: number, wait?: Duration, after?: string, lease?: Duration}} [options]
     * @returns {Promise<Notification[]>}
     */
    fetch({ signal, ...query }?: Reading & {
        max?: number;
        wait?: Duration;
        after?: string;
        lease?: Duration;
    }): Promise<Notification[]>;
    /**
     * Takes work, and hides it from other workers for a time. Settle each notification, or nack it.
     * @param {Duration} time
     * @param {Reading & {max?: number, wait?: Duration}} [options]
     */
    lease(time: Duration, options?: Reading & {
        max?: number;
        wait?: Duration;
    }): Promise<Notification[]>;
    /**
     * Streams all that waits or comes. After a lost connection it goes on behind the last that it yielded.
     * @param {Reading & {after?: string}} [options]
     * @returns {Promise<Stream>}
     */
    read({ signal, format, after }?: Reading & {
        after?: string;
    }): Promise<Stream>;
    /**
     * Acknowledges all up to and including one.
     * @param {Notification | string} last or its cursor
     */
    ack(last: Notification | string): Promise<void>;
    /**
     * Acknowledges just these.
     * @param {(Notification | string)[]} done
     */
    settle(done: (Notification | string)[]): Promise<void>;
    /**
     * Gives leased ones back, at once or after a delay.
     * @param {(Notification | string)[]} undone
     * @param {{reason?: string, delay?: Duration}} [options]
     */
    nack(undone: (Notification | string)[], options?: {
        reason?: string;
        delay?: Duration;
    }): Promise<void>;
    /** Deletes it with all that waits. */
    delete(): Promise<void>;
}
/** A subscription that outlasts its connections. */
export declare class NamedSubscription extends Mailbox {
    /**
     * Makes or replaces it, and resolves once it is in force and safe.
     * @param {string} document in XML
     * @param {{expires?: Duration}} [options] deletes it once nobody has read it for so long
     * @returns {Promise<Description>}
     */
    put(document: string, options?: {
        expires?: Duration;
    }): Promise<Description>;
    /** @returns {Promise<Description>} */
    describe(): Promise<Description>;
}
/** The mailbox of a named subscriber, or of dead letters. */
export declare class Queue extends Mailbox {
    /**
     * Makes it if need be. Limits that are given replace its own.
     * @param {{maxCount?: number, maxBytes?: number | string, maxAge?: Duration, maxDeliveries?: number, deadLetter?: string}} [limits]
     */
    declare(limits?: {
        maxCount?: number;
        maxBytes?: number | string;
        maxAge?: Duration;
        maxDeliveries?: number;
        deadLetter?: string;
    }): Promise<void>;
    /** @param {string} topic every later event of which is to be put in the queue */
    addTopic(topic: string): Promise<void>;
    /** @param {string} topic */
    removeTopic(topic: string): Promise<void>;
}
export { segment };
