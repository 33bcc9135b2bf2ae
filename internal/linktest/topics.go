package linktest

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
)

// Native is a client of the broker that knows nothing of Espalier.
type Native struct {
	// Publish returns once the broker has the message.
	Publish func(topic, payload string)
	// Subscribe returns once the broker has the filter. Each message is its topic, a space and its payload.
	Subscribe func(filter string) <-chan string
}

// Heard waits for a message that a [Native] subscriber gets.
func Heard(t testing.TB, messages <-chan string) string {
	t.Helper()
	select {
	case m := <-messages:
		return m
	case <-time.After(Patience):
		t.Fatal("the native client heard nothing")
		return ""
	}
}

// TestTopics runs what every driver with topics must pass, beside a client that connect returns.
func TestTopics(t *testing.T, f Far, connect func(t *testing.T) Native) {
	for name, test := range map[string]func(*testing.T, Native){
		"PayloadsOfNativeClients": f.payloads, "NativeClientsGetOrdinaryMessages": f.ordinaryMessages,
		"RefusalsDoNotStall": f.refusals, "PushDown": f.pushDown, "FiltersChangeUnderLoad": f.changingFilters,
		"EventsAndTopicsAreExact": f.exact, "RawMessagesDoNotEcho": f.rawEchoes,
	} {
		t.Run(name, func(t *testing.T) { test(t, connect(t)) })
	}
}

// Topic writes a topic or a filter, given with slashes, * and **, as the broker does.
func (f Far) Topic(ours string) string {
	syntax := f.Driver.Topics
	return strings.NewReplacer("/", syntax.Separator, "**", syntax.Rest, "*", syntax.One).Replace(ours)
}

func (f Far) payloads(t *testing.T, native Native) {
	bridged := f.Start(t, f.With("remote", f.Topic("plant/sensors/**"), "local", "/sensors").Bridge("in")).Subscribe(`<filter/>`)
	dispatched := f.Start(t, f.With("prefix", "plant").Dispatcher()).Subscribe(`<topic>/sensors/*</topic>`)
	for payload, check := range map[string]func(*core.Event) bool{
		`{"celsius":21.5,"@topic":"/elsewhere"}`: func(e *core.Event) bool { return e.Get("celsius").Identical(core.FloatValue(21.5)) },
		`<event><celsius>21</celsius></event>`:   func(e *core.Event) bool { return e.Get("celsius").Equal(core.IntValue(21)) },
		"21.5": func(e *core.Event) bool {
			return e.Get("value").Identical(core.UntypedValue("21.5")) && string(e.Body) == "21.5"
		},
		"\x00\xff{": func(e *core.Event) bool { return len(e.Fields) == 0 && string(e.Body) == "\x00\xff{" },
		"":          func(e *core.Event) bool { return len(e.Fields)+len(e.Body) == 0 },
	} {
		native.Publish(f.Topic("plant/sensors/hall"), payload)
		for _, s := range []*core.Subscription{bridged, dispatched} {
			if e := NextEvent(t, s); e.Topic != "/sensors/hall" || !check(e) {
				t.Errorf("%q became %+v", payload, e)
			}
		}
	}
}

func (f Far) ordinaryMessages(t *testing.T, native Native) {
	heard := native.Subscribe(f.Topic("out/**"))
	const event = `{"@id":"e1","@topic":"/quotes/ACME","@time":"2026-01-05T09:30:00Z","price":101.5,"@body":"hello"}`
	mapped := f.With("remote", f.Topic("out/**"), "local", "/quotes")
	f.Start(t, mapped.Bridge("out")).Publish(`{"@topic":"/other"}` + event)
	topic, payload, _ := strings.Cut(Heard(t, heard), " ")
	var plain map[string]any
	ct.Must(t, json.Unmarshal([]byte(payload), &plain))
	ct.Equal(t, fmt.Sprint(topic, " ", plain["price"], " ", plain["@topic"]), f.Topic("out/ACME")+" 101.5 /out/ACME")

	f.Start(t, mapped.With("format", "xml").Bridge("out")).Publish(event)
	ct.Says(t, Heard(t, heard), f.Topic("out/ACME")+" <event", "101.5")
	f.Start(t, mapped.With("format", "raw").Bridge("out")).Publish(event)
	ct.Equal(t, Heard(t, heard), f.Topic("out/ACME")+" hello")
	f.Start(t, f.With("prefix", "out").Dispatcher()).Publish(event)
	ct.Equal(t, Heard(t, heard), f.Topic("out/quotes/ACME")+" "+event)
}

var noBad = core.InputFilter{Name: "noBad", New: func(*core.Setup) (core.Admit, error) {
	return func(_ *core.Tx, e *core.Event) (*core.Event, error) {
		if e.Has("bad") {
			return nil, core.Errorf(core.CodeRejected, "nothing bad here")
		}
		return e, nil
	}, nil
}}

