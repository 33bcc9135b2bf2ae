package linktest

import (
	"strings"
	"sync/atomic"
	"testing"

	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/services/mailbox"
)

// Full returns the input filter "full", which refuses events as a full store does for as long as the flag is set.
func Full(flag *atomic.Bool) core.InputFilter {
	return core.InputFilter{Name: "full", New: func(*core.Setup) (core.Admit, error) {
		return func(_ *core.Tx, e *core.Event) (*core.Event, error) {
			if flag.Load() {
				return nil, core.Errorf(core.CodeUnavailable, "no room")
			}
			return e, nil
		}, nil
	}}
}

// AwaitLog waits until the node has logged a phrase.
func (n *Node) AwaitLog(phrase string) {
	n.t.Helper()
	n.Await("the log to say "+phrase, func() bool { return strings.Contains(n.Log.String(), phrase) })
}

// DeadLetter returns the oldest item of a queue.
func (n *Node) DeadLetter(queue string) mailbox.Item {
	n.t.Helper()
	mailboxes, _ := core.Find[*mailbox.Registry](n.Broker())
	items, err := mailboxes.Box("queue/"+queue).Lease(n.t.Context(), 1, Patience)
	ct.Must(n.t, err)
	ct.Equal(n.t, len(items), 1)
	return items[0]
}

// TestSession checks that a broker keeps for a bridge both what it had not acknowledged and what came while it was away.
func TestSession(t *testing.T, f Far, publish func(topic, payload string)) {
	var full atomic.Bool
	full.Store(true)
	body := f.With("remote", "kept", "session", "plant1").Bridge("in") + `<inputFilters><filter use="full"/></inputFilters>`
	first := f.Start(t, body, Full(&full))
	publish("kept", `{"@id":"unacknowledged"}`)
	first.AwaitLog("no room")
	first.Close()
	publish("kept", `{"@id":"meanwhile"}`)

	second := f.Start(t, body, Full(&full))
	second.AwaitUp() // a busy broker may still count the first as the session's reader
	s := second.Subscribe(`<filter/>`)
	second.AwaitLog("no room")
	full.Store(false)
	second.RunUntil("both to be taken", func() bool { return second.Metric("events_total") == 2 })
	Expect(t, s, "unacknowledged meanwhile")
	ct.Equal(t, second.Metric("link_refused_total"), 0)
}
