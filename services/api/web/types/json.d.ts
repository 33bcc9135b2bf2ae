/**
 * JSON.parse, except that an integer which a number could not hold exactly becomes a bigint.
 * @param {string} text
 * @returns {any}
 */
export declare function parse(text: string): any;
/**
 * JSON.stringify, except that it writes a bigint as an integer, and refuses what would arrive as something else.
 * @param {any} value
 * @param {string} [path] what errors call the value
 * @returns {string}
 */
export declare function stringify(value: any, path?: string): string;
