package wasm

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/core/coretest"
)

// patient keeps a busy machine from failing the tests that are not about time.
const patient = `timeout="30s"`

func TestParameters(t *testing.T) {
	s := start(t, probe(t, patient, ""))
	all := s.subscribe(`<params n="7" f="2.5" yes="true" d="90s" size="2KiB" value="30.0" side="r&amp;d" key="k">
		<word>a</word><word>b</word><filter/></params>`)
	few := s.subscribe(`<params n="1"><filter/><filter/></params>`)
	s.publish("a=1")
	wantReceived(t, all, "got=7 2.5 true 1m30s 2048 30.0 true R&D [a b] true\n")
	wantReceived(t, few, "got=1 1.5 false 0s 0  false  [] false\n")

	for document, words := range map[string]string{
		`<params><filter/></params>`:                 `"n"`,
		`<params n="0"><filter/></params>`:           "zero",
		`<params n="1" side="up"><filter/></params>`: "Left",
		`<obey><filter/><filter/></obey>`:            "<obey>",
		`<pair><filter/></pair>`:                     "<pair>",
		"\n" + `<obey when="never"><filter/></obey>`: "sub.xml:2:1: <obey>: never is too late",
		`<params n="1" sizes="1"><filter/></params>`: `"size"`,
	} {
		_, err := s.trySubscribe(document)
		wantError(t, err, words)
	}

	components := s.Broker().Components()
	d := components[slices.IndexFunc(components, func(c core.Component) bool { return c.Declaration().Name == "params" })].Declaration()
	if d.Doc != `Says <what> & "why".` || d.Example != `<params n="1"><filter/></params>` || d.Params[0].Spec().Doc != "A number." || !d.Params[8].Spec().Secret {
		t.Errorf("it is declared as %+v", d)
	}
}

var anyValue = rapid.OneOf(
	rapid.Map(rapid.Int64(), core.IntValue), rapid.Map(rapid.Float64(), core.FloatValue), rapid.Map(rapid.Bool(), core.BoolValue),
	rapid.Map(rapid.String(), core.StringValue), rapid.Map(rapid.SliceOf(rapid.Byte()), core.BytesValue),
	rapid.Map(rapid.SampledFrom([]string{"", "0", "1", "1.0", "007", "true", "false", strings.Repeat("é", 3000)}), core.UntypedValue),
)

func TestValuesCrossUnchangedAndCompareAsInTheBroker(t *testing.T) {
	s := start(t, probe(t, patient, ""))
	echo, ranks := s.subscribe(`<echo><filter/></echo>`), map[string]*core.Subscription{}
	for _, order := range []string{"-1", "0", "1", "none"} {
		ranks[order] = s.subscribe(`<ranks order="` + order + `"/>`)
	}
	rapid.Check(t, func(t *rapid.T) {
		a, b := anyValue.Draw(t, "a"), anyValue.Draw(t, "b")
		list := core.ListValue(rapid.SliceOfN(anyValue, 2, 5).Draw(t, "list")...)
		fields := []core.Field{{Name: "a", Value: a}, {Name: "b", Value: b}, {Name: "list", Value: list}}
		_, err := s.session.Publish(t.Context(), &core.Event{Fields: fields})
		must(t, err)
		if got, err := take(echo); len(got) != 1 || !core.RecordValue(got[0].Events[0].Fields...).Identical(core.RecordValue(fields...)) {
			t.Errorf("echoed %v, %v", got, err)
		}
		want := "none"
		if order, ok := a.Compare(b); ok {
			want = fmt.Sprint(order)
		}
		for order, subscription := range ranks {
			if got, err := take(subscription); (len(got) == 1) != (order == want) {
				t.Errorf("the order is %s, and %s got %v, %v", want, order, got, err)
			}
		}
	})
}

const pairing = `<pair><filter><ANY name="a"/></filter><filter><ANY name="b"/></filter></pair>`

