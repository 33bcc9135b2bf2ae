package linktest

import (
	"fmt"
	"html"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier/adapters/link"
	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
)

// FlatNative is a client of a broker with flat notifications that knows nothing of Espalier.
type FlatNative struct {
	// Publish returns once the broker has the notification, whose values are strings and numbers.
	Publish func(attributes ...core.Field)
	// Subscribe returns once the broker has a filter for those that have the attribute.
	Subscribe func(name string) <-chan []core.Field
}

// TestFlat runs what every driver of a broker with flat notifications must pass, beside a client that connect returns.
func TestFlat(t *testing.T, f Far, connect func(t *testing.T) FlatNative) {
	for name, test := range map[string]func(*testing.T, FlatNative){
		"NativeClientsExchangeOrdinaryNotifications": f.ordinaryNotifications, "EventsAreExact": f.exactThoughFlat,
		"PushDownLosesNothing": f.pushDownLosesNothing, "PushDownSparesTheLink": f.pushDownSpares,
		"FiltersChangeUnderLoad": f.changingContentFilters, "RefusalsDoNotStall": f.flatRefusals,
	} {
		t.Run(name, func(t *testing.T) { test(t, connect(t)) })
	}
}

func text(name, value string) core.Field {
	return core.Field{Name: name, Value: core.StringValue(value)}
}

func number(name string, n int) core.Field {
	return core.Field{Name: name, Value: core.IntValue(int64(n))}
}

func withID(id string, attributes ...core.Field) []core.Field {
	return append(slices.Clip(attributes), text("espalier.id", id))
}

