// Package leaftest shows what a subscription selects, and that it does so on every dispatcher.
package leaftest

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/adapters/content"
	"github.com/espalier-pubsub/espalier/adapters/topic"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/parser"
	"github.com/espalier-pubsub/espalier/plugins/notification/push"
	"github.com/espalier-pubsub/espalier/plugins/subscription/filter"
)

// Dispatchers are the choices that must all select the same.
var Dispatchers = map[string][]core.Component{
	"content": {content.Dispatcher},
	"topic":   {topic.Dispatcher},
	"both":    {topic.Dispatcher, content.Dispatcher},
}

// Plan returns a plan of the components, with <filter> and <push>.
func Plan(components ...core.Component) core.Plan {
	return core.Select(filter.Filter, push.Push).With(components...)
}

// Start runs a plan until the test ends.
func Start(t testing.TB, plan core.Plan) *core.Session {
	t.Helper()
	broker, err := core.Start(t.Context(), plan, core.Options{Logger: slog.New(slog.DiscardHandler)})
	configtest.Must(t, err)
	t.Cleanup(func() { configtest.Must(t, broker.Close(t.Context())) })
	return broker.Session(core.Client{})
}

// Source reads a subscription document.
func Source(t configtest.T, document string) core.Source {
	t.Helper()
	source, err := parser.Subscription("s.xml", []byte(document), core.Limits{})
	configtest.Must(t, err)
	return source
}

// Subscribe puts a subscription document in force.
func Subscribe(t testing.TB, session *core.Session, document string) *core.Subscription {
	t.Helper()
	s, err := session.Subscribe(t.Context(), Source(t, document))
	configtest.Must(t, err)
	return s
}

// Expect checks the ids of the events that each subscription selects from a text in XML or JSON.
func Expect(t *testing.T, events string, want map[string]string, components ...core.Component) {
	t.Helper()
	const copies = 10 // enough to make an index use every constraint
	for name, dispatchers := range Dispatchers {
		session, made := Start(t, Plan(components...).With(dispatchers...)), map[string]*core.Subscription{}
		for document := range want {
			for range copies {
				made[document] = Subscribe(t, session, document)
			}
		}
		_, err := session.Publish(t.Context(), configtest.Events(t, events)...)
		configtest.Must(t, err)
		for document, s := range made {
			if got := configtest.IDs(t, s); got != want[document] {
				t.Errorf("on %s, %s selects %q, want %q", name, document, got, want[document])
			}
		}
	}
}

// ExpectRefusals checks that the error for each subscription holds its text.
func ExpectRefusals(t *testing.T, want map[string]string, components ...core.Component) {
	t.Helper()
	broker := Start(t, Plan(components...).With(content.Dispatcher)).Broker()
	for document, text := range want {
		if err := broker.CheckSubscription(Source(t, document)); err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("%.200s\ngot the error %v\nwant one with %s", document, err, text)
		}
	}
}

// ExpectIsolated checks that a subscription which is costly for an event ends with an error that holds the
// text, and that another subscriber still gets the event.
func ExpectIsolated(t *testing.T, plan core.Plan, costly string, e *core.Event, text string) {
	t.Helper()
	session := Start(t, plan.With(content.Dispatcher))
	s, other := Subscribe(t, session, costly), Subscribe(t, session, "<filter/>")
	_, err := session.Publish(t.Context(), e)
	configtest.Must(t, err)
	_, err = s.Take(nil)
	configtest.Refused(t, err, core.CodeOverBudget, text)
	configtest.Equal(t, len(configtest.Received(t, other)), 1)
}
