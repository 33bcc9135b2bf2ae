// The smallest library that publishes and subscribes: one tunnel of the js format, in a hidden frame.
"use strict";
(() => {
  /** @typedef {Record<string, string>} Headers */
  const server = new URL(self.kn_server, location.href).href;
  const unique = () => crypto.getRandomValues(new Uint32Array(3)).join("");
  const journal = `${server}/who/anonymous/s/${unique()}/kn_journal`;
  /** @type {Map<string, (event: Headers) => void>} */
  const handlers = new Map();
  /** @param {string} bytes */
  const decode = (bytes) => new TextDecoder().decode(Uint8Array.from(bytes, (c) => c.charCodeAt(0)));
  /** @type {Promise<unknown>} */
  let last = Promise.resolve();
  /** Requests go one after another, so that they keep their order. @param {Headers} form */
  const send = (form) => {
    const post = () => fetch(server, { method: "POST", body: new URLSearchParams(form) });
    last = last.then(post, post);
  };

  /** @param {{elements: Headers[]}} sent */
  self.kn_sendCallback = ({ elements }) => {
    const event = Object.fromEntries(elements.map((e) => [e.name ?? decode(e.nameU), e.value ?? decode(e.valueU)]));
    handlers.get(event.kn_route_location)?.(event);
  };

  self.kn = {
    /** @param {string} topic @param {Headers} event */
    publish(topic, event) {
      const form = { kn_id: unique(), ...event, do_method: "notify", kn_to: topic };
      send(form);
      return form.kn_id;
    },
    /** @param {string} topic @param {(event: Headers) => void} handler @param {Headers} [options] */
    subscribe(topic, handler, options) {
      if (handlers.size === 0) {
        const src = `${journal}?do_method=route`;
        document.documentElement.append(Object.assign(document.createElement("iframe"), { hidden: true, src }));
      }
      const id = unique();
      const uri = `${server}${topic}/kn_routes/${id}`;
      handlers.set(uri, handler);
      send({ ...options, do_method: "route", kn_from: topic, kn_to: journal, kn_id: id, kn_uri: uri });
      return uri;
    },
  };
})();