func TestHeldMatchesAndTimers(t *testing.T) {
	s := start(t, probe(t, patient, ""))
	pairs := s.subscribe(pairing)
	for _, pair := range []string{"b=0", "a=1", "a=2", "b=3", "b=4", "b=5"} {
		s.publish(pair)
	}
	s.clock.Advance(time.Hour)
	wantReceived(t, pairs, "a=1 b=3 | a=2 b=4")

	s.publish("a=6")
	s.clock.Advance(30 * time.Second)
	s.publish("a=7")
	s.clock.Advance(59 * time.Second)
	wantReceived(t, pairs, "")
	s.clock.Advance(time.Second)
	s.publish("b=8")
	wantReceived(t, pairs, "waiting=1m30s")
}

func TestStateIsTraced(t *testing.T) {
	s := start(t, probe(t, patient, ""))
	var shown []string
	s.subscribe(`<subscription><total><filter/></total>` + pairing + `</subscription>`).Trace(func(trace core.Trace) {
		for _, node := range trace.Root.Children {
			for _, entry := range node.State {
				shown = append(shown, entry.Text)
			}
		}
	})
	s.publish("@id=e1", "a=1", "n=2.5")
	if want := []string{`"sum" = 2.5`, `"waiting" holds e1`, `"waiting" has a timer`}; !slices.Equal(shown, want) {
		t.Errorf("the trace shows %q, want %q", shown, want)
	}
}

func TestStateSurvivesARestart(t *testing.T) {
	durable := core.Policy{Tag: "durable", New: func(*core.Build) (core.Delivery, error) { return core.Delivery{Durable: true}, nil }}
	ledger := new(coretest.Ledger).Service()
	for _, want := range []string{"sum=2.0", "sum=4.0"} {
		s := start(t, probe(t, patient, ""), durable, ledger)
		totals := s.subscribe(`<subscribe name="t"><total><filter/></total><notification><durable/></notification></subscribe>`)
		s.publish("n=2")
		must(t, s.Broker().Close(t.Context()))
		wantReceived(t, totals, want)
	}
}

func TestStateCountsAgainstTheBudget(t *testing.T) {
	s := start(t, probe(t, patient, ""))
	pairs := s.subscribe(`<subscription memory="4KiB">` + pairing + `</subscription>`)
	for range 50 {
		s.publish("a=1")
	}
	if got := received(pairs); !strings.HasPrefix(got, "gap: ") {
		t.Errorf("received %q, want a gap notice", got)
	}
}

func TestNothingOutsideIsReachedAndRunsRepeat(t *testing.T) {
	file := filepath.Join(t.TempDir(), "private")
	must(t, os.WriteFile(file, []byte("content"), 0o600))
	s := start(t, probe(t, patient, ""))
	first, second := s.subscribe(`<surroundings><filter/></surroundings>`), s.subscribe(`<surroundings><filter/></surroundings>`)
	s.publish("path=" + file)
	got := received(first)
	if !strings.HasPrefix(got, "reached=false false false 0 0 chance=") {
		t.Errorf("received %q", got)
	}
	wantReceived(t, second, got)
	if content, _ := os.ReadFile(file); string(content) != "content" {
		t.Errorf("the file now holds %q", content)
	}
}

func TestGarbageIsCollected(t *testing.T) {
	s := start(t, probe(t, patient, ""))
	litterer := s.subscribe(`<obey><filter/></obey>`)
	// 200 MB in many calls, and then as much in one.
	for _, times := range append(slices.Repeat([]string{"times=1"}, 2000), "times=2000") {
		s.publish("do=litter", times)
		if wantReceived(t, litterer, "do=litter "+times); t.Failed() {
			return
		}
	}
	if s.held() != share {
		t.Errorf("it holds %d bytes, more than its share", s.held())
	}
}

