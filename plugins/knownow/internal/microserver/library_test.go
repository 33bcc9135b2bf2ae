package microserver_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier/internal/browsertest"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/servetest"
	"github.com/espalier-pubsub/espalier/plugins/knownow/internal/kntest"
)

func TestHelpers(t *testing.T) {
	r := startWithPages(t)
	b := browsertest.Open(t, siteOf(r)+"/?/a/b;color=red&color=gr%C3%BCn+x=y;kn_debug;kn_options=single;kn_lang=de;kn_userid=Zo%C3%AB%2F1;kn_server=/elsewhere")
	for _, c := range [][2]string{
		{`[kn_argv.kn_topic, kn_argv.color, kn_argv.kn_debug === true, kn.userid]`, "/a/b,grün x=y,true,Zoë/1"},
		{`[kn_server, /\/kn\/who\/Zoë_1\/s\/\w{32}\/kn_journal$/.test(kn.tunnelURI)]`, r.URL + ",true"},
		{`[kn__debug(), kn__debug('posts'), kn__options('single'), (kn_debug('all'), kn__debug('posts')), (kn_debug(''), kn__debug())]`, "true,false,true,true,false"},
		{`kn_escape('a b+é😀\ud800')`, "a%20b%2B%C3%A9%F0%9F%98%80%EF%BF%BD"},
		{`kn_unescape('a+b%2B%c3%a9%FF%zz')`, "a b+é\uFFFD%zz"},
		{`kn_utf8decode('\xc3\xa9\xf0\x9f\x98\x80')`, "é😀"},
		{`kn_encodeRequest({a: 'x;y', b: '', c: null})`, "a=x%3By&b="},
		{`[kn_charCodesFromString('a😀'), kn_stringFromCharCode(0x1F600, KN.utf16max + 1)]`, "97,128512,😀\uFFFD"},
		{`kn_htmlEscape('<a b="\'&😀">')`, "&lt;a b=&quot;&#39;&amp;&#128512;&quot;&gt;"},
		{`kn_formatString('%{who} has 5%% of %{what}', {who: '%{what}'})`, "%{what} has 5% of %{what}"},
		{`['c', '../c', '/c/./d', '..', '../../../c', ''].map(p => kn_resolvePath('/x/a/b', p))`, "/x/a/c,/x/c,/c/d,/x/,/c,/x/a/b"},
		{`kn_inspectAsHTML(kn__object('<', 1, 'o', {p: {}}), 2)`, "<pre>{\n  &lt;: 1\n  o: {\n    p: {&#8230;}\n  }\n}</pre>"},
		{`(kn_localize('de-AT', '', 'Hi %{0}', 'Servus %{0}'), kn_localizeDefault('de-AT', '', 'Hi %{0}', 'no'), [$_('Hi %{0}', 7), $('constructor')])`, "Servus 7,constructor"},
		{`(kn_createContext('shop'), ['fr', 'it', 'es'].forEach(l => kn_localize(l, 'shop', 'Pear', l)), kn_argv.kn_lang = 'es;q=0, fr;q=0.5, it-CH;q=0.8', [shop$('Pear'), $$('', 'Pear')])`, "it,Pear"},
		{`(['text/a', 'text/*+xml', 'text/*', '*/*+xml'].forEach(type => kn.setFilter(type, () => type)),
			['text/a+xml', 'text/b+xml', '', 'image/svg+xml', 'image/png'].map(type => kn.filter({'content-type': type, kn_payload: 'raw'})))`, "text/a,text/*+xml,text/*,*/*+xml,raw"},
		{`(kn.setFilter('x/date', Date), kn.filter({'Content-Type': 'X/Date; a=b', kn_payload: '2020-02-03T00:00Z'}).getUTCFullYear())`, "2020"},
	} {
		if got := b.Eval(c[0]); got != c[1] {
			t.Errorf("%s\nis %q, not %q", c[0], got, c[1])
		}
	}
	ct.Equal(t, r.Metric("knownow_tunnels"), 0)
}

