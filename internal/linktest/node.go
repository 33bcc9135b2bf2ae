// Package linktest holds what every driver of a link must pass, and brokers to run links in.
package linktest

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier/adapters/link"
	"github.com/espalier-pubsub/espalier/config"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/core/coretest"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/parser"
	"github.com/espalier-pubsub/espalier/plugins/subscription/correlation"
	"github.com/espalier-pubsub/espalier/plugins/subscription/require"
	"github.com/espalier-pubsub/espalier/plugins/subscription/topic"
	"github.com/espalier-pubsub/espalier/plugins/subscription/window"
	"github.com/espalier-pubsub/espalier/services/mailbox"
	"github.com/espalier-pubsub/espalier/services/store"
)

// Patience is how long a test waits for something that should happen.
const Patience = 30 * time.Second

var operators = []core.Component{
	correlation.Or, correlation.And, correlation.Then, correlation.Sequence, correlation.Not, correlation.Repeat, correlation.Pattern,
	window.Window, topic.Topic, require.Require,
}

// OperatorsPack selects the operators and mailboxes.
var OperatorsPack = core.Pack{Name: "operators", Members: append([]core.Component{store.Memory, mailbox.Mailbox}, operators...)}

// Components returns what a [Node] may select: the pack "operators", and the drivers' dispatchers and bridge.
func Components(drivers ...link.Driver) []core.Component {
	components := []core.Component{OperatorsPack, link.Bridge(drivers...)}
	for _, d := range drivers {
		components = append(components, link.Dispatcher(d))
	}
	return components
}

// Document returns a configuration that has the operators, mailboxes and the body.
func Document(body string) []byte { return ct.Document(`<pack use="operators"/>` + body) }

// Node is a broker on a fake clock, which stands at 1970. So a link that is down stays down until [Node.AwaitUp].
type Node struct {
	*config.Running
	Clock   *coretest.Clock
	Session *core.Session
	Log     *ct.Log
	t       testing.TB
}

// Try runs a [Document] until the test ends.
func Try(t testing.TB, body string, components ...core.Component) (*Node, error) {
	t.Helper()
	n := &Node{Clock: coretest.NewClock(time.Unix(0, 0)), Log: new(ct.Log), t: t}
	var err error
	n.Running, err = config.Start(t.Context(), ct.File, Document(body), ct.Registry(t, components...),
		config.Options{Clock: n.Clock, Logger: slog.New(slog.NewTextHandler(n.Log, nil))})
	if err != nil {
		return nil, err
	}
	n.Session = n.Broker().Session(core.Client{})
	t.Cleanup(func() {
		if n.Close(); t.Failed() {
			t.Logf("the log of %s:\n%s", body, n.Log)
		}
	})
	return n, nil
}

// Start is [Try] for a configuration that must run. It returns once each link has made its first attempt.
func Start(t testing.TB, body string, components ...core.Component) *Node {
	t.Helper()
	n, err := Try(t, body, components...)
	ct.Must(t, err)
	n.Await("the first attempts", func() bool {
		log := n.Log.String()
		return strings.Count(log, "the link is up")+strings.Count(log, "the link is down") >= len(n.readings("link_up"))
	})
	return n
}

// Close stops the node.
func (n *Node) Close() { ct.Must(n.t, n.Broker().Close(context.Background())) }

// Change reloads the configuration with another body.
func (n *Node) Change(body string) error { return n.Reload(n.t.Context(), ct.File, Document(body)) }

// Await ends the test unless the condition comes to hold.
func (n *Node) Await(what string, holds func() bool) {
	n.t.Helper()
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			n.t.Fatalf("waited in vain for %s", what)
		}
	}
}

func (n *Node) readings(name string) (values []float64) {
	for _, m := range n.Broker().Metrics() {
		if m.Name == name {
			values = append(values, m.Value)
		}
	}
	return values
}

// Metric returns the sum of a metric over the components.
func (n *Node) Metric(name string) (sum int) {
	for _, value := range n.readings(name) {
		sum += int(value)
	}
	return sum
}

// AwaitMetric waits until a metric has the value.
func (n *Node) AwaitMetric(name string, value int) {
	n.t.Helper()
	n.Await(fmt.Sprint(name, " to be ", value), func() bool { return n.Metric(name) == value })
}

// RunUntil moves the clock on until the condition holds.
func (n *Node) RunUntil(what string, holds func() bool) {
	n.t.Helper()
	n.Await(what, func() bool {
		if holds() {
			return true
		}
		n.Clock.Advance(100 * time.Millisecond)
		return false
	})
}

// AwaitUp moves the clock on until all links are up.
func (n *Node) AwaitUp() {
	n.t.Helper()
	n.RunUntil("the links to be up", func() bool { return n.Metric("link_up") == len(n.readings("link_up")) })
}

// TrySubscribe makes a subscription from a document.
func (n *Node) TrySubscribe(document string) (*core.Subscription, error) {
	n.t.Helper()
	source, err := parser.Subscription("subscription.xml", []byte(document), core.Limits{})
	ct.Must(n.t, err)
	return n.Session.Subscribe(n.t.Context(), source)
}

// Subscribe is TrySubscribe for one that must be taken.
func (n *Node) Subscribe(document string) *core.Subscription {
	n.t.Helper()
	s, err := n.TrySubscribe(document)
	ct.Must(n.t, err)
	return s
}

// TryPublish publishes the events of a text in XML or JSON as one batch.
func (n *Node) TryPublish(text string) error {
	n.t.Helper()
	_, err := n.Session.Publish(n.t.Context(), ct.Events(n.t, text)...)
	return err
}

// Publish is TryPublish for events that must be taken.
func (n *Node) Publish(text string) {
	n.t.Helper()
	ct.Must(n.t, n.TryPublish(text))
}

// Next waits for a notification or a gap notice.
func Next(t testing.TB, s *core.Subscription) core.Notification {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	defer cancel()
	n, err := s.Next(ctx)
	ct.Must(t, err)
	return n
}

// NextEvent waits for a notification, which must be no gap notice, and returns its first event.
func NextEvent(t testing.TB, s *core.Subscription) *core.Event {
	t.Helper()
	n := Next(t, s)
	if n.Gap != 0 {
		t.Fatalf("a gap of %d: %s", n.Gap, n.Reason)
	}
	return n.Events[0]
}

// Expect checks the ids of the next events, given with spaces between them. The word gap stands for a gap notice.
func Expect(t testing.TB, s *core.Subscription, ids string) {
	t.Helper()
	var got []string
	for want := range strings.FieldsSeq(ids) {
		id := "gap"
		if n := Next(t, s); n.Gap == 0 {
			id = n.Events[0].ID
		}
		if got = append(got, id); id != want {
			t.Fatalf("got %s, want %s", strings.Join(got, " "), ids)
		}
	}
}
