package linktest

import (
	"fmt"
	"html"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/adapters/link"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/core/coretest"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
)

// Far is a running broker and the driver for it. The tests use it one after another.
type Far struct {
	Driver link.Driver
	Params []string // of each link, url among them, as name, value, name, value
	Server interface {
		Kill()
		Start() error // on the same address
	}
}

// With returns f with more parameters.
func (f Far) With(params ...string) Far {
	f.Params = slices.Concat(f.Params, params)
	return f
}

func (f Far) attributes() (text string) {
	for pair := range slices.Chunk(f.Params, 2) {
		text += fmt.Sprintf(` %s="%s"`, pair[0], html.EscapeString(pair[1]))
	}
	return text
}

// Dispatcher returns the entry of a configuration that selects the broker as a dispatcher.
func (f Far) Dispatcher() string {
	return `<dispatcher use="` + f.Driver.Name + `"` + f.attributes() + `/>`
}

// Bridge returns the entry of a bridge, with any children.
func (f Far) Bridge(direction string, children ...string) string {
	return `<services><service use="bridge" direction="` + direction + `"` + f.attributes() + `>` + strings.Join(children, "") + `</service></services>`
}

// Start runs a node that has the driver, and whose links must all come up.
func (f Far) Start(t testing.TB, body string, components ...core.Component) *Node {
	t.Helper()
	n := Start(t, body, append(Components(f.Driver), components...)...)
	ct.Equal(t, n.Metric("link_up"), len(n.readings("link_up")))
	return n
}

// TestDriver runs what every driver must pass. If the broker has topics, [TestTopics] has more.
func TestDriver(t *testing.T, f Far) {
	t.Run("Conformance", func(t *testing.T) { coretest.TestDispatcher(t, link.Dispatcher(f.Driver), f.Params...) })
	t.Run("SameMeaningOverTheDispatcher", func(t *testing.T) { f.sameMeaning(t, f.Dispatcher(), f.Dispatcher()) })
	t.Run("SameMeaningOverABridge", func(t *testing.T) { f.sameMeaning(t, f.Bridge("out"), f.Bridge("in")) })
	t.Run("NoEchoOverTheDispatcher", func(t *testing.T) { f.noEcho(t, f.Dispatcher()) })
	t.Run("NoEchoOverTwoWayBridges", func(t *testing.T) { f.noEcho(t, f.Bridge("both")) })
	t.Run("NoEchoOverPairsOfOneWayBridges", f.noEchoOverPairs)
	t.Run("TheFarSideRestartsMidStream", f.restart)
}

// sameMeaning publishes the worked correlation cases on one node, and subscribes on another.
func (f Far) sameMeaning(t *testing.T, sends, receives string) {
	source := f.Start(t, sends)
	TestSameMeaning(t, func(t *testing.T, subscription string) Placement {
		n := f.Start(t, receives)
		p, all := n.Place(subscription), n.Subscribe(`<filter/>`)
		p.Publish = func(e *core.Event) {
			id := e.ID
			_, err := source.Session.Publish(t.Context(), e)
			ct.Must(t, err)
			Expect(t, all, id)
		}
		return p
	})
}

// noEcho lets two nodes take turns. Each waits for the other's event, so an echo would come before the next one.
func (f Far) noEcho(t *testing.T, entry string) {
	nodes := []*Node{f.Start(t, entry), f.Start(t, entry)}
	subscriptions := []*core.Subscription{nodes[0].Subscribe(`<filter/>`), nodes[1].Subscribe(`<filter/>`)}
	const turns = 10
	for turn := range turns {
		id := fmt.Sprint("e", turn)
		nodes[turn%2].Publish(`{"@id":"` + id + `","@topic":"/talk","n":1}`)
		for _, s := range subscriptions {
			Expect(t, s, id)
		}
	}
	for _, n := range nodes {
		n.AwaitMetric("link_waiting", 0)
		ct.Equal(t, n.Metric("link_sent_total"), turns/2)
	}
}

func (f Far) noEchoOverPairs(t *testing.T) {
	n, other := f.Start(t, f.Bridge("in")+f.Bridge("out")), f.Start(t, f.Bridge("out"))
	s := n.Subscribe(`<filter/>`)
	n.Publish(`{"@id":"ours","n":1}`)
	n.AwaitMetric("link_echoes_total", 1)
	other.Publish(`{"@id":"theirs","n":1}`)
	Expect(t, s, "ours theirs")
	n.Publish(`{"@id":"last","n":1}`)
	n.AwaitMetric("link_waiting", 0)
	ct.Equal(t, n.Metric("link_sent_total"), 2)
}

// restart kills the broker under a stream. The sender comes back last, so that all which waited must arrive.
func (f Far) restart(t *testing.T) {
	const count = 600
	sender, bridged, dispatched := f.Start(t, f.Bridge("out")), f.Start(t, f.Bridge("in")), f.Start(t, f.Dispatcher())
	receivers := map[*Node]*core.Subscription{bridged: bridged.Subscribe(`<filter/>`), dispatched: dispatched.Subscribe(`<filter/>`)}
	publish := func(from, to int) {
		for i := from; i < to; i++ {
			sender.Publish(fmt.Sprintf(`{"@id":"%d","n":%[1]d}`, i))
		}
	}
	publish(0, 1)
	for _, s := range receivers {
		Expect(t, s, "0")
	}
	publish(1, count/2)
	f.Server.Kill()
	publish(count/2, count)
	for _, n := range []*Node{sender, bridged, dispatched} {
		n.AwaitMetric("link_up", 0)
	}
	var confirmed int
	sender.Await("all that is unconfirmed to wait", func() bool {
		confirmed = sender.Metric("link_sent_total")
		return confirmed+sender.Metric("link_waiting") == count
	})
	ct.Refused(t, dispatched.TryPublish(`{"@id":"refused"}`), core.CodeUnavailable, "is down")
	late := bridged.Subscribe(`<filter/>`)

	ct.Must(t, f.Server.Start())
	for _, n := range []*Node{bridged, dispatched, sender} {
		n.AwaitUp()
	}
	Expect(t, late, "gap")
	for _, s := range receivers {
		// What the broker had confirmed may have died with it, but only behind a gap notice.
		n := Next(t, s)
		for next := 1; n.Gap == 0; n, next = Next(t, s), next+1 {
			ct.Equal(t, n.Events[0].ID, strconv.Itoa(next))
		}
		ct.Says(t, n.Reason, "was down")
		for next := confirmed; next < count; next++ {
			Expect(t, s, strconv.Itoa(next))
		}
	}
	sender.AwaitMetric("link_waiting", 0)
	ct.Equal(t, sender.Metric("link_sent_total"), count)
}