func TestCommandsAndTheirStatuses(t *testing.T) {
	r := startWithPages(t)
	b := browsertest.Open(t, siteOf(r))

	ct.Equal(t, b.Eval(`(async () => {
		window.uri = kn.subscribe('/t', {onMessage(e) { window.last = e; keep(e); }});
		kn.subscribe('/t', 'javascript:window.scripted = event.kn_payload');
		const heard = [], handler = {onSuccess: () => heard.push('ok'), onError: e => heard.push(e.status)};
		window.id = kn.publishForm('/t', document.forms[0], handler);
		kn.publish('/t%', {}, handler);
		kn.unsubscribe('nonsense', {...handler, onStatus: () => {}});
		await statusOf('ADD_TOPIC', {kn_to: '/u'});
		return heard;
	})()`), "ok,400 Bad Request")
	b.Is(`[got, window.scripted, window.last?.kn_id === id]`, "typed,typed,true")
	ct.Equal(t, b.Eval(`[last.elements, last.ticked, last.unticked, last.button, last.userid]`), "shadowed,on,,,anonymous")

	ct.Equal(t, b.Eval(`Promise.all([
		codeOf('unsubscribe', uri),
		codeOf('ADD_NOTIFY', {kn_to: '/u', kn_id: 'a', kn_payload: 'one'}), codeOf('UPDATE_NOTIFY', {kn_to: '/u', kn_id: 'a', kn_payload: 'two'}),
		codeOf('DELETE_NOTIFY', {kn_to: '/u', kn_id: 'b'}), codeOf('CLEAR_TOPIC', {kn_to: '/t'}),
		codeOf('sendQueue', [{kn_to: '/u', kn_payload: 'a&b'}, 'kn_to=/u;kn_payload=c'], null),
		codeOf('UPDATE_ROUTE', {kn_from: '/u', kn_id: 'none'}), codeOf('SET_TOPIC_PROPERTY', {kn_to: '/u', colour: 'red'}),
		codeOf('ADD_JOURNAL', {kn_from: '/who/else/kn_journal'}), codeOf('ADD_JOURNAL', {kn_from: '/plain'}),
	])`), "200,200,200,404,200,200,404,200,200,400")
	r.Retains("/u", "two a&b c")
	r.Retains("/t", "")
	ct.Equal(t, len(r.Retained("/t/kn_routes")), 1)

	// A route that the page does not know is ended, and a handler that throws stops nothing.
	r.OK("route", "kn_from", "/stray", "kn_to", b.Eval("kn.tunnelURI"))
	routes := r.Metric("knownow_routes")
	r.Notify("/stray", "x")
	r.Await("knownow_routes", routes-1)
	b.ExpectComplaint("clumsy")
	b.Eval(`(got = [], kn.subscribe('/u', e => { keep(e); throw new Error('clumsy'); }, {do_max_n: 2}))`)
	b.Is(`[got, kn.lastError?.message.includes('clumsy')]`, "a&b,c,true")

	ct.Says(t, b.Eval(`statusOf('publish', '/t', 'x'.repeat(17 << 20))`), "429", "16 MiB")
}

func TestRandomTextComesBackUnchangedAndInOrder(t *testing.T) {
	b := browsertest.Open(t, newNetwork(t, startWithPages(t)).URL)
	b.Eval(`(() => {
		let seed = 1;
		const below = n => (seed = seed * 48271 % 2147483647) % n;
		const pieces = [...' \n\r\0\t=:;&%+"\'\\é€😀\ufeff\x85', '=3D', '%41', '\n\n', '12\n', '</script>', ` + browsertest.Quoted(markup) + `];
		const text = () => Array.from({length: below(8)}, () => pieces[below(pieces.length)]).join('');
		window.sent = Array.from({length: 150}, (_, i) => ({['h' + text()]: text(), kn_payload: text().repeat(i === 70 ? 20000 : 1)}));
		kn.subscribe('/text', e => got.push(e));
		sent.forEach(e => kn.publish('/text', e));
	})()`)
	b.Is("got.length", "150")
	ct.Equal(t, b.Eval(`JSON.stringify(sent.filter((e, i) => Object.keys(e).some(name => got[i][name] !== e[name])))`), "[]")
	ct.Equal(t, b.Eval(`sent.map(e => e.kn_payload).filter(text => kn_unescape(kn_escape(text)) !== text ||
		new DOMParser().parseFromString('<p>.' + kn_htmlEscape(text), 'text/html').body.textContent !== '.' + text.replaceAll('\0', '')).length`), "0")
}

