// Package configtest runs configurations for tests, on a fake clock and with the real dispatcher and leaves.
package configtest

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier/adapters/content"
	"github.com/espalier-pubsub/espalier/config"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/core/coretest"
	"github.com/espalier-pubsub/espalier/parser"
	"github.com/espalier-pubsub/espalier/plugins/notification/push"
	"github.com/espalier-pubsub/espalier/plugins/subscription/filter"
)

// File is the name that configurations are given.
const File = "test.xml"

// Basics is what any test needs to subscribe.
var Basics = core.Pack{Name: "basics", Members: []core.Component{content.Dispatcher, filter.Filter, push.Push}}

// Document returns a configuration with the content dispatcher, <filter>, <push> and, from line 2, the body.
func Document(body string) []byte {
	return []byte(`<architecture><pack use="basics"/>` + "\n" + body + "\n</architecture>")
}

// Registry returns what a [Document] needs, and the components.
func Registry(t testing.TB, components ...core.Component) core.Registry {
	t.Helper()
	known, err := core.NewRegistry(append([]core.Component{Basics}, components...)...)
	Must(t, err)
	return known
}

// Check returns the problems of a [Document].
func Check(t testing.TB, body string, components ...core.Component) error {
	t.Helper()
	_, err := config.Parse(File, Document(body), Registry(t, components...))
	return err
}

// Rig is a running configuration and one session.
type Rig struct {
	*config.Running
	Clock   *coretest.Clock
	Session *core.Session
	Log     *Log
	t       testing.TB
}

// Start runs a [Document] until the test ends.
func Start(t testing.TB, body string, components ...core.Component) *Rig {
	t.Helper()
	clock, log := coretest.NewClock(time.Date(2026, 1, 5, 9, 30, 0, 0, time.UTC)), new(Log)
	running, err := config.Start(t.Context(), File, Document(body), Registry(t, components...),
		config.Options{Clock: clock, Logger: slog.New(slog.NewTextHandler(log, nil))})
	Must(t, err)
	t.Cleanup(func() { Must(t, running.Broker().Close(context.Background())) })
	return &Rig{running, clock, running.Broker().Session(core.Client{}), log, t}
}

// As returns the rig with a session of another principal.
func (r Rig) As(name string) *Rig {
	r.Session = r.Broker().Session(core.Client{Principal: core.Principal{Name: name}})
	return &r
}

// Change reloads the configuration with another body.
func (r *Rig) Change(body string) error { return r.Reload(r.t.Context(), File, Document(body)) }

// Subscribe makes a subscription from a document.
func (r *Rig) Subscribe(document string) *core.Subscription {
	r.t.Helper()
	source, err := parser.Subscription("subscription.xml", []byte(document), core.Limits{})
	Must(r.t, err)
	s, err := r.Session.Subscribe(r.t.Context(), source)
	Must(r.t, err)
	return s
}

// Try publishes the events of a text in XML or JSON as one batch.
func (r *Rig) Try(text string) (core.Result, error) {
	r.t.Helper()
	return r.Session.Publish(r.t.Context(), Events(r.t, text)...)
}

// Publish is Try for events that must be taken.
func (r *Rig) Publish(text string) core.Result {
	r.t.Helper()
	result, err := r.Try(text)
	Must(r.t, err)
	return result
}

// Metric returns the first reading with the name.
func (r *Rig) Metric(name string) float64 {
	r.t.Helper()
	for _, m := range r.Broker().Metrics() {
		if m.Name == name {
			return m.Value
		}
	}
	r.t.Fatalf("there is no metric %s", name)
	return 0
}

// Events reads a text in XML or JSON.
func Events(t T, text string) (events []*core.Event) {
	t.Helper()
	for reader := parser.Events(strings.NewReader(text), core.Input{}); ; {
		e, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return events
		}
		Must(t, err)
		events = append(events, e)
	}
}

// Received takes the events that wait for a subscriber, which must have lost none.
func Received(t testing.TB, s *core.Subscription) (events []*core.Event) {
	t.Helper()
	for {
		taken, err := s.Take(nil)
		Must(t, err)
		if len(taken) == 0 {
			return events
		}
		Equal(t, taken[0].Reason, "")
		events = append(events, taken[0].Events...)
	}
}

// IDs returns the ids of what [Received] takes, with spaces between them.
func IDs(t testing.TB, s *core.Subscription) string {
	t.Helper()
	return strings.Join(core.Match{Events: Received(t, s)}.IDs(), " ")
}

// Log is what a broker has logged.
type Log struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *Log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *Log) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}
