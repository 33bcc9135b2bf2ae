// Colours XML and JSON as they are typed, so it must take any text.

/** @typedef {{text: string, kind: string}} Token */

const token = new RegExp([
  String.raw`(?<comment><!--[^]*?(?:-->|$))`,
  String.raw`(?<tag><[/?]?[\p{L}_][\p{L}\p{N}_:.-]*|[/?]?>)`,
  String.raw`(?<name>[\p{L}_][\p{L}\p{N}_:.-]*(?==)|"(?:[^"\\\n]|\\.)*"(?=\s*:))`,
  String.raw`(?<string>"(?:[^"\\\n]|\\.)*"|(?<==)'[^'\n]*')`,
  String.raw`(?<literal>(?<=[:,\[] ?)(?:-?\d[\d.eE+-]*|true|false|null))`,
  String.raw`[\p{L}\p{N}_]+|\s+|[^]`,
].join('|'), 'gu');

/**
 * @param {string} text
 * @returns {Token[]} whose texts add up to it
 */
export function highlight(text) {
  return [...text.matchAll(token)].map(match => {
    const kind = Object.entries(match.groups ?? {}).find(([, matched]) => matched !== undefined)?.[0];
    return {text: match[0], kind: kind ? `token-${kind}` : ''};
  });
}
