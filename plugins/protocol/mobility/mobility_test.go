package mobility_test

import (
	"errors"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier"
	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	dt "github.com/espalier-pubsub/espalier/internal/durabletest"
	"github.com/espalier-pubsub/espalier/internal/servetest"
	"github.com/espalier-pubsub/espalier/plugins/protocol/mobility"
	"github.com/espalier-pubsub/espalier/plugins/subscription/correlation"
)

const mobile = dt.Pull + `<subscription><plugin use="then"/></subscription><protocol><plugin use="moveOut"/></protocol>`

func start(t *testing.T) *dt.Site { return dt.Start(t, mobile, mobility.MoveOut, correlation.Then) }

func subscribe(t *testing.T, c *espalier.Client, document string) *espalier.Subscription {
	sub, err := c.Subscribe(t.Context(), document)
	ct.Must(t, err)
	return sub
}

func moveOut(t *testing.T, c *espalier.Client) string {
	token, err := c.MoveOut(t.Context(), time.Minute)
	ct.Must(t, err)
	return token
}

func moveIn(t *testing.T, c *espalier.Client, token string, sub *espalier.Subscription) *espalier.Consumer {
	t.Helper()
	mailboxes, err := c.MoveIn(t.Context(), token)
	ct.Must(t, err)
	consumer, err := mailboxes[sub.ID()].Consume(t.Context())
	ct.Must(t, err)
	return consumer
}

func TestAMoveUnderLoadLosesAndRepeatsNothing(t *testing.T) {
	dt.EachClient(t, start, func(t *testing.T, s *dt.Site, connect func() *espalier.Client) {
		old := connect()
		pushed, pulled := subscribe(t, old, `<filter/>`), subscribe(t, old, dt.Pulled(`<filter/>`, ""))
		halfMatched := subscribe(t, old, `<then><filter><EQ name="@id" value="0"/></filter><filter><EQ name="@id" value="last"/></filter></then>`)
		var ids []string
		for n := range 2000 {
			ids = append(ids, strconv.Itoa(n))
		}
		var publisher sync.WaitGroup
		publisher.Go(func() {
			for _, id := range ids {
				s.Emit(id)
			}
		})
		got := dt.Next(t, pushed, 100)
		token := moveOut(t, old)
		for n, err := range pushed.All(servetest.Context(t)) {
			ct.Must(t, err)
			got = append(got, n)
		}
		pushed.Close()
		ct.Must(t, old.Close())
		publisher.Wait()
		s.Emit("last")

		want, c := strings.Join(ids, " ")+" last", connect()
		mailboxes, err := c.MoveIn(t.Context(), token)
		ct.Must(t, err)
		read := func(sub *espalier.Subscription, count int) []core.Notification {
			consumer, err := mailboxes[sub.ID()].Consume(t.Context())
			ct.Must(t, err)
			return dt.Next(t, consumer, count)
		}
		ct.Equal(t, dt.Show(append(got, read(pushed, len(ids)+1-len(got))...)...), want)
		ct.Equal(t, dt.Show(read(pulled, len(ids)+1)...), want)
		ct.Equal(t, dt.Show(read(halfMatched, 1)...), "0+last")
	})
}

func TestMovingInPutsOutALingeringConnectionAndMovingOnEndsTheToken(t *testing.T) {
	dt.EachClient(t, start, func(t *testing.T, s *dt.Site, connect func() *espalier.Client) {
		first, second, third := connect(), connect(), connect()
		sub := subscribe(t, first, `<filter/>`)
		token := moveOut(t, first)
		s.Emit("1 2")
		lingering := moveIn(t, second, token, sub)
		lingering.Ack(dt.Next(t, lingering, 2)[0].Cursor)
		ct.Must(t, lingering.Flush(t.Context()))

		consumer := moveIn(t, third, token, sub)
		_, err := lingering.Next(servetest.Context(t))
		ct.Refused(t, err, core.CodeClosed, "moved to another session")
		ct.Equal(t, dt.Show(dt.Next(t, consumer, 1)...), "2")

		later := moveOut(t, third)
		_, err = first.MoveIn(t.Context(), token)
		ct.Refused(t, err, core.CodeNotFound, "replaced by a later move")
		ct.Equal(t, dt.Show(dt.Next(t, moveIn(t, first, later, sub), 1)...), "2")
	})
}

func TestWhatNoSessionHasExpires(t *testing.T) {
	s := start(t)
	first, second := espalier.Attach(s.Broker()), espalier.Attach(s.Broker())
	subscribe(t, first, `<filter/>`)
	token := moveOut(t, first)
	_, err := second.MoveIn(t.Context(), token)
	ct.Must(t, err)
	s.Clock.Advance(time.Hour)
	s.Clock.AwaitAlarms(t, 1)
	ct.Must(t, second.Close())
	servetest.Await(t, "the expiry", func() bool { s.Clock.Advance(time.Minute); return len(s.Broker().Subscriptions()) == 0 })
	_, err = first.MoveIn(t.Context(), token)
	ct.Refused(t, err, core.CodeNotFound, "has expired")
	servetest.Await(t, "the mailbox to go", func() bool { return s.Metric("mailboxes") == 0 })
}

func TestTokensAreBoundedAndOutlastAChangeOfTheBound(t *testing.T) {
	s := start(t)
	c := espalier.Attach(s.Broker())
	token := moveOut(t, c)
	ct.Must(t, s.Change(mobile+`<services><service use="mobility" sessions="1"/></services>`))
	sub := subscribe(t, c, `<filter/>`)
	_, err := c.MoveOut(t.Context(), 0)
	ct.Refused(t, err, core.CodeOverflow, `"sessions"`)
	s.Emit("1")
	ct.Equal(t, dt.Show(dt.Next(t, sub, 1)...), "1")
	s.Do("POST", "/v1/messages", `<moveIn token="`+token+`"/>`, 200, "<movedIn/>")
	s.Clock.Advance(time.Minute)
	moveOut(t, c)
	_, err = sub.Next(t.Context())
	ct.Equal(t, errors.Is(err, core.ErrClosed), true)
}
