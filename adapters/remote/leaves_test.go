package remote_test

import (
	"fmt"
	"html"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/linktest"
)

func pick(random *rand.Rand, choices ...string) string { return choices[random.IntN(len(choices))] }

func randomPredicate(random *rand.Rand) string {
	name := pick(random, "a", "a", "b", "list.x", "@topic", "@topic.2")
	value := pick(random, `value="1"`, `value="1.5" type="float"`, `value="1" type="string"`, `value=" x&#10;"`, `value="x"`, `value="/t"`, `value="//t"`,
		`value="t/1"`, `value="true" type="bool"`, `value="78" type="bytes"`, `value=""`, `value="9007199254740993" type="int"`, `value="NaN" type="float"`,
		`value="`+html.EscapeString(`"/><&`)+`"`)
	switch tag := pick(random, "EQ", "NE", "LT", "LE", "GT", "GE", "PF", "SF", "SS", "ANY", "ABSENT", "IN", "RE", "some", "topic", "require"); tag {
	case "ABSENT", "require":
		return fmt.Sprintf(`<%s name=%q/>`, tag, name)
	case "IN":
		return fmt.Sprintf(`<IN name=%q><value>x</value><value type="int">1</value></IN>`, name)
	case "RE":
		return fmt.Sprintf(`<RE name=%q value="^[tx].*1$"/>`, name)
	case "some":
		return `<some name="list"><` + pick(random, "EQ", "NE") + ` name="x" value="1"/><ABSENT name="y"/></some>`
	case "topic":
		return `<topic>` + pick(random, "/t", "t/*", "/t/**", "**") + `</topic>`
	default:
		if strings.Contains(value, "//") && name == "@topic" {
			tag = "SS" // a comparison with this operand is not pushed down
		}
		return fmt.Sprintf(`<%s name=%q %s/>`, tag, name, value)
	}
}

func randomEvent(random *rand.Rand, id int) string {
	value := func() string {
		return pick(random, `1`, `1.5`, `"1"`, `" x\n"`, `"x"`, `"x1"`, `true`, `null`, `""`, `9007199254740992`, `9007199254740993`, `[0,"x"]`, `"\"/><&"`)
	}
	return fmt.Sprintf(`{"@id":"%d","@topic":%q,"a":%s,"b":%s,"list":[{"x":%s},{"x":1,"y":%s}]}`,
		id, pick(random, "", "/t", "t/1", "/t/x", "//t", "/at"), value(), value(), value(), value())
}

func TestJustTheEventsThatMatchALeafCross(t *testing.T) {
	t.Parallel()
	sv := serve(t, "")
	c, random, matched := join(t, sv.entry("")), rand.New(rand.NewPCG(6, 1)), 0
	for range 150 {
		document := "<subscription>"
		for range 1 + random.IntN(2) {
			document += "<filter>" + randomPredicate(random) + pick(random, "", randomPredicate(random)) + "</filter>"
		}
		document += "</subscription>"
		there, here, before := sv.Subscribe(document), c.Subscribe(document), c.Metric("link_received_total")
		var events strings.Builder
		for id := range 30 {
			events.WriteString(randomEvent(random, id))
		}
		c.Publish(events.String())
		got, want, crossed := ct.IDs(t, here), ct.IDs(t, there), c.Metric("link_received_total")-before
		if got != want || crossed != len(strings.Fields(want)) {
			t.Fatalf("%s\nin the client: %s\non the server: %s\n%d crossed of\n%s", document, got, want, crossed, events.String())
		}
		matched += crossed
		here.Close()
		there.Close()
	}
	ct.Equal(t, matched > 500 && matched < 3000, true)
	sv.Await("the taps to go", func() bool { return len(sv.Broker().Subscriptions()) == 1 })
}

