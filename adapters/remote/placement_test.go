package remote_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier"
	"github.com/espalier-pubsub/espalier/adapters/remote"
	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/servetest"
)

// passing returns an operator that passes every match.
func passing(tag string) core.Operator {
	return core.Operator{Tag: tag, Children: core.ExactlyOne, New: func(b *core.Build) (core.Node, error) { return core.EachMatch(b.Emit), nil }}
}

func TestWhatCrossesInEachPlacement(t *testing.T) {
	t.Parallel()
	for placement, crossing := range map[string]int{"server": 0, "auto": 2, "split": 2, "client": 5} {
		sv := serve(t, "")
		c := join(t, sv.entry(`placement="`+placement+`"`))
		s := subscribe(t, c.api, `<then><filter><EQ name="n" value="1"/></filter><filter><EQ name="n" value="4"/></filter></then>`)
		for n := range 5 {
			sv.Publish(numbered(n))
		}
		expect(t, s, "1+4")
		ct.Equal(t, c.Metric("link_received_total"), crossing)
		ct.Must(t, c.api.Close())
		sv.Await("nothing but the feed to be left", func() bool { return len(sv.Broker().Subscriptions()) == min(crossing, 1) })
	}
}

func TestASubscriptionRunsWhereItsTagsAre(t *testing.T) {
	t.Parallel()
	sv := serve(t, `<subscription><plugin use="theirs"/></subscription>`, passing("theirs"))
	const ours = `<subscription><plugin use="ours"/></subscription>`
	c := join(t, sv.entry("")+ours, passing("ours"))
	here, there := subscribe(t, c.api, `<ours><require>n</require></ours>`), subscribe(t, c.api, `<theirs><require>n</require></theirs>`)
	c.Publish(numbered(1))
	expect(t, here, "1")
	expect(t, there, "1")

	_, err := c.api.Subscribe(t.Context(), "<ours>\n<theirs><filter/></theirs></ours>")
	ct.Refused(t, err, core.CodeUnknownTag, "1:1: on the server: unknown tag <ours>", "2:1: in the client: unknown tag <theirs>")
	_, err = c.api.Subscribe(t.Context(), "<filtr/>")
	ct.Equal(t, err.Error(), `1:1: unknown tag <filtr>; did you mean "filter"?`)
	_, err = join(t, sv.entry(`placement="split"`)).api.Subscribe(t.Context(), `<theirs><filter/></theirs>`)
	ct.Refused(t, err, core.CodeUnknownTag, "<theirs>")
}

func TestOnlyLeavesNeedTheServersFeed(t *testing.T) {
	t.Parallel()
	sv := serveAt(t, `address="127.0.0.1:0"`, "")
	_, err := join(t, sv.entry("")).api.Subscribe(t.Context(), `<filter/>`)
	ct.Refused(t, err, core.CodeUnavailable, `the server does not select the plug-in "feed"`)
	c := join(t, sv.entry(`placement="server"`))
	s := subscribe(t, c.api, `<filter/>`)
	c.Publish(numbered(1))
	expect(t, s, "1")
}

const pulling = `<notification><plugin use="pull"/></notification><protocol><plugin use="poll"/></protocol>`

type postbox chan string

func (p postbox) Post(_ *core.Tx, n core.Notification) { p <- n.Subscription }

