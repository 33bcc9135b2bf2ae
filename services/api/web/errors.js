// How the client fails.

/** @typedef {{code: string, message: string, file?: string, line?: number, column?: number}} Problem */

/** The service's refusal, or with the code "unreachable" the failure to hear its answer. */
export class EspalierError extends Error {
  /**
   * @param {Problem & {problems?: Problem[]}} error as the service writes it
   * @param {{response?: Response, cause?: unknown}} [from]
   */
  constructor(error, {response, cause} = {}) {
    const problems = error.problems ?? [error];
    super(problems.map(problem => problem.message).join('\n'), cause ? {cause} : {});
    this.name = 'EspalierError';
    this.code = error.code;
    this.line = error.line;
    this.column = error.column;
    this.problems = problems;
    this.status = response?.status;
    /** How many milliseconds the service asks the client to wait. */
    this.retryAfter = 1000 * Number(response?.headers.get('Retry-After')) || undefined;
  }
}

const badValue = (/** @type {string} */ message) => new EspalierError({code: 'bad-value', message});
const unreachable = (/** @type {unknown} */ cause) => new EspalierError({code: 'unreachable', message: 'The service does not answer.'}, {cause});

/** @type {(signal?: AbortSignal | null) => (cause: unknown) => never} */
const failed = signal => cause => {
  throw signal?.aborted ? signal.reason : unreachable(cause);
};

export {badValue, failed, unreachable};
