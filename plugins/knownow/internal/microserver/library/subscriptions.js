// The page's journal, the routes into it, and the handlers of their events.

/** @typedef {string | ((event: KnEvent) => void) | {onMessage: (event: KnEvent) => void}} Destination */
/** @typedef {{request: KnRequest, handler?: StatusHandler, made: boolean}} Subscription */

/** @type {Map<string, (event: KnEvent) => void>} by kn_route_location */
const eventHandlers = new Map();

/** @type {Map<string, Subscription>} by kn_uri */
const subscriptions = new Map();

/** @type {Set<string>} routes whose end has been asked for, and whose events may still arrive */
const ending = new Set();

const journalURL = absoluteTopic(setting('kn_tunnelURI') || `/who/${identity.userid.replace(/[^\p{L}\p{N}_-]|^kn_/gu, '_')}/s/${uniqueID()}/kn_journal`);
const tunnelID = setting('kn_tunnelID') || uniqueID();
const tunnelMaxAge = setting('kn_tunnelMaxAge');

const pageTunnel = new Tunnel({kn_from: localTopic(journalURL), kn_id: tunnelID, do_max_age: tunnelMaxAge, do_since_checkpoint: setting('kn_lastTag_')}, {
  onEvent: dispatch,
  onStatus: status => shielded(() => globals.kn_onTunnelStatus?.(status)),
  onStop: () => shielded(() => globals.kn_onTunnelStop?.()),
  onResume: restoreRoutes,
  onRefusal(status) {
    const cutOff = [...subscriptions.values()].filter(({made, request}) => made && leadsHere(request));
    for (const {handler} of cutOff) kn_doStatus(status, handler);
    if (subscriptions.size === 0) kn_doStatus(status);
  },
});

/** @param {KnRequest} request */
const leadsHere = request => absoluteTopic(String(request.kn_to)) === journalURL;

let journalRenewed = false;

/**
 * If the user signs in after the page has opened its journal, the router keeps the user's routes out of it. Once that
 * is deleted, the tunnel comes back with credentials and restores its routes, as after any long absence.
 * @type {typeof enqueue}
 */
function enqueueRoute(request, answer, tunnel) {
  return enqueue(request, status => {
    if (!leadsHere(request) || !status.status.startsWith('403') || !status.kn_payload.includes('opened without credentials')) {
      answer(status);
      return;
    }
    if (!journalRenewed) enqueue({do_method: 'delete_topic', kn_to: localTopic(journalURL)}, () => {});
    journalRenewed = true;
    enqueue(request, answer, tunnel);
  }, tunnel);
}

/** @param {KnEvent} event */
function dispatch(event) {
  trace('events', event);
  const uri = event.kn_route_location ?? '';
  const handle = eventHandlers.get(uri) ?? (ending.has(uri) ? () => {} : globals.kn_defaultOnMessage);
  if (handle) {
    shielded(() => handle(event));
  } else if (uri.includes('/kn_routes/')) {
    trace('routes', uri);
    unsubscribe(uri);
  }
}

/** @type {(uri: string, handle: (event: KnEvent, data: unknown) => void, data?: unknown) => void} */
const setHandler = (uri, handle, data) => { eventHandlers.set(uri, event => handle(event, data)); };

/** @param {string} uri */
const clearHandler = uri => { eventHandlers.delete(uri); };

/**
 * @param {Destination} destination
 * @returns {((event: KnEvent) => void) | null} null for a topic
 */
function handlerFor(destination) {
  if (typeof destination === 'function') return destination;
  if (typeof destination === 'string' && destination) {
    if (!destination.startsWith('javascript:')) return null;
    return /** @type {(event: KnEvent) => void} */ (new Function('event', destination.slice('javascript:'.length)));
  }
  if (typeof destination === 'object' && typeof destination?.onMessage === 'function') return event => destination.onMessage(event);
  throw new TypeError('kn.subscribe: the destination must be a function, an object with onMessage, a topic or a javascript: URL');
}

/**
 * @param {string} topic
 * @param {Destination} destination
 * @param {KnRequest | null} [options]
 * @param {StatusHandler} [handler]
 * @returns {string} the route's URI
 */
function subscribe(topic, destination, options, handler) {
  if (typeof topic !== 'string' || !topic) throw new TypeError('kn.subscribe: the topic must be a string that is not empty');
  const handle = handlerFor(destination);
  const id = String(options?.kn_id || uniqueID());
  const uri = String(options?.kn_uri || `${absoluteTopic(topic)}/kn_routes/${kn_escape(id)}`);
  const to = localTopic(handle ? journalURL : String(destination));
  const request = {...identity, ...options, do_method: 'route', kn_from: localTopic(topic), kn_to: to, kn_id: id, kn_uri: uri};
  const subscription = {request, handler, made: false};
  subscriptions.set(uri, subscription);
  if (handle) eventHandlers.set(uri, handle);
  enqueueRoute(request, status => {
    subscription.made = succeeded(status);
    if (!subscription.made && subscriptions.get(uri) === subscription) forget(uri);
    kn_doStatus(status, handler);
  }, handle ? pageTunnel : undefined);
  return uri;
}

/** @param {string} uri */
function forget(uri) {
  subscriptions.delete(uri);
  eventHandlers.delete(uri);
}

/**
 * @param {string} uri
 * @param {StatusHandler} [handler]
 */
function unsubscribe(uri, handler) {
  const [, from, id] = /^(.*)\/kn_routes\/(.+)$/s.exec(uri) ?? [];
  const route = subscriptions.get(uri)?.request ?? (id && {kn_from: localTopic(from), kn_id: kn_unescape(id)});
  if (!route) {
    queueMicrotask(() => kn_doStatus(localStatus('400 Bad Request', `${JSON.stringify(uri)} is not the URI of a route`), handler));
    return;
  }
  forget(uri);
  ending.add(uri);
  enqueue({do_method: 'route', kn_from: route.kn_from, kn_id: route.kn_id, kn_to: ''}, status => {
    ending.delete(uri);
    kn_doStatus(status, handler);
  });
}

/** @param {KnRequest} request has deleted a route, which must then not be restored */
function forgetRoute(request) {
  const topicOf = (/** @type {KnRequest} */ r) => absoluteTopic(String(r.kn_from));
  for (const [uri, {request: route}] of subscriptions) {
    if (route.kn_id === String(request.kn_id) && topicOf(route) === topicOf(request)) forget(uri);
  }
}

/** A restart of the router or a long absence ends routes. An update that changes nothing finds out which. */
function restoreRoutes() {
  for (const [uri, subscription] of subscriptions) {
    const {request, handler} = subscription;
    if (!leadsHere(request)) continue;
    enqueue({do_method: 'update_route', kn_from: request.kn_from, kn_id: request.kn_id}, found => {
      if (succeeded(found) || subscriptions.get(uri) !== subscription) return;
      if (!found.status.startsWith('404')) {
        kn_doStatus(found, handler);
        return;
      }
      const notice = {kn_gap: '-1', kn_route_location: uri, kn_routed_from: absoluteTopic(String(request.kn_from))};
      if (request.kn_expires && request.kn_expires !== 'infinity') {
        forget(uri);
        reportGap({...notice, kn_payload: 'the route had a kn_expires, and has ended'});
        return;
      }
      enqueue({...request, do_max_n: null, do_max_age: null, do_since_checkpoint: null}, status => {
        if (succeeded(status)) reportGap({...notice, kn_payload: 'the route had ended while the page was away, and has been made again'});
        else kn_doStatus(status, handler);
      });
    });
  }
}