func TestABareClientUsesTheServersMailboxesAndQueues(t *testing.T) {
	t.Parallel()
	posted, ctx := make(postbox, 2), servetest.Context(t)
	sv := serve(t, pulling+`<services><service use="postbox"/></services>`, core.Service{Name: "postbox", New: func(*core.Setup) (any, error) { return posted, nil }})
	c, err := espalier.Open(ctx, remote.Plan(sv.address, remote.Auto, core.Plan{}))
	ct.Must(t, err)
	box, err := c.Register(ctx, "kept", `<subscribe><require>n</require><notification><pull/></notification></subscribe>`, 0)
	ct.Must(t, err)
	ct.Must(t, c.Submit(ctx, ct.Events(t, numbered(1))...))
	ct.Must(t, c.Submit(ctx, &core.Event{Recipient: "first"}))
	_, err = c.Publish(ctx, &core.Event{Recipient: "second"})
	ct.Must(t, err)
	ct.Equal(t, <-posted+" "+<-posted, "first second")
	result, err := c.Flush(ctx)
	ct.Must(t, err)
	ct.Equal(t, result.Accepted, 2)
	consumer, err := box.Consume(ctx)
	ct.Must(t, err)
	n, err := consumer.Next(ctx)
	ct.Must(t, err)
	ct.Equal(t, n.Events[0].ID, "1")
	consumer.Ack(n.Cursor)
	ct.Must(t, c.Close())
	ct.Equal(t, sv.Metric("mailbox_waiting"), 0)
}

func TestEachProtocolTagGoesToItsHalfOrTheClientOrTheServer(t *testing.T) {
	t.Parallel()
	answering := func(tag, side string) core.Protocol {
		return core.Protocol{Tag: tag, Handle: func(*core.Request) (*core.Element, error) { return core.NewElement(side), nil }}
	}
	half := core.Service{Name: "wrapping", New: func(*core.Setup) (any, error) {
		return remote.Half{Tag: "b", Handle: func(ctx context.Context, request *core.Element, server remote.Ask) (*core.Element, error) {
			answer, err := server(ctx, request)
			return core.NewElement("half").Add(answer), err
		}}, nil
	}}
	sv := serve(t, `<protocol><plugin use="a"/><plugin use="b"/><plugin use="c"/></protocol>`, answering("a", "server"), answering("b", "server"), answering("c", "server"))
	c := join(t, sv.entry("")+`<protocol><plugin use="a"/></protocol><services><service use="wrapping"/></services>`, answering("a", "client"), half)
	for message, want := range map[string]string{
		`<a/>`: `<client/>`, `<B/>`: `<half><server/></half>`, `<c/>`: `<server/>`,
		`<protocol><c/><a/></protocol>`: `<server/><client/>`, `<protocol><a/><b/><c/></protocol>`: `<client/><half><server/></half><server/>`,
	} {
		ct.Equal(t, send(t, c.api, message), "<protocol>"+want+"</protocol>")
	}
	_, err := c.api.Send(t.Context(), "<protocol><a/>\n <b wrong='1'/></protocol>")
	ct.Refused(t, err, core.CodeUnknownParameter, "2:2: ", "wrong")
}

func TestPollingGoesOnAfterALostConnectionOnlyWithItsClientHalf(t *testing.T) {
	t.Parallel()
	const half = `<services><service use="pollClient"/></services>`
	for _, c := range []struct{ body, last, want string }{
		{half, "resume", "running"}, {half, "pause", "paused"}, {half, "stop", "stopped"}, {"", "resume", "stopped"},
	} {
		sv := serve(t, pulling)
		client := join(t, sv.entry("")+c.body)
		s := subscribe(t, client.api, `<subscribe><require>n</require><notification><pull/></notification></subscribe>`)
		send(t, client.api, `<poll command="start" pollInterval="5s"/>`)
		send(t, client.api, fmt.Sprintf(`<poll command=%q/>`, c.last))
		sv.Close()
		client.AwaitMetric("link_up", 0)
		sv = serveAt(t, `address="`+sv.address+`"`, pulling)
		client.AwaitUp()
		client.Publish(numbered(1))
		sv.Clock.Advance(5 * time.Second)
		if expect(t, s, "gap"); c.want == "running" {
			expect(t, s, "1")
		} else {
			ct.Equal(t, sv.Metric("mailbox_waiting"), 1)
		}
		ct.Equal(t, send(t, client.api, `<poll command="resume"/>`) == `<protocol><polling state="running" pollInterval="5000"/></protocol>`, c.want != "stopped")
	}
}
