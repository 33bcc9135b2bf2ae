// Takes JSON apart as text. JSON.parse would round 64-bit integers, write 30.0 as 30, and reorder or merge names.

/**
 * @param {string} json a well-formed array or object
 * @returns {string[]} an array's items, or an object's names and values by turns, as they were written
 */
export function partsOf(json) {
  const parts = [];
  let depth = 0;
  let start = 0;
  for (let i = 0; i < json.length; i++) {
    const character = json[i];
    if (character === '"') {
      for (i++; i < json.length && json[i] !== '"'; i++) if (json[i] === '\\') i++;
    } else if (character === '{' || character === '[') {
      if (++depth === 1) start = i + 1;
    } else if ((character === '}' || character === ']') ? --depth === 0 : depth === 1 && (character === ',' || character === ':')) {
      parts.push(json.slice(start, i).trim());
      start = i + 1;
    }
  }
  return parts.filter(Boolean);
}

/**
 * @param {string} json a well-formed object
 * @returns {[name: string, json: string][]}
 */
export function membersOf(json) {
  const parts = partsOf(json);
  return parts.flatMap((part, i) => i % 2 ? [] : [[JSON.parse(part), parts[i + 1]]]);
}

/**
 * @param {string} json a well-formed object
 * @param {string} name
 * @returns {string | undefined}
 */
export function memberOf(json, name) {
  return membersOf(json).find(member => member[0] === name)?.[1];
}