func (f Far) refusals(t *testing.T, native Native) {
	for _, entry := range []string{f.Bridge("in"), f.Dispatcher()} {
		n := f.Start(t, entry+`<limits event="1KiB"/><inputFilters><filter use="noBad"/></inputFilters>`, noBad)
		s := n.Subscribe(`<filter/>`)
		for _, payload := range []string{`{"@id":"a"}`, `{"bad":1}`, strings.Repeat("x", 5000), `{"x":"` + strings.Repeat("x", 5000) + `"}`, `{"@id":"b"}`} {
			native.Publish("t", payload)
		}
		Expect(t, s, "a b")
		ct.Equal(t, n.Metric("link_refused_total"), 3)
		ct.Says(t, n.Log.String(), "nothing bad here", "1KiB")
		n.Close()
	}
}

func (f Far) pushDown(t *testing.T, native Native) {
	n := f.Start(t, f.Dispatcher())
	exact, wild := n.Subscribe(`<topic>/a/b</topic>`), n.Subscribe(`<filter><topic>/c/**</topic><GT name="n" value="0"/></filter>`)
	for i, topic := range []string{"a", "a/c", "b", "a/b/c", "a/b", "c", "c/d/e"} {
		native.Publish(f.Topic(topic), fmt.Sprintf(`{"@id":%q,"n":%d}`, topic, i))
	}
	Expect(t, exact, "a/b")
	Expect(t, wild, "c c/d/e")
	ct.Equal(t, n.Metric("link_received_total"), 3)

	wild.Close()
	n.Await("the broker to stop sending what is no longer wanted", func() bool {
		before := n.Metric("link_received_total")
		native.Publish("c", "unwanted")
		native.Publish(f.Topic("a/b"), `{"@id":"wanted"}`)
		Expect(t, exact, "wanted")
		return n.Metric("link_received_total") == before+1
	})
}

// changingFilters widens and narrows what is pushed down, while a steady subscriber must get each message once.
func (f Far) changingFilters(t *testing.T, native Native) {
	const count = 500
	n := f.Start(t, f.Dispatcher())
	steady, done := n.Subscribe(`<topic>/a/b</topic>`), make(chan struct{})
	go func() {
		defer close(done)
		for i := range count {
			native.Publish(f.Topic("a/b"), fmt.Sprintf(`{"@id":"%d"}`, i))
		}
	}()
	defer func() { <-done }()
	for i := range count {
		if i%10 == 0 {
			n.Subscribe([]string{`<topic>/a/*</topic>`, `<filter/>`, `<topic>/*/b</topic>`}[i%3]).Close()
		}
		Expect(t, steady, fmt.Sprint(i))
	}
}

func (f Far) exact(t *testing.T, _ Native) {
	sender := f.Start(t, f.Dispatcher())
	const attributes = `<attribute name="big" type="int">9007199254740993</attribute><attribute name="raw" type="bytes">00ff</attribute>`
	for i, topic := range []string{"", "plain", "/", "//a/", "/_", "/a b/c.d", "/+/#/>", "/$SYS/x", "/$JS/API", "/100%/%2F/%25", "/café/\t"} {
		extra := []string{"", `<reading>1.50</reading>`, `<attribute name="f" type="float">NaN</attribute>`}[i%3]
		sent := ct.Events(t, `<event id="e" time="2026-01-05T09:30:00.000000001Z">`+attributes+extra+`</event>`)[0]
		sent.Topic = topic
		root := core.NewElement("filter")
		if topic != "" {
			root = core.NewElement("topic")
			root.Text = topic
		}
		receiver := f.Start(t, f.Dispatcher())
		s, err := receiver.Session.Subscribe(t.Context(), core.Source{Root: core.NewElement("subscription").Add(root)})
		ct.Must(t, err)
		_, err = sender.Session.Publish(t.Context(), sent.Derive())
		ct.Must(t, err)
		if got := NextEvent(t, s); !got.Identical(sent) {
			t.Errorf("sent %+v, got %+v", sent, got)
		}
		receiver.Close()
	}
}

// rawEchoes has a native client say just what the bridge has said, which is no echo.
func (f Far) rawEchoes(t *testing.T, native Native) {
	n := f.Start(t, f.With("remote", "lamp", "format", "raw").Bridge("both"))
	s, heard := n.Subscribe(`<filter/>`), native.Subscribe("lamp")
	n.Publish(`{"@topic":"/lamp","value":"on"}`)
	ct.Equal(t, Heard(t, heard), "lamp on")
	native.Publish("lamp", "on")
	native.Publish("lamp", "off")
	for _, want := range []string{"on", "on", "off"} {
		ct.Equal(t, NextEvent(t, s).Get("value").String(), want)
	}
	n.Publish(`{"@topic":"/lamp","value":"last"}`)
	for _, want := range []string{"on", "off", "last"} {
		ct.Equal(t, Heard(t, heard), "lamp "+want)
	}
}
