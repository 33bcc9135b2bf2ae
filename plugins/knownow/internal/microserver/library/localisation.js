// Messages in the user's language.

/** @type {Record<string, Record<string, Record<string, string>>>} by language, context and original */
const kn_strings = globals.kn_strings ?? Object.create(null);

/**
 * @template T
 * @param {Record<string, T> | undefined} table
 * @param {string} key
 */
const ownEntry = (table, key) => table && Object.hasOwn(table, key) ? table[key] : undefined;

/** @returns {string[]} the languages of kn_strings that kn_lang accepts, best first */
function acceptedLanguages() {
  const known = Object.keys(kn_strings);
  return (setting('kn_lang') ?? '').toLowerCase().split(',')
    .map(item => ({range: item.split(';')[0].trim(), quality: Number(/;\s*q=([\d.]+)/.exec(item)?.[1] ?? 1)}))
    .filter(({range, quality}) => range && quality > 0)
    .sort((a, b) => b.quality - a.quality)
    .flatMap(({range}) => [
      ...known.filter(language => language.toLowerCase() === range),
      ...known.filter(language => language.toLowerCase().startsWith(`${range}-`) || range.startsWith(`${language.toLowerCase()}-`)),
    ]);
}

/** @typedef {(language: string, context: string, original: string, translation?: string | null) => void} Localize */

/** @type {Localize} */
const kn_localize = (language, context, original, translation) => {
  const contexts = kn_strings[language] ??= Object.create(null);
  (contexts[context] ??= Object.create(null))[original] = translation ?? original;
};

/** @type {Localize} */
const kn_localizeDefault = (language, context, original, translation) => {
  if (translationOf(language, context, original) === undefined) kn_localize(language, context, original, translation);
};

/** @type {(language: string, context: string, original: string) => string | undefined} */
const translationOf = (language, context, original) => ownEntry(ownEntry(ownEntry(kn_strings, language), context), original);

/** @type {(context: string, original: string) => string} */
const translate = (context, original) =>
  acceptedLanguages().map(language => translationOf(language, context, original)).find(found => found != null) ?? original;

/** @type {(context: string, original: string, ...values: unknown[]) => string} */
const translateAndFormat = (context, original, ...values) => kn_formatString(translate(context, original), values);

/** @param {string} context */
function helpersFor(context) {
  return {[`${context}$`]: translate.bind(null, context), [`${context}$_`]: translateAndFormat.bind(null, context)};
}

/** @param {string} context */
function kn_createContext(context) {
  Object.assign(globals, helpersFor(context));
}

// Other libraries use these names too, and one that came first keeps them.
for (const [name, helper] of Object.entries({...helpersFor(''), $$: translate, $$_: translateAndFormat})) globals[name] ??= helper;

Object.assign(globals, {kn_strings, kn_localize, kn_localizeDefault, kn_createContext});