func (f Far) ordinaryNotifications(t *testing.T, native FlatNative) {
	heard := native.Subscribe("price")
	for _, entry := range []string{f.Dispatcher(), f.Bridge("both")} {
		n := f.Start(t, entry)
		s := n.Subscribe(`<filter/>`)
		n.Publish(`{"@id":"e1","@topic":"/quotes","symbol":"ACME","price":101.5,"lot":7}`)
		Expect(t, s, "e1")
		var sent []core.Field
		select {
		case sent = <-heard:
		case <-time.After(Patience):
			t.Fatal("the native client heard nothing")
		}
		shown := core.RecordValue(sent...).String()
		ct.Says(t, shown, "symbol=ACME", "price=101.5", "lot=7", "espalier.topic=/quotes")
		ct.Equal(t, strings.Contains(shown, "espalier.exact"), false)

		native.Publish(text("a", `"café" \`), number("b", 1<<40))
		want := core.RecordValue(text("a", `"café" \`), number("b", 1<<40))
		ct.Equal(t, core.RecordValue(NextEvent(t, s).Fields...).Identical(want), true)

		native.Publish(slices.DeleteFunc(sent, func(a core.Field) bool { return a.Name == "price" })...)
		answer := NextEvent(t, s) // a changed copy is no echo
		ct.Equal(t, fmt.Sprint(answer.Topic, " ", core.RecordValue(answer.Fields...), " ", answer.ID == "e1"), "/quotes {lot=7 symbol=ACME} false")
		n.Close()
	}
}

var (
	flatNames = []string{"a", "a", "a", "a", "b", "b", "r.x", "string", "a b", `a") || ("`, "é", "9", "espalier.id", "a_2"}
	flatTexts = []string{
		"", "a", "ab", "abc", "b", "é", "aéb", "true", "false", "7", "007", "10", "-1", "0.1", "1.50", "2.5", "1e21", "9007199254740993",
		`a" || "'\`, `"} filter{`, "a\nb", strings.Repeat("ab", 100),
	}
	flatNumbers = []core.Value{
		core.IntValue(0), core.IntValue(1), core.IntValue(7), core.IntValue(10), core.IntValue(-1), core.IntValue(1<<53 + 1), core.IntValue(1<<32 + 7),
		core.IntValue(math.MinInt64), core.IntValue(math.MaxInt64), core.FloatValue(7), core.FloatValue(0.1), core.FloatValue(1.5), core.FloatValue(2.5),
		core.FloatValue(1e21), core.FloatValue(1 << 53), core.FloatValue(math.Nextafter(10, 0)), core.FloatValue(-1.2345678901234567e-5),
	}
	flatOddities = []core.Value{
		core.BoolValue(true), core.BoolValue(false), core.BytesValue([]byte("ab")), core.BytesValue([]byte{0, 255}), core.StringValue("a\x00"), core.NullValue(),
		core.FloatValue(math.NaN()), core.FloatValue(math.Inf(-1)), core.FloatValue(math.MaxFloat64), core.FloatValue(5e-324), core.FloatValue(math.Copysign(0, -1)),
	}
	flatTopics = []string{"", "/a", "a", "/a/b", "a/b/c", "/é/b", "/ab"}
)

type flatSampler struct{ *rand.Rand }

func pick[T any](s flatSampler, choices ...T) T { return choices[s.IntN(len(choices))] }

func (s flatSampler) plain() core.Value {
	return pick(s, pick(s, flatNumbers...), core.StringValue(pick(s, flatTexts...)))
}

func (s flatSampler) event(id string) *core.Event {
	e := &core.Event{ID: id, Time: time.Unix(1, 1).UTC(), Topic: pick(s, flatTopics...), Body: pick(s, nil, nil, []byte("body"), []byte{255, 0})}
	for range 1 + s.IntN(2) {
		v := pick(s, s.plain(), s.plain(), s.plain(), pick(s, flatOddities...), core.FloatValue(s.NormFloat64()*math.Pow10(s.IntN(30)-10)), core.UntypedValue(pick(s, "7", "1e1", "true", "1.50")))
		v = pick(s, v, v, v, v, v, core.ListValue(s.plain(), v), core.RecordValue(core.Field{Name: "x", Value: v}))
		e.Fields = append(e.Fields, core.Field{Name: pick(s, flatNames...), Value: v})
	}
	slices.SortStableFunc(e.Fields, func(a, b core.Field) int { return strings.Compare(a.Name, b.Name) })
	return e
}

func (s flatSampler) subscription() string {
	var predicates string
	for range pick(s, 1, 1, 1, 2) {
		name, operand := html.EscapeString(pick(s, flatNames...)), html.EscapeString(pick(s, flatTexts...))
		typed := pick(s, pick(s, flatNumbers...), core.BoolValue(true))
		predicates += pick(s,
			fmt.Sprintf(`<%s name="%s" value="%s"/>`, pick(s, "EQ", "EQ", "NE", "LT", "LE", "GT", "GE", "PF", "SF", "SS"), name, operand),
			fmt.Sprintf(`<%s name="%s" value="%s"/>`, pick(s, "EQ", "LT", "GE", "ANY"), name, operand),
			fmt.Sprintf(`<%s name="%s" value="%s" type="%s"/>`, pick(s, "EQ", "LT", "LE", "GT", "GE"), name, typed, typed.Type()),
			"<topic>"+pick(s, "/a", "/a/**", "/*/b", "/é/*", "/a/b", "/**")+"</topic>")
	}
	return "<filter>" + predicates + "</filter>"
}

func (f Far) exactThoughFlat(t *testing.T, _ FlatNative) {
	sender, s := f.Start(t, f.Dispatcher()), f.Start(t, f.Dispatcher()).Subscribe(`<filter/>`)
	random := flatSampler{rand.New(rand.NewPCG(1, 1))}
	for i := range 400 {
		sent := random.event(fmt.Sprint(i))
		_, err := sender.Session.Publish(t.Context(), sent.Derive())
		ct.Must(t, err)
		if got := NextEvent(t, s); !got.Identical(sent) {
			t.Fatalf("sent %+v, got %+v", sent, got)
		}
	}
}

// pushDownLosesNothing gives each random subscription a node of its own, so that no other's filter can make up for
// its own, and compares it with one on a node that asks for everything.
func (f Far) pushDownLosesNothing(t *testing.T, native FlatNative) {
	const rounds, nodes, events = 5, 12, 40
	sender, witness := f.Start(t, f.Dispatcher()), f.Start(t, f.With("pushDown", "false").Dispatcher())
	random, selected := flatSampler{rand.New(rand.NewPCG(2, 1))}, 0
	type trial struct {
		document string
		node     *Node
		got      *core.Subscription
		want     *core.Subscription
	}
	const last = `<require>last</require>`
	witnessEnd := witness.Subscribe(last)
	for range rounds {
		var trials []trial
		ends := []*core.Subscription{witnessEnd}
		for range nodes {
			n, document := f.Start(t, f.Dispatcher()), random.subscription()
			trials, ends = append(trials, trial{document, n, n.Subscribe(document), witness.Subscribe(document)}), append(ends, n.Subscribe(last))
		}
		for i := range events {
			_, err := sender.Session.Publish(t.Context(), random.event(fmt.Sprint("ours", i)))
			ct.Must(t, err)
			native.Publish(withID(fmt.Sprint("native", i), core.Field{Name: "a", Value: random.plain()}, core.Field{Name: pick(random, "b", "r.x", "string"), Value: random.plain()})...)
		}
		native.Publish(withID("last", number("last", 1))...)
		for _, end := range ends {
			Expect(t, end, "last")
		}
		for _, each := range trials {
			got, want := ct.IDs(t, each.got), ct.IDs(t, each.want)
			if selected += len(strings.Fields(want)); got != want {
				t.Errorf("%s got\n%s\nand without pushDown\n%s", each.document, got, want)
			}
			each.node.Close()
		}
	}
	if selected < rounds*nodes {
		t.Errorf("only %d events were selected, which shows little", selected)
	}
}

func (f Far) pushDownSpares(t *testing.T, native FlatNative) {
	n := f.Start(t, f.Dispatcher())
	dear, acme := n.Subscribe(`<filter><GT name="price" value="100"/></filter>`), n.Subscribe(`<filter><EQ name="symbol" value="A&quot; || &quot;"/></filter>`)
	native.Publish(withID("cheap", number("price", 5))...)
	native.Publish(withID("other", text("symbol", "A"))...)
	native.Publish(withID("both", number("price", 200), text("symbol", `A" || "`))...)
	native.Publish(withID("dear", number("price", 101))...)
	Expect(t, dear, "both dear")
	Expect(t, acme, "both")
	ct.Equal(t, n.Metric("link_received_total"), 2)

	dear.Close()
	n.Await("the broker to stop sending what is no longer wanted", func() bool {
		before := n.Metric("link_received_total")
		native.Publish(number("price", 101))
		native.Publish(withID("wanted", text("symbol", `A" || "`))...)
		Expect(t, acme, "wanted")
		return n.Metric("link_received_total") == before+1
	})
}

// changingContentFilters adds and removes filters that cover a steady one, whose subscriber must get each message once.
func (f Far) changingContentFilters(t *testing.T, native FlatNative) {
	const count = 300
	n := f.Start(t, f.Dispatcher())
	steady, done := n.Subscribe(`<filter><EQ name="n" value="5" type="int"/></filter>`), make(chan struct{})
	go func() {
		defer close(done)
		for i := range count {
			native.Publish(withID(fmt.Sprint(i), number("n", 5))...)
		}
	}()
	defer func() { <-done }()
	wider := []string{`<filter><GT name="n" value="1"/></filter>`, `<filter><EQ name="n" value="6"/></filter>`, `<require>n</require>`, `<filter/>`}
	for i := range count {
		if i%10 == 0 {
			n.Subscribe(wider[i/10%len(wider)]).Close()
		}
		Expect(t, steady, fmt.Sprint(i))
	}
	native.Publish(withID("after", number("n", 5))...)
	Expect(t, steady, "after")
}

func (f Far) flatRefusals(t *testing.T, native FlatNative) {
	n := f.Start(t, f.With("plainOnly", "true").Dispatcher())
	s := n.Subscribe(`<filter/>`)
	ct.Refused(t, n.TryPublish(`{"sizes":[1,2]}`), core.CodeDenied, `the list "sizes"`, "plainOnly")
	native.Publish(text("espalier.time", "noon"))
	native.Publish(number("espalier.topic", 1))
	native.Publish(text("espalier.mark", "x y"), text("espalier.exact", "AAAA"))
	native.Publish(withID("good")...)
	Expect(t, s, "good")
	ct.Equal(t, n.Metric("link_refused_total"), 3)
	ct.Says(t, n.Log.String(), "espalier.time must be a time")
}

// Captured returns what follows each name and a tab in the package's testdata/captured.tsv.
func Captured(t testing.TB) map[string]string {
	t.Helper()
	data, err := os.ReadFile("testdata/captured.tsv")
	ct.Must(t, err)
	packets := map[string]string{}
	for line := range strings.Lines(string(data)) {
		if name, packet, ok := strings.Cut(strings.TrimSpace(line), "\t"); ok {
			packets[name] = packet
		}
	}
	return packets
}

// CapturedMessage is the message of ours that went through the real brokers when their bytes were captured.
func CapturedMessage(t testing.TB) link.Message {
	t.Helper()
	const event = `{"@id":"e1","@time":"2026-01-05T09:30:00Z","@topic":"/quotes","symbol":"ACME","price":101.5,"open":true,"sizes":[1,2],"ratio":1.2345678901234567e-5,"@body":"hello"}`
	return link.Message{Event: ct.Events(t, event)[0], Mark: "un66ujvykr2k/1"}
}
