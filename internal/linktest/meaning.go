package linktest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/core/coretest"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/operatortest"
	"github.com/espalier-pubsub/espalier/internal/sharedtest"
	"github.com/espalier-pubsub/espalier/parser"
)

// Placement is a subscription that is in force somewhere.
type Placement struct {
	Clock    *coretest.Clock            // of the broker that runs its operators; it stands at 1970
	Publish  func(*core.Event)          // returns once that broker has ordered the event, if it is to
	Received func() []core.Notification // returns all that it has matched
}

// Place subscribes at the node, and publishes there too.
func (n *Node) Place(subscription string) Placement {
	s := n.Subscribe(subscription)
	return Placement{
		Clock: n.Clock,
		Publish: func(e *core.Event) {
			_, err := n.Session.Publish(n.t.Context(), e)
			ct.Must(n.t, err)
		},
		Received: func() []core.Notification {
			// Another subscription may have had the last event before its step was over.
			ct.Must(n.t, n.Broker().Update(n.t.Context(), func(*core.Tx) error { return nil }))
			got, err := s.Take(make([]core.Notification, 0, 1000))
			ct.Must(n.t, err)
			return got
		},
	}
}

// TestSameMeaning runs the worked correlation cases wherever place puts them, and compares each with its replay.
func TestSameMeaning(t *testing.T, place func(t *testing.T, subscription string) Placement) {
	for line := range bytes.Lines(sharedtest.Read(t, "cases/correlation.jsonl")) {
		var worked struct {
			Name, Subscription string
			Events             json.RawMessage
			Expect             []json.RawMessage
		}
		ct.Must(t, json.Unmarshal(line, &worked))
		t.Run(worked.Name, func(t *testing.T) {
			p := place(t, worked.Subscription)
			published := map[string]bool{}
			for _, e := range operatortest.Events(t, string(worked.Events)) {
				published[e.ID] = true
				p.Clock.Advance(e.Time.Sub(p.Clock.Now()))
				p.Publish(e)
			}
			p.Clock.Advance(24 * time.Hour)
			got := p.Received()
			replayed := operatortest.Case{Plan: operatortest.Plan(operators...), Subscription: worked.Subscription, Events: string(worked.Events)}.Replay(t)
			ct.Equal(t, len(got), len(worked.Expect))
			ct.Equal(t, show(got, published), show(replayed, published))
		})
	}
}

// show writes a published event as its id, and one that an operator derived as all but that.
func show(notifications []core.Notification, published map[string]bool) (text string) {
	for _, n := range notifications {
		for _, e := range n.Events {
			if published[e.ID] {
				text += e.ID + " "
				continue
			}
			derived := e.Derive()
			derived.ID = ""
			text += string(parser.JSON.Append(nil, derived)) + " "
		}
		text += fmt.Sprintln("gap:", n.Gap)
	}
	return text
}