func TestAFaultEndsOnlyItsOwnSubscription(t *testing.T) {
	const overTime, overMemory = `longer than the limit of 250ms (<pack use="wasm" timeout>)`, `more memory than the limit of 32MiB (<pack use="wasm" memory>)`
	for order, words := range map[string]string{
		"loop": overTime, "sleep": overTime,
		"allocate": overMemory, "recurse": overMemory, "emit": overMemory, "store": overMemory,
		"panic":  `panic: out of \x1b[31mcheese`,
		"exit":   "exited with status 3",
		"wait":   "deadlock",
		"stale":  "not of this call",
		"late":   `read the parameter "when" after its component was made`,
		"timer":  "did not call OnTimer",
		"forge":  "it set @publisher",
		"garble": "not UTF-8",
		"swell":  "<limits event>",
		"refuse": "not today",
	} {
		t.Run(order, func(t *testing.T) {
			attrs := patient
			if words == overTime {
				attrs = ""
			}
			s := start(t, probe(t, attrs, ""))
			plain, sibling := s.subscribe(`<filter><ANY name="n"/></filter>`), s.subscribe(`<obey><filter><ANY name="n"/></filter></obey>`)
			faulty := s.subscribe(`<obey><filter><ANY name="do"/></filter></obey>`)
			s.publish("n=1")
			s.publish("do=nothing")
			s.publish("do=" + order)
			s.clock.Advance(time.Second)
			s.publish("n=2")
			_, _ = take(faulty)
			_, err := take(faulty)
			wantError(t, err, `<obey> of the module "probe.wasm" failed`, words)
			wantReceived(t, plain, "n=1 | n=2")
			wantReceived(t, sibling, "n=1 | n=2")
			if sibling.Close(); s.held() != 0 {
				t.Errorf("%d bytes are still held", s.held())
			}
		})
	}
}

func TestEndlessTimersEndTheirSubscription(t *testing.T) {
	s := start(t, probe(t, patient, ""))
	s.limitEvaluation(100 * time.Millisecond)
	swarm := s.subscribe(`<swarm><filter/></swarm>`)
	s.publish("n=1")
	s.clock.Advance(3 * time.Second) // three million firings, unless it is stopped
	_, err := take(swarm)
	wantError(t, err, "more than half of the broker's time")
}

func TestAnEndlessNewRefusesTheSubscription(t *testing.T) {
	s := start(t, probe(t, "", ""))
	_, err := s.trySubscribe(`<obey when="forever"><filter/></obey>`)
	wantError(t, err, "sub.xml:1:1", "longer than the limit of 500ms")
}

func TestInputFilter(t *testing.T) {
	s := start(t, probe(t, patient, `<filter use="obeyIn" topic="/seen"/>`))
	all := s.subscribe(`<filter><EQ name="@topic" value="seen"/></filter>`)
	s.publish("n=1", "secret=x")
	s.publish("do=drop")
	wantError(t, s.tryPublish("do=refuse"), "obeyIn", "not today")
	wantError(t, s.tryPublish("do=panic"), "obeyIn", "cheese")
	wantError(t, s.tryPublish("do=allocate"), "obeyIn", "more memory")
	wantError(t, s.tryPublish("do=emit"), `"emit", which is only for an operator`)
	s.publish("n=2")
	wantReceived(t, all, "n=1 | n=2")

	_, err := s.session.Publish(t.Context(), &core.Event{Body: []byte("ab\xff")})
	must(t, err)
	if got, _ := take(all); len(got) != 1 || string(got[0].Events[0].Body) != "\xffba" {
		t.Errorf("got %v, want the body reversed", got)
	}

	err = s.Reconfigure(t.Context(), architecture(probe(t, patient, "\n"+`<filter use="obeyIn" topic="/"/>`)))
	wantError(t, err, "3:1", "the topic is empty")
}

func TestOutputFilter(t *testing.T) {
	s := start(t, probe(t, patient, `<filter use="obeyOut"/>`))
	one, two := s.subscribe(`<subscribe name="one"><filter/></subscribe>`), s.subscribe(`<subscribe name="two"><filter/></subscribe>`)
	s.publish("do=drop", "only=one")
	wantReceived(t, one, "")
	wantReceived(t, two, "do=drop only=one to=reader[red blue]")

	for _, only := range []string{"one", "two"} {
		s.publish("do=panic", "only="+only)
		for _, subscription := range []*core.Subscription{one, two} {
			if got := received(subscription); strings.Contains(got, "cheese") != (subscription.ID() == only) || got == "" {
				t.Errorf("after a panic for %s, %s received %q", only, subscription.ID(), got)
			}
		}
	}

	s.publish("do=panic")
	s.publish("n=1")
	for _, subscription := range []*core.Subscription{one, two} {
		if got := received(subscription); !strings.HasPrefix(got, "gap: ") || !strings.HasSuffix(got, " | n=1") {
			t.Errorf("%s received %q, want a gap notice and the next event", subscription.ID(), got)
		}
	}
}
