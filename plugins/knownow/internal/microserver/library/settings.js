// What the page's address, its window and the router say before the library starts.

/** @param {string} name of a property of the window, which the manual has in UTF-8 */
function windowSetting(name) {
  if (globals[name] == null) return undefined;
  const written = String(globals[name]);
  const decoded = kn_utf8decode(written);
  return decoded.includes('\uFFFD') ? written : decoded;
}

/**
 * @param {string} query
 * @returns {Record<string, string | boolean>}
 */
function parseArguments(query) {
  return Object.fromEntries(query.replace(/^\?/, '').split(/[&;]/).filter(Boolean).map(pair => {
    const [name, ...value] = pair.split('=').map(kn_unescape);
    return value.length > 0 ? [name, value.join('=')] : name.startsWith('kn_') ? [name, true] : ['kn_topic', name];
  }));
}

const kn_argv = parseArguments(windowSetting('kn_queryString') ?? location.search);

/** @param {string} name */
function setting(name) {
  const given = kn_argv[name];
  return typeof given === 'string' ? given : windowSetting(name);
}

/**
 * @param {string | boolean | undefined} flags
 * @param {string} [flag]
 */
function hasFlag(flags, flag) {
  return Boolean(flags) && (flag === undefined || String(flags).split(',').some(word => ['all', flag].includes(word.trim())));
}

/** @param {string} [flag] */
const kn__debug = flag => hasFlag(kn_argv.kn_debug, flag);

/** @param {string} [flag] */
const kn__options = flag => hasFlag(kn_argv.kn_options ?? windowSetting('kn_defaultOptions'), flag);

/** @param {string | boolean} flags */
const kn_debug = (flags = true) => { kn_argv.kn_debug = flags; };

/** @param {string | boolean} flags */
const kn_options = (flags = true) => { kn_argv.kn_options = flags; };

/**
 * @param {string} flag of kn_debug
 * @param {unknown} what
 */
function trace(flag, what) {
  if (kn__debug(flag)) console.debug('kn %s:', flag, what);
}

/** The page's address has no say in this: a link could then send the user's events elsewhere. */
const routerURL = (() => {
  const script = document.currentScript;
  const url = new URL(windowSetting('kn_server') ?? '/kn', script instanceof HTMLScriptElement && script.src || location.href);
  return url.origin + url.pathname.replace(/\/+$/, '');
})();

/** @param {string} topic */
function absoluteTopic(topic) {
  return topic.includes('://') ? topic : `${routerURL}/${topic}`.replace(/(?<!:)\/{2,}/g, '/').replace(/\/$/, '');
}

/** @param {string} topic as the router knows it, which behind a proxy is not by the page's URL for it */
function localTopic(topic) {
  return `${topic}/`.startsWith(`${routerURL}/`) ? topic.slice(routerURL.length) || '/' : topic;
}

const identity = {userid: setting('kn_userid') || 'anonymous', displayname: setting('kn_displayname') || 'Anonymous User'};

Object.assign(globals, {
  kn_argv, kn_debug, kn__debug, kn_options, kn__options,
  kn_server: routerURL, kn_blank: `${routerURL}?do_method=blank`, kn_userid: identity.userid, kn_displayname: identity.displayname,
});
