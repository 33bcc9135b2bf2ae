// The kn object.

/** @type {Map<string, Tunnel>} those that the page has asked for besides its own, by journal */
const otherTunnels = new Map();

/**
 * @param {KnRequest} request
 * @param {StatusHandler} [handler]
 */
function openTunnel(request, handler) {
  const journal = absoluteTopic(String(request.kn_from ?? journalURL));
  if (journal === journalURL) {
    void pageTunnel.open().then(status => kn_doStatus(status, handler));
    return;
  }
  const tunnel = new Tunnel({...request, kn_from: localTopic(journal)}, {onEvent: dispatch, onStatus: status => kn_doStatus(status, handler)});
  otherTunnels.get(journal)?.close();
  otherTunnels.set(journal, tunnel);
  void tunnel.open();
}

/**
 * @param {KnRequest} request
 * @param {StatusHandler} [handler] gets each status whose kn_status_from has no handler of its own
 * @returns {boolean} whether the request was taken
 */
function submit(request, handler) {
  const {do_method: method, kn_to: to} = request;
  if (method === 'add_journal' || method === 'route' && (to == null || String(to).startsWith('javascript:'))) {
    openTunnel(request, handler);
    return true;
  }
  if (method === 'delete_route' || method === 'route' && to === '') forgetRoute(request);
  return enqueueRoute(request, status => {
    if (eventHandlers.has(status.kn_route_location)) dispatch(status);
    else kn_doStatus(status, handler);
  }, leadsHere(request) || leadsHere({kn_to: request.kn_status_to}) ? pageTunnel : undefined);
}

/**
 * @param {string} topic
 * @param {KnRequest | string} [event] a string is the payload
 * @param {StatusHandler} [handler]
 * @returns {string} its kn_id
 */
function publish(topic, event, handler) {
  if (typeof topic !== 'string' || !topic) throw new TypeError('kn.publish: the topic must be a string that is not empty');
  const headers = typeof event === 'object' ? event : {kn_payload: event};
  const id = String(headers?.kn_id ?? '') || uniqueID(); // by which the router squashes one that is sent again
  submit({...identity, ...headers, do_method: 'notify', kn_to: localTopic(topic), kn_id: id}, handler);
  return id;
}

/**
 * @param {string} topic
 * @param {HTMLFormElement} form
 * @param {StatusHandler} [handler]
 */
function publishForm(topic, form, handler) {
  const fields = [...new FormData(form)].map(([name, value]) => [name, typeof value === 'string' ? value : value.name]);
  return publish(topic, Object.fromEntries(fields), handler);
}

/**
 * @param {(KnRequest | string)[]} queue
 * @param {KnRequest | null} [options]
 * @param {StatusHandler} [handler]
 */
function sendQueue(queue, options, handler) {
  return submit({...options, do_method: 'batch', kn_batch: queue.map(one => typeof one === 'string' ? one : kn_encodeRequest(one))}, handler);
}

/** @param {{elements: KnEvent[]}} sent an event as the js format writes it */
function kn_sendCallback({elements}) {
  dispatch(Object.fromEntries(elements.map(e => [e.name ?? kn_utf8decode(e.nameU), e.value ?? kn_utf8decode(e.valueU)])));
}

const commandMethods = [
  'add_journal', 'add_notify', 'add_route', 'add_topic', 'batch', 'clear_topic', 'delete_notify', 'delete_route', 'delete_topic',
  'notify', 'route', 'set_topic_property', 'update_notify', 'update_route',
].map(method => [
  method.toUpperCase(),
  (/** @type {KnRequest} */ options, /** @type {StatusHandler} */ handler) =>
    submit({...method === 'notify' || method === 'add_notify' ? {kn_id: uniqueID()} : {}, ...options, do_method: method}, handler),
]);

globals.kn = {
  ...Object.fromEntries(commandMethods),
  publish, publishForm, subscribe, unsubscribe, sendQueue, setHandler, clearHandler, setFilter,
  filter: filterEvent, iw: kn_inspectInWindow,
  ownerWindow: self, leaderWindow: self, tunnelID, tunnelMaxAge, tunnelURI: journalURL,
  get userid() { return identity.userid; },
  set userid(name) { identity.userid = name; },
  get displayname() { return identity.displayname; },
  set displayname(name) { identity.displayname = name; },
  get lastError() { return lastError; },
  get lastTag_() { return pageTunnel.checkpoint; },
  disconnect() { for (const tunnel of [pageTunnel, ...otherTunnels.values()]) tunnel.close(); },
};

Object.assign(globals, {
  kn_publish: publish, kn_publishForm: publishForm, kn_subscribe: subscribe, kn_unsubscribe: unsubscribe,
  kn_sendCallback, kn__submitRequest: submit, kn__restartTunnel: () => pageTunnel.restart(),
});

// A browser has few connections for each host, so a page that shows no wish for events holds none.
if (setting('kn_tunnelURI') || globals.kn_defaultOnMessage || globals.kn_onTunnelStatus) void pageTunnel.open();
