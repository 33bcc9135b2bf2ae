export type Problem = {
    code: string;
    message: string;
    file?: string;
    line?: number;
    column?: number;
};
/** @typedef {{code: string, message: string, file?: string, line?: number, column?: number}} Problem */
/** The service's refusal, or with the code "unreachable" the failure to hear its answer. */
export declare class EspalierError extends Error {
    code: string;
    line: number | undefined;
    column: number | undefined;
    problems: Problem[];
    status: number | undefined;
    /** How many milliseconds the service asks the client to wait. */
    retryAfter: number | undefined;
    /**
     * @param {Problem & {problems?: Problem[]}} error as the service writes it
     * @param {{response?: Response, cause?: unknown}} [from]
     */
    constructor(error: Problem & {
        problems?: Problem[];
    }, { response, cause }?: {
        response?: Response;
        cause?: unknown;
    });
}
declare const badValue: (/** @type {string} */ message: string) => EspalierError;
declare const unreachable: (/** @type {unknown} */ cause: unknown) => EspalierError;
/** @type {(signal?: AbortSignal | null) => (cause: unknown) => never} */
declare const failed: (signal?: AbortSignal | null) => (cause: unknown) => never;
export { badValue, failed, unreachable };
