package knownow_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/filters/attributes"
	"github.com/espalier-pubsub/espalier/filters/libxml2"
	"github.com/espalier-pubsub/espalier/filters/xslt"
	"github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/sharedtest"
	"github.com/espalier-pubsub/espalier/internal/wasmtest"
	"github.com/espalier-pubsub/espalier/plugins/knownow/internal/kntest"
	"github.com/espalier-pubsub/espalier/plugins/subscription/correlation"
	"github.com/espalier-pubsub/espalier/plugins/wasm"
)

// picky drops the payload "drop" and refuses the payload "refuse".
var picky = core.OutputFilter{
	Name: "picky", Params: core.Params{core.Duration("timeout").Default("1s").Positive()},
	New: func(*core.Setup) (core.Release, error) {
		return func(_ *core.Subscription, events []*core.Event) ([]*core.Event, error) {
			switch string(events[0].Body) {
			case "drop":
				return nil, nil
			case "refuse":
				return nil, core.Errorf(core.CodeRejected, "it asked for it")
			}
			return events, nil
		}, nil
	},
}

func TestATopicsFilterSeesEachEventHoweverItComes(t *testing.T) {
	r := start(t, "", attributes.Set, picky)
	r.OK("set_topic_property", "kn_to", "/a", "kn_filtername", "/kn_filters/set", "kn_filterparams", "name=colour&value=red")
	r.OK("set_topic_property", "kn_to", "/a", "kn_max_queue_size", "9")
	r.OK("route", "kn_from", "/feed", "kn_to", "/a")
	native, u := subscribe(t, r, "", `<filter><EQ name="colour" value="red"/></filter>`), r.Subscribe("/a")
	r.Notify("/a", "posted")
	r.Notify("/feed", "routed")
	must(t, publish(t, r, "", event("/a", "native")))
	equal(t, values(u.Drain(), "colour"), "red red red")
	equal(t, len(configtest.Received(t, native)), 3)

	r.OK("notify", "kn_to", "/kn_subtopics", "kn_id", "a", "kn_filtername", "picky", "kn_filterparams", "")
	r.Notify("/a", "drop")
	r.Expect(400, "it asked for it", "notify", "kn_to", "/a", "kn_payload", "refuse")
	r.OK("set_topic_property", "kn_to", "/a", "kn_filtername", "")
	r.Notify("/a", "refuse")
	u.Expect("refuse")
}

func TestARoutesFilterChangesOnlyWhatCrossesIt(t *testing.T) {
	r := start(t, "", attributes.Remove, picky)
	r.Notify("/a", "old", "secret", "1")
	bare := r.Subscribe("/a", "kn_filtername", "remove", "kn_filterparm", "secret", "do_max_n", "1")
	choosy, plain := r.Subscribe("/a", "kn_filtername", "picky", "kn_id", "c"), r.Subscribe("/a")
	r.Notify("/a", "drop", "secret", "2")
	r.Notify("/a", "refuse", "secret", "3")
	got := bare.Drain()
	equal(t, values(got, "kn_payload")+"|"+values(got, "secret"), "old drop refuse|  ")
	equal(t, values(plain.Drain(), "secret"), "2 3")
	got = choosy.Drain()
	equal(t, values(got, "kn_gap")+" "+values(got, "kn_route_id"), "1 c")
	says(t, got[0].Get("kn_payload"), "it asked for it")
	r.Retains("/kn_filters/kn_filters", "reserve remove picky")
}

func TestAttachedFiltersAreBounded(t *testing.T) {
	r := start(t, `filters="1"`, attributes.Set, picky)
	attach := func(params string, headers ...string) string {
		form := kntest.Form("kn_filtername", "picky", "kn_filterparams", params, "kn_response_format", "simple")
		return r.Read(r.Do("POST", "/a", "do_method=add_topic&"+form.Encode(), headers...))
	}
	remote := []string{"X-Forwarded-For", "127.0.0.2"}
	says(t, attach("timeout=1h", remote...), "status: 403", "only an administrator may raise timeout")
	says(t, attach("timeuot=1s"), "status: 400", "timeuot")
	says(t, attach("timeout=5ms", remote...), "status: 200")
	r.Expect(413, `"knownow" filters`, "route", "kn_from", "/a", "kn_to", "/b", "kn_filtername", "picky")
	r.OK("delete_topic", "kn_to", "/a")
	r.OK("add_topic", "kn_to", "/a", "kn_filtername", "set", "kn_filterparams", `<filter name="@topic" value="/elsewhere"/>`)
	r.Expect(403, "may not readdress", "notify", "kn_to", "/a")
}