func TestEventsComeOnceAndInTheServersOrderWhileLeavesComeAndGo(t *testing.T) {
	t.Parallel()
	sv := serve(t, "")
	const overlapping = `<subscription><filter><GE name="n" value="0"/></filter><require>n</require></subscription>`
	const each = 300
	clients := []client{join(t, sv.entry("")), join(t, sv.entry(""))}
	truth, pairs := sv.Subscribe(overlapping), clients[0].Subscribe(`<then><require>n</require><filter><GE name="n" value="0"/></filter></then>`)
	seen := []*core.Subscription{clients[0].Subscribe(overlapping), clients[1].Subscribe(overlapping)}
	var busy sync.WaitGroup
	for i, publisher := range []*linktest.Node{sv.Node, clients[0].Node, clients[1].Node} {
		busy.Go(func() {
			for n := range each {
				if err := publisher.TryPublish(numbered(i*each + n)); err != nil {
					t.Error(err)
				}
			}
		})
	}
	for n := range 100 {
		clients[0].Subscribe(`<filter><GT name="n" value="` + strconv.Itoa(n) + `"/></filter>`).Close()
	}
	busy.Wait()
	want := ct.IDs(t, truth)
	order := strings.Fields(want)
	ct.Equal(t, len(order), 3*each)
	for i, c := range clients {
		c.catchUp()
		ct.Equal(t, ct.IDs(t, seen[i]), want)
	}
	for i := range len(order) - 1 {
		ct.Equal(t, fmt.Sprint(core.Match{Events: linktest.Next(t, pairs).Events}.IDs()), fmt.Sprint(order[i:i+2]))
	}
}

func TestWhatTheServerCannotTestIsLeftToTheClient(t *testing.T) {
	t.Parallel()
	sv := serve(t, "")
	odd := core.Predicate{Tag: "odd", New: func(*core.Build) (core.Condition, error) {
		return core.Condition{
			Holds:       func(e *core.Event) bool { n, _ := e.Get("n").Int(); return n%2 == 1 },
			Constraints: []core.Constraint{{Op: "NEAR", Name: "n"}, {Op: "GT", Name: "n", Values: []core.Value{core.IntValue(0)}}},
		}, nil
	}}
	c := join(t, sv.entry("")+`<subscription><plugin use="odd"/><plugin use="xpath"/></subscription>`, odd)
	c.Clock.Advance(time.Hour)
	s := c.Subscribe(`<filter><odd/><xpath>true()</xpath><LT name="n" value="5"/><GT name="yancees.date.received" value="1000"/></filter>`)
	for n := range 9 {
		sv.Publish(strings.Replace(numbered(n), "{", `{"@body":"<a/>",`, 1))
	}
	c.catchUp()
	ct.Equal(t, ct.IDs(t, s), "1 3")
	ct.Equal(t, c.Metric("link_received_total"), 4)
	ct.Says(t, c.Log.String(), "more events will cross", "xpath")
}

func TestOwnEventsPassEachSidesFiltersOnceAndKeepTheirOrigin(t *testing.T) {
	t.Parallel()
	stamp := func(text string) core.InputFilter {
		return core.InputFilter{Name: "stamp", New: func(*core.Setup) (core.Admit, error) {
			return func(_ *core.Tx, e *core.Event) (*core.Event, error) {
				if text == "server" && e.Has("bad") {
					return nil, core.Errorf(core.CodeRejected, "it is bad")
				}
				by, _ := e.Get("by").Text()
				return e.With("by", core.StringValue(by+" "+text)), nil
			}, nil
		}}
	}
	const stamping = `<inputFilters><filter use="stamp"/></inputFilters>`
	sv := serve(t, stamping, stamp("server"))
	c := join(t, sv.entry("")+stamping, stamp("client"))
	s := c.Subscribe(`<filter/>`)
	ct.Refused(t, c.TryPublish(`{"@id":"good"}{"bad":1}`), core.CodeDenied, "event 2", "it is bad")
	_, err := c.api.Publish(t.Context(), ct.Events(t, `{"bad":1}`)...)
	ct.Refused(t, err, core.CodeRejected, "it is bad")
	ct.Must(t, c.api.Submit(t.Context(), ct.Events(t, `{"@id":"good"}{"bad":1}`)...))
	_, err = c.api.Flush(t.Context())
	ct.Equal(t, err.Error(), `event 2: refused by the input-filter "stamp": it is bad`)
	c.Publish(`{"@id":"twin","@time":5}{"@id":"twin","@time":5}`)
	sv.Publish(`{"@id":"theirs"}`)
	for _, want := range []string{"twin client server ", "twin client server ", "theirs server client remote " + sv.address} {
		e := linktest.NextEvent(t, s)
		ct.Equal(t, e.ID+e.Get("by").String()+" "+e.Origin().Link, want)
	}
	ct.Equal(t, c.Metric("link_connections_total"), 1)
}
