package espalier_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier"
	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	dt "github.com/espalier-pubsub/espalier/internal/durabletest"
	"github.com/espalier-pubsub/espalier/internal/servetest"
)

func pullSite(t *testing.T) *dt.Site { return dt.Start(t, dt.Pull) }

func register(t testing.TB, c *espalier.Client, name, attributes string) espalier.Mailbox {
	t.Helper()
	m, err := c.Register(t.Context(), name, dt.Pulled(`<filter/>`, attributes), 0)
	ct.Must(t, err)
	return m
}

func consume(t testing.TB, m espalier.Mailbox) *espalier.Consumer {
	t.Helper()
	consumer, err := m.Consume(t.Context())
	ct.Must(t, err)
	return consumer
}

func TestAConsumerGetsWhatTheLastOneDidNotAcknowledge(t *testing.T) {
	dt.EachClient(t, pullSite, func(t *testing.T, s *dt.Site, connect func() *espalier.Client) {
		first, second := connect(), connect()
		consumer := consume(t, register(t, first, "a", ""))
		s.Emit("1 2 3")
		got := dt.Next(t, consumer, 3)
		ct.Equal(t, consumer.ID()+got[0].Subscription+dt.Show(got...), "aa1 2 3")
		_, err := second.Named("a").Consume(t.Context())
		ct.Refused(t, err, core.CodeConflict, "has a consumer already")

		consumer.Ack(core.Cursor{Epoch: "other", Position: 2})
		ct.Refused(t, consumer.Flush(t.Context()), core.CodeBadValue, "other.2")
		consumer.Ack(got[1].Cursor)
		consumer.Ack(got[0].Cursor)
		ct.Must(t, first.Close())
		_, err = consumer.Next(t.Context())
		ct.Equal(t, errors.Is(err, core.ErrClosed), true)

		consumer = consume(t, second.Named("a"))
		ct.Equal(t, dt.Show(dt.Next(t, consumer, 1)...), "3")
		ct.Must(t, consumer.Close())
		s.Emit("4")
		consumer, err = second.Named("a").ConsumeAfter(t.Context(), got[2].Cursor)
		ct.Must(t, err)
		ct.Equal(t, dt.Show(dt.Next(t, consumer, 1)...), "4")

		registration, err := second.Registration(t.Context(), "a")
		ct.Must(t, err)
		ct.Equal(t, registration, espalier.Registration{State: "active", Durable: true, Waiting: 2, Document: `<subscribe><filter/><notification><pull/></notification></subscribe>`})
		ct.Must(t, second.Unregister(t.Context(), "a"))
		_, err = consumer.Next(servetest.Context(t))
		ct.Refused(t, err, core.CodeNotFound, "has been removed")
	})
}

func TestRegisterKeepsTheDocumentAndThePlacesOfItsFaults(t *testing.T) {
	dt.EachClient(t, pullSite, func(t *testing.T, s *dt.Site, connect func() *espalier.Client) {
		c := connect()
		_, err := c.Register(t.Context(), "a", "\n<subscribe>\r\n  <filtre/></subscribe>", 0)
		ct.Refused(t, err, core.CodeUnknownTag, "3:3", "filter")
		m, err := c.Register(t.Context(), "a", "<?xml version='1.0' encoding='ISO-8859-1'?><filter><EQ name='k' value='\xe9 &lt;'/></filter>", time.Hour)
		ct.Must(t, err)
		s.Publish(`{"@id":"no","k":"e <"} {"@id":"yes","k":"é <"}`)
		ct.Equal(t, dt.Show(dt.Next(t, consume(t, m), 1)...), "yes")
		s.Do("GET", "/v1/subscriptions/a", "", 200, `"expires":"1h0m0s"`)
	})
}

func TestAPoolOfWorkersSettlesEachNotificationOnce(t *testing.T) {
	dt.EachClient(t, pullSite, func(t *testing.T, s *dt.Site, connect func() *espalier.Client) {
		const total = 200
		c := connect()
		m := register(t, c, "jobs", `maxDeliveries="2" deadLetter="failed"`)
		ctx, finish := context.WithCancel(servetest.Context(t))
		var workers sync.WaitGroup
		done := make(chan string, total)
		for range 4 {
			workers.Go(func() {
				for jobs, err := m.Lease(ctx, 7, time.Minute); err == nil; jobs, err = m.Lease(ctx, 7, time.Minute) {
					for _, job := range jobs {
						if id := job.Events[0].ID; id == "0" || id[0] == '7' && job.Deliveries == 1 {
							_ = m.Reject(ctx, "not now", 0, job.Cursor)
						} else if m.Settle(ctx, job.Cursor) == nil {
							done <- id
						}
					}
				}
			})
		}
		for n := range total {
			s.Emit(strconv.Itoa(n))
		}
		seen := map[string]bool{}
		for range total - 1 {
			select {
			case id := <-done:
				seen[id] = true
			case <-ctx.Done():
				t.Fatalf("only %d were settled", len(seen))
			}
		}
		servetest.Await(t, "the dead letter", func() bool { r, _ := c.Registration(ctx, "jobs"); return r.Waiting == 0 })
		finish()
		workers.Wait()
		dead := dt.Next(t, consume(t, c.Queue("failed")), 1)[0]
		ct.Equal(t, fmt.Sprintln(len(seen), len(done), dt.Show(dead), dead.Subscription), "199 0 0 jobs\n")
		ct.Says(t, dead.Reason, "not now")
	})
}

func TestADialledConsumerGoesOnAfterARestartWithNoHoleAndNoRepeat(t *testing.T) {
	s := pullSite(t)
	consumer := consume(t, register(t, s.Dial(), "a", ""))
	const perRound = 1500 // more than the credit covers
	for round := range 3 {
		for n := range perRound {
			_, err := s.Session.Publish(t.Context(), servetest.Numbered(round*perRound+n, 1000))
			ct.Must(t, err)
		}
		got := dt.Next(t, consumer, perRound/3)
		for i, n := range got {
			ct.Equal(t, n.Events[0].Get("n").String(), strconv.Itoa(round*perRound/3+i))
		}
		s.Restart(dt.Pull)
		consumer.Ack(got[0].Cursor)
	}
	for i, n := range dt.Next(t, consumer, 2*perRound) {
		ct.Equal(t, n.Events[0].Get("n").String(), strconv.Itoa(perRound+i))
		consumer.Ack(n.Cursor)
	}
	ct.Must(t, consumer.Close())
	s.Do("GET", "/v1/subscriptions/a", "", 200, `"waiting":0,`)
}

func TestAcknowledgementsDoNotWaitBehindAHeldPublish(t *testing.T) {
	s := dt.Start(t, dt.Pull+`<limits outbox="1KiB"/>`)
	c := s.Dial()
	m := register(t, c, "a", "")
	stalled := s.Subscribe(`<subscribe><filter/><notification><push overflow="block"/></notification></subscribe>`)
	ct.Must(t, c.Submit(t.Context(), servetest.Numbered(1, 2000), servetest.Numbered(2, 2000)))
	first := dt.Next(t, consume(t, m), 1)[0]
	ct.Must(t, m.Ack(servetest.Context(t), first.Cursor))
	s.Do("GET", "/v1/subscriptions/a", "", 200, `"waiting":0,`, `"acknowledged":1,`)
	stalled.Close()
}