func TestAFilterMayBeReplacedAtTheLimit(t *testing.T) {
	r := start(t, `filters="2"`, attributes.Set)
	u := r.Subscribe("/b")
	for _, value := range []string{"1", "2"} {
		r.OK("add_topic", "kn_to", "/a", "kn_filtername", "set", "kn_filterparams", "name=topic&value="+value)
		r.OK("route", "kn_from", "/a", "kn_to", "/b", "kn_id", "r", "kn_filtername", "set", "kn_filterparams", "name=route&value="+value)
	}
	r.OK("update_route", "kn_from", "/a", "kn_id", "r", "kn_expires", "+60")
	r.Notify("/a", "")
	got := u.Next()
	equal(t, got.Get("topic")+got.Get("route"), "22")
	r.Expect(413, `"knownow" filters`, "add_topic", "kn_to", "/b", "kn_filtername", "set", "kn_filterparams", "name=a&value=b")
	r.Expect(413, `"knownow" filters`, "route", "kn_from", "/a", "kn_to", "/b", "kn_filtername", "set", "kn_filterparams", "name=a&value=b")
}

func TestXSLTServesAsAFilter(t *testing.T) {
	if !libxml2.Available {
		t.Skip("it needs the build tag libxml2")
	}
	const sheet = `<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform"><xsl:output method="text"/>
<xsl:param name="unit"/><xsl:template match="/"><xsl:value-of select="concat(sum(//@price), $unit)"/></xsl:template></xsl:stylesheet>`
	r := kntest.Start(t, kntest.Options{
		Body: service(`filterFolder="sheets"`), Known: []core.Component{xslt.Input, xslt.Output},
		Folder: folder(t, map[string]string{"sheets/total.xsl": sheet, "private.xsl": sheet}),
	})
	r.Expect(403, "outside the folder", "route", "kn_from", "/a", "kn_to", "/b", "kn_filtername", "xslt", "kn_filterparams", "../private.xsl")
	short := r.Subscribe("/a", "kn_filtername", "xslt", "kn_filterparams", "total.xsl")
	long := r.Subscribe("/a", "kn_filtername", "xslt", "kn_filterparams", `<filter file="total.xsl"><param name="unit" value="EUR"/></filter>`)
	r.Notify("/a", `<order><item price="2"/><item price="3"/></order>`, "content-type", "application/xml")
	short.Expect("5")
	got := long.Next()
	equal(t, got.Get("kn_payload"), "5EUR")
	says(t, got.Get("content-type"), "text/plain")
}

func TestWasmServesAsAFilter(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	wasmtest.Build(t, filepath.Join(sharedtest.Root(), "examples", "wasm"), filepath.Join(dir, "cards.wasm"))
	r := kntest.Start(t, kntest.Options{Body: `<pack use="wasm" file="cards.wasm" spare="true" timeout="10s"/>`, Known: []core.Component{wasm.Wasm}, Folder: dir})
	r.OK("add_topic", "kn_to", "/cards", "kn_filtername", "digits", "kn_filterparams", "name=card")
	for _, topic := range []string{"/cards", "/plain"} {
		r.Notify(topic, "", "card", "12-34 56")
	}
	r.Expect(400, "card is not a number", "notify", "kn_to", "/cards", "card", "x")
	equal(t, values(r.Retained("/cards"), "card")+"|"+values(r.Retained("/plain"), "card"), "123456|12-34 56")
}

func TestARouteMayCarryASubscription(t *testing.T) {
	fragile := core.Predicate{Tag: "fragile", Standalone: true, New: func(*core.Build) (core.Condition, error) {
		return core.Condition{Holds: func(*core.Event) bool { panic("broken") }}, nil
	}}
	r := kntest.Start(t, kntest.Options{
		Body: `<subscription><plugin use="then"/><plugin use="fragile"/></subscription>`, Known: []core.Component{correlation.Then, fragile},
	})
	r.Notify("/a", "old fall", "price", "5")
	const rebound = `<then><filter><LT name="price" value="10"/></filter><filter><GT name="price" value="100"/></filter></then>`
	u := r.Subscribe("/a", "kn_subscription", rebound, "do_max_age", "infinity")
	r.Notify("/b", "elsewhere", "price", "200")
	r.Notify("/a", "flat", "price", "50")
	r.Notify("/a", "rise", "price", "101")
	u.Expect("old fall rise")

	r.Expect(400, "<notification>", "route", "kn_from", "/a", "kn_to", "/b", "kn_subscription", `<subscribe><filter/><notification><push/></notification></subscribe>`)
	u = r.Subscribe("/c", "kn_subscription", "<fragile/>")
	r.Notify("/c", "")
	notice := u.Next()
	equal(t, notice.Get("kn_gap") == "-1" && strings.Contains(notice.Get("kn_payload"), "broken"), true)
	r.Retains("/c/kn_routes", "")
}