func TestABrokenNetworkLosesNothingSilently(t *testing.T) {
	r := startWithPages(t)
	n := newNetwork(t, r)
	b := browsertest.Open(t, n.URL)
	ct.Equal(t, b.Eval(`codeOf('subscribe', '/t', keep, {do_max_n: 5})`), "200")

	// The router takes these for sent: an event, and the status of a request.
	n.swallow.Store(true)
	r.Notify("/t", "swallowed")
	servetest.Await(t, "the event's write", func() bool { return n.swallowed.Load() > 0 })
	b.Eval(`void (window.pending = codeOf('publish', '/t', 'unanswered'))`)
	r.Await("knownow_events", 2)
	n.cut()
	r.Await("knownow_tunnels", 0)
	r.Notify("/t", "meanwhile")
	n.mend()
	ct.Equal(t, b.Eval("pending"), "200")
	r.Notify("/t", "after")
	b.Is(`[got, gaps.length, stops]`, "swallowed,unanswered,meanwhile,after,0,1")

	// A tunnel that falls silent is given up.
	b.Eval(`(got = [], kn_keepAlive = 0.01, kn_onTunnelStop = () => { kn_keepAlive = 30; stops++; })`)
	r.Notify("/t", "last word")
	b.Is("stops", "2")
	r.Notify("/t", "again")
	b.Is(`[got, gaps.length]`, "last word,again,0")

	for i, lose := range []func(){
		func() { r.Clock.Advance(2 * time.Minute); r.Await("knownow_routes", 0) }, // the journal goes stale
		func() { r = startWithPages(t); n.router.Store(r) },                       // the router starts afresh
	} {
		n.cut()
		r.Await("knownow_tunnels", 0)
		lose()
		r.Notify("/t", "lost")
		b.Eval(`(got = [], gaps = [])`)
		n.mend()
		b.Is(`gaps.map(e => e.kn_gap + ' ' + e.kn_route_location.includes('/t/kn_routes/')).sort()`, "-1 false,-1 true")
		r.Notify("/t", fmt.Sprint(i))
		b.Is("got", fmt.Sprint(i))
	}
}

func TestOnlyAnAllowedOriginMayUseTheRouter(t *testing.T) {
	page := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, "testdata/pages/aids.js") })
	allowed, other := httptest.NewServer(page), httptest.NewServer(page)
	defer allowed.Close()
	defer other.Close()
	r := kntest.Start(t, kntest.Options{Body: `<allow origin="` + allowed.URL + `"/>`})
	load := `new Promise(resolve => document.head.append(Object.assign(document.createElement('script'),
		{src: '` + r.URL + `/?do_method=lib', onload: () => resolve('loaded'), onerror: () => resolve('refused')})))`

	ct.Equal(t, browsertest.Open(t, other.URL).Eval(load), "refused")
	b := browsertest.Open(t, allowed.URL)
	ct.Equal(t, b.Eval(load), "loaded")
	ct.Equal(t, b.Eval(`new Promise(resolve => { kn.subscribe('/t', e => resolve(e.kn_payload)); kn.publish('/t', 'across'); })`), "across")
}

func TestAskingWhetherARouteIsThereLeavesItsSubscriptionAlone(t *testing.T) {
	r := kntest.Start(t, kntest.Options{})
	r.Subscribe("/t", "kn_id", "mine")
	before := r.Broker().Subscriptions()[0]
	r.OK("update_route", "kn_from", "/t", "kn_id", "mine")
	ct.Equal(t, r.Broker().Subscriptions()[0], before)
	r.Expect(http.StatusNotFound, "no route", "update_route", "kn_from", "/t", "kn_id", "other")
}
