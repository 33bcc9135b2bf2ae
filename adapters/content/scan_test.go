package content_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/leaftest"
	"github.com/espalier-pubsub/espalier/plugins/subscription/require"
	"github.com/espalier-pubsub/espalier/plugins/subscription/topic"
)

// scan offers every event to every leaf.
type scan []*core.Leaf

func (s *scan) Add(leaf *core.Leaf) { *s = append(*s, leaf) }

func (s *scan) Remove(leaf *core.Leaf) {
	*s = slices.DeleteFunc(*s, func(other *core.Leaf) bool { return other == leaf })
}

func (s *scan) Match(_ *core.Event, candidates []*core.Leaf) []*core.Leaf {
	return append(candidates, *s...)
}

var plainScan = core.Dispatcher{Name: "scan", New: func(*core.Setup) (core.Index, error) { return new(scan), nil }}

// writer makes documents from few enough names and values that they often meet.
type writer struct{ *rand.Rand }

func (w writer) pick(choices ...string) string { return choices[w.IntN(len(choices))] }

func (w writer) number() string {
	return w.pick("0", "1", "2", "2.0", "2.5", "9", "10", "1e1", "-1", "9007199254740993")
}

func (w writer) text() string {
	return w.pick(w.number(), w.pick("", "a", "ab", "abc", "b/a", "/a", "/a/2", "true", "02", "é", "some longer text", "longer"))
}

func (w writer) value() string {
	switch w.IntN(8) {
	case 0:
		return `<value type="float">` + w.number() + "</value>"
	case 1:
		return `<value type="string">` + w.text() + "</value>"
	}
	return "<value>" + w.text() + "</value>"
}

func (w writer) predicate(names ...string) string {
	name := w.pick(names...)
	switch tag := w.pick("EQ", "EQ", "NE", "LT", "LE", "GT", "GE", "PF", "SF", "SS", "ANY", "ABSENT", "IN", "RE", "some", "topic", "require"); tag {
	case "ABSENT", "require":
		return fmt.Sprintf(`<%s name=%q/>`, tag, name)
	case "topic":
		return "<topic>" + w.pick("/a", "a/2", "*", "**", "a/*", "*/2/**", "a/**", "b/a") + "</topic>"
	case "RE":
		return fmt.Sprintf(`<RE name=%q value="%s"/>`, name, w.pick("^ab", "b$", "a|2", "^/a", "/2", "(?i)A", "(lo)+nger", "^(ab)?c?$", "^"))
	case "some":
		inner := []string{"x", "y", "r.x", "r", "a", ".", "@topic"}
		return fmt.Sprintf(`<some name=%q>%s%s</some>`, w.pick("r", "r", "a", "x"), w.predicate(inner...), w.predicate(inner...))
	case "IN":
		values := w.value()
		for range w.IntN(12) {
			values += w.value()
		}
		return fmt.Sprintf(`<IN name=%q>%s</IN>`, name, values)
	default:
		return fmt.Sprintf(`<%s name=%q>%s</%[1]s>`, tag, name, w.value())
	}
}

func (w writer) subscription() string {
	document := "<subscription>"
	for range 1 + w.IntN(4)/3 {
		document += "<filter>"
		for range 1 + w.IntN(3) {
			document += w.predicate("a", "a", "a", "b", "r.x", "@topic", "@topic.2")
		}
		document += "</filter>"
	}
	return document + "</subscription>"
}

func (w writer) field(names ...string) string {
	name := w.pick(names...)
	if name == "r" {
		return "<r>" + w.field("x") + w.field("x", "y") + "</r>"
	}
	return fmt.Sprintf(w.pick(`<%s>%s</%[1]s>`, `<%s type="string">%s</%[1]s>`, `<%s type="float">%[3]s</%[1]s>`), name, w.text(), w.number())
}

func (w writer) events(count int) string {
	var events strings.Builder
	for i := range count {
		fmt.Fprintf(&events, `<event id="%d" topic=%q>`, i, w.pick("", "/a", "a/2", "/a/2.0", "b/a", "/b/2/c"))
		for range w.IntN(6) {
			events.WriteString(w.field("a", "a", "b", "r"))
		}
		events.WriteString("</event>")
	}
	return events.String()
}

func TestSelectsWhatAScanDoesWhileSubscriptionsComeAndGo(t *testing.T) {
	const rounds, changes, events = 20, 80, 25
	seeds := uint64(4)
	if testing.Short() {
		seeds = 1
	}
	for seed := range seeds {
		w, selected, offered := writer{rand.New(rand.NewPCG(seed, 0))}, 0, 0
		sessions := []*core.Session{leaftest.Start(t, leaftest.Plan(plainScan, topic.Topic, require.Require))}
		for _, dispatchers := range leaftest.Dispatchers {
			sessions = append(sessions, leaftest.Start(t, leaftest.Plan(topic.Topic, require.Require).With(dispatchers...)))
		}
		var inForce [][]*core.Subscription // one document in each broker
		for round := range rounds {
			for range changes {
				if growing := round < rounds*2/3; len(inForce) == 0 || (w.IntN(5) > 0) == growing {
					document := w.subscription()
					var copies []*core.Subscription
					for _, session := range sessions {
						copies = append(copies, leaftest.Subscribe(t, session, document))
					}
					inForce = append(inForce, copies)
					continue
				}
				i := w.IntN(len(inForce))
				for _, s := range inForce[i] {
					s.Close()
				}
				inForce = slices.Delete(inForce, i, i+1)
			}
			batch := w.events(events)
			for _, session := range sessions {
				_, err := session.Publish(t.Context(), configtest.Events(t, batch)...)
				configtest.Must(t, err)
			}
			for _, copies := range inForce {
				want := configtest.IDs(t, copies[0])
				selected, offered = selected+len(strings.Fields(want)), offered+events
				for _, s := range copies[1:] {
					if got := configtest.IDs(t, s); got != want {
						t.Fatalf("seed %d: %s\nselects %q, and on a scan %q, of\n%s", seed, s.Text(), got, want, batch)
					}
				}
			}
		}
		if selected < offered/20 || selected > offered/2 {
			t.Errorf("seed %d: %d of %d pairs match, which tests little", seed, selected, offered)
		}
	}
}
