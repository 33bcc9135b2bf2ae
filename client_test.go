package espalier_test

import (
	"context"
	"errors"
	"math"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/core/coretest"
	"github.com/espalier-pubsub/espalier/filters/ratelimit"
	"github.com/espalier-pubsub/espalier/internal/servetest"
)

var numbered = servetest.Numbered

func TestValuesComeOutAsTheyWentIn(t *testing.T) {
	event := func() *core.Event {
		return &core.Event{
			ID: "e1", Topic: "/a", Time: time.Unix(1e9, 7).UTC(), Publisher: "p", Body: []byte{0, 255}, ContentType: "x/y",
			Fields: []core.Field{
				{Name: "big", Value: core.IntValue(math.MaxInt64)},
				{Name: "text", Value: core.StringValue("  é\r\n😀")},
				{Name: "untyped", Value: core.UntypedValue("1.50")},
				{Name: "nested", Value: core.RecordValue(core.Field{Name: "l", Value: core.ListValue(core.FloatValue(math.Inf(-1)), core.NullValue())})},
			},
		}
	}
	eachClient(t, servetest.Plan, func(t *testing.T, client *espalier.Client, _ servetest.Service) {
		ctx, s := servetest.Context(t), subscribe(t, client, `<topic>/a</topic>`)
		if result := must(client.Publish(ctx, numbered(0, 0), marked("drop"), event()))(t); result != (core.Result{Accepted: 3, Dropped: 1}) {
			t.Errorf("got %+v", result)
		}
		if n := must(s.Next(ctx))(t); !n.Events[0].Identical(event()) || n.Cursor.Position != 1 || n.Cursor.Epoch == "" {
			t.Errorf("got %+v with %+v", n, n.Events[0])
		}
	})
}

func TestARefusedPublishNamesTheEventAndPublishesNothing(t *testing.T) {
	eachClient(t, servetest.Plan, func(t *testing.T, client *espalier.Client, _ servetest.Service) {
		ctx, s := servetest.Context(t), subscribe(t, client, servetest.All)
		for code, bad := range map[core.Code]*core.Event{
			core.CodeRejected: marked("refuse"), core.CodeTooLarge: numbered(0, 3<<20), core.CodeBadValue: nil,
		} {
			_, err := client.Publish(ctx, numbered(7, 0), bad, numbered(8, 0))
			if blamed, ok := errors.AsType[*core.EventError](err); !ok || blamed.Index != 1 || core.CodeOf(err) != code {
				t.Errorf("want %s for the second event, got %v", code, err)
			}
		}
		must(client.Publish(ctx, numbered(0, 0)))(t)
		expectNumbers(t, s, 0, 1)
	})
}

func TestARateLimitSaysWhenToComeBack(t *testing.T) {
	plan := func() core.Plan { return servetest.Plan().Configure(ratelimit.RateLimit, "rate", "2", "per", "2h") }
	eachClient(t, plan, func(t *testing.T, client *espalier.Client, _ servetest.Service) {
		ctx := servetest.Context(t)
		must(client.Publish(ctx, numbered(0, 0)))(t)
		_, err := client.Publish(ctx, numbered(1, 0), numbered(2, 0))
		expectCode(t, err, core.CodeRateLimited)
		var passing interface{ RetryAfter() time.Duration }
		if !errors.As(err, &passing) || passing.RetryAfter().Round(time.Hour) != time.Hour {
			t.Errorf("want an hour to wait, got %v in %v", passing, err)
		}
		if blamed, ok := errors.AsType[*core.EventError](err); !ok || blamed.Index != 1 {
			t.Errorf("want the second event blamed, got %v", err)
		}
	})
}

func TestFlushSumsUpAndNamesTheFirstFailure(t *testing.T) {
	eachClient(t, servetest.Plan, func(t *testing.T, client *espalier.Client, _ servetest.Service) {
		ctx := servetest.Context(t)
		err := errors.Join(client.Submit(ctx, numbered(0, 0), marked("drop")), client.Submit(ctx, numbered(1, 0), marked("refuse")))
		must(client.Publish(ctx))(t) // answers come in order, so the refusal is known now
		if err != nil || client.Submit(ctx, numbered(2, 0)) == nil {
			t.Fatalf("want only the Submit after the refusal to fail, got %v", err)
		}
		result, err := client.Flush(ctx)
		if blamed, ok := errors.AsType[*core.EventError](err); !ok || blamed.Index != 3 || result != (core.Result{Accepted: 2, Dropped: 1}) {
			t.Fatalf("got %+v, %v", result, err)
		}
		if err := client.Submit(ctx, marked("refuse")); err != nil {
			t.Fatal(err)
		}
		expectCode(t, client.Close(), core.CodeRejected)
	})
}

func TestEachPublishersOrderIsKept(t *testing.T) {
	const publishers, each = 4, 3000
	eachClient(t, servetest.Plan, func(t *testing.T, client *espalier.Client, _ servetest.Service) {
		ctx, s := servetest.Context(t), subscribe(t, client, `<subscribe><filter/><notification><push overflow="block"/></notification></subscribe>`)
		var group sync.WaitGroup
		defer group.Wait()
		for p := range publishers {
			group.Go(func() {
				for i := range each {
					if err := client.Submit(ctx, numbered(p*each+i, 400)); err != nil {
						t.Error(err)
					}
				}
			})
		}
		var next [publishers]int64
		for total := 0; total < publishers*each; {
			for _, n := range must(s.Receive(ctx, make([]core.Notification, 0, 100)))(t) {
				number, _ := n.Events[0].Get("n").Int()
				if number%each != next[number/each] {
					t.Fatalf("got %d after %v", number, next)
				}
				next[number/each]++
				total++
			}
		}
		if group.Wait(); must(client.Flush(ctx))(t).Accepted != publishers*each {
			t.Error("Flush did not count them all")
		}
	})
}

func smallOutboxes() core.Plan {
	plan := servetest.Plan()
	plan.Limits.Outbox = 64 << 10
	return plan
}

func TestAStalledSubscriptionHoldsUpNoOtherAndIsToldItsLoss(t *testing.T) {
	const total = 600
	eachClient(t, smallOutboxes, func(t *testing.T, client *espalier.Client, _ servetest.Service) {
		ctx, stalled, live := servetest.Context(t), subscribe(t, client, servetest.All), subscribe(t, client, servetest.All)
		for i := range total {
			must(client.Publish(ctx, numbered(i, 10_000)))(t)
			expectNumbers(t, live, i, i+1)
		}
		lost := 0
		for next := 0; next < total; {
			n := must(stalled.Next(ctx))(t)
			if lost += int(n.Gap); n.Gap == 0 && !n.Events[0].Get("n").Equal(core.IntValue(int64(next))) {
				t.Fatalf("want event %d, got %v", next, n.Events[0].Get("n"))
			}
			if next += max(int(n.Gap), 1); next > total {
				t.Fatalf("was told of %d too many", next-total)
			}
		}
		if lost < total/2 {
			t.Errorf("only %d were dropped, so something holds more than its limit", lost)
		}
	})
}

func TestOverflowPolicies(t *testing.T) {
	const total = 600
	flood := func(ctx context.Context, client *espalier.Client) <-chan error {
		done := make(chan error, 1)
		go func() {
			var err error
			for i := 0; i < total && err == nil; i++ {
				err = client.Submit(ctx, numbered(i, 10_000))
			}
			_, flushErr := client.Flush(ctx)
			done <- errors.Join(err, flushErr)
		}()
		return done
	}
	with := func(policy string) string {
		return `<subscribe name="s"><filter/><notification><push overflow="` + policy + `"/></notification></subscribe>`
	}
	awaitFull := func(t *testing.T, service servetest.Service) {
		servetest.Await(t, "a full outbox", func() bool { _, bytes := service.Subscription("s").Backlog(); return bytes >= 64<<10 })
	}
	eachClient(t, smallOutboxes, func(t *testing.T, client *espalier.Client, service servetest.Service) {
		ctx := servetest.Context(t)
		t.Run("block loses nothing, though credit shares the publisher's connection", func(t *testing.T) {
			s, done := subscribe(t, client, with("block")), flood(ctx, client)
			defer s.Close()
			awaitFull(t, service)
			expectNumbers(t, s, 0, total)
			expectCode(t, <-done, "")
		})
		t.Run("closing a blocking subscription frees the publisher", func(t *testing.T) {
			s, done := subscribe(t, client, with("block")), flood(ctx, client)
			awaitFull(t, service)
			s.Close()
			expectCode(t, <-done, "")
		})
		t.Run("disconnect ends with the reason", func(t *testing.T) {
			s := subscribe(t, client, with("disconnect"))
			expectCode(t, <-flood(ctx, client), "")
			var last error
			for _, last = range s.All(ctx) {
			}
			expectCode(t, last, core.CodeOverflow)
		})
	})
}

func TestABadSubscriptionGetsEveryProblemWithItsPlace(t *testing.T) {
	eachClient(t, servetest.Plan, func(t *testing.T, client *espalier.Client, _ servetest.Service) {
		_, err := client.Subscribe(servetest.Context(t), "<subscription>\n <filtre/>\n <topik/>\n</subscription>")
		problems := core.Problems(err)
		if len(problems) != 2 || problems[1].Code != core.CodeUnknownTag || problems[1].Line != 3 || problems[1].Column != 2 ||
			!strings.Contains(problems[0].Message, "filter") {
			t.Errorf("got %v", err)
		}
	})
}

func TestClosingEndsReadsAndFreesTheName(t *testing.T) {
	const named = `<subscribe name="mine"><filter/></subscribe>`
	eachClient(t, servetest.Plan, func(t *testing.T, client *espalier.Client, service servetest.Service) {
		ctx, s := servetest.Context(t), subscribe(t, client, named)
		_, err := client.Subscribe(ctx, named)
		expectCode(t, err, core.CodeConflict)
		go s.Close()
		for n, err := range s.All(ctx) {
			t.Errorf("got %+v, %v", n, err)
		}
		service.AwaitSubscriptions(t, 0)
		s = subscribe(t, client, named)
		must(client.Publish(ctx, numbered(0, 0)))(t)
		expectCode(t, client.Close(), "")
		service.AwaitSubscriptions(t, 0)
		_, readErr := s.Next(ctx)
		publishErr := client.Submit(ctx, numbered(0, 0))
		if s.ID() != "mine" || !errors.Is(readErr, core.ErrClosed) || !errors.Is(publishErr, core.ErrClosed) {
			t.Errorf("%s: got %v and %v", s.ID(), readErr, publishErr)
		}
	})
}

func TestAWaitingProtocolMessageHoldsUpNothingAndCanBeCancelled(t *testing.T) {
	var waiting atomic.Int32
	wait := core.Protocol{Tag: "wait", Handle: func(r *core.Request) (*core.Element, error) {
		waiting.Add(1)
		defer waiting.Add(-1)
		<-r.Context.Done()
		return nil, r.Context.Err()
	}}
	eachClient(t, func() core.Plan { return servetest.Plan().With(wait) }, func(t *testing.T, client *espalier.Client, _ servetest.Service) {
		ctx, cancel := context.WithCancel(servetest.Context(t))
		done := make(chan error)
		go func() { _, err := client.Send(ctx, "<wait/>"); done <- err }()
		servetest.Await(t, "the message", func() bool { return waiting.Load() == 1 })
		if text, _ := must(client.Send(ctx, `<echo text="a &lt; b"/>`))(t).Child("echoed").Attr("text"); text != "a < b" {
			t.Errorf("got %q", text)
		}
		_, err := client.Send(ctx, "<eco/>")
		expectCode(t, err, core.CodeUnknownTag)
		if cancel(); !errors.Is(<-done, context.Canceled) {
			t.Error("Send did not return the cancellation")
		}
		servetest.Await(t, "the handler's end", func() bool { return waiting.Load() == 0 })
	})
}

func TestSubmitGoesOnDuringACommitAndFlushWaitsForIt(t *testing.T) {
	var commits chan error
	plan := func() core.Plan {
		commits = make(chan error)
		ledger := &coretest.Ledger{BeforeCommit: func([]core.Write) error { return <-commits }}
		return servetest.Plan().With(ledger.Service(), core.InputFilter{Name: "keep", New: func(*core.Setup) (core.Admit, error) {
			return func(tx *core.Tx, e *core.Event) (*core.Event, error) {
				if e.Body != nil {
					tx.Put([]byte("k"), e.Body)
				}
				return e, nil
			}, nil
		}})
	}
	eachClient(t, plan, func(t *testing.T, client *espalier.Client, _ servetest.Service) {
		ctx, s := servetest.Context(t), subscribe(t, client, servetest.All)
		for i, size := range []int{0, 1, 0} {
			expectCode(t, client.Submit(ctx, numbered(i, size)), "")
		}
		expectNumbers(t, s, 0, 3)
		commits <- errors.New("the disk is full")
		_, err := client.Flush(ctx)
		if blamed, ok := errors.AsType[*core.EventError](err); !ok || blamed.Index != 1 || core.CodeOf(err) != core.CodeCommitFailed {
			t.Errorf("got %v", err)
		}
	})
}

func TestOpenOwnsItsBroker(t *testing.T) {
	stopped := false
	client := must(espalier.Open(t.Context(), servetest.Plan().With(core.Service{Name: "s", New: func(s *core.Setup) (any, error) {
		s.OnStop(func(context.Context) error { stopped = true; return nil })
		return s, nil
	}})))(t)
	if err := client.Close(); err != nil || !stopped {
		t.Errorf("stopped %v, %v", stopped, err)
	}
}

func TestBorrowedEventsAreWholeAndTheirTextMayBeKept(t *testing.T) {
	eachClient(t, servetest.Plan, func(t *testing.T, client *espalier.Client, _ servetest.Service) {
		const count = 600
		sent := func(n int) *core.Event {
			e := numbered(n, n%3*400).With("text", core.StringValue(strings.Repeat("é", n)))
			e.ID, e.Time = "e"+strconv.Itoa(n), time.Unix(int64(n), 0)
			return e
		}
		ctx, s := servetest.Context(t), subscribe(t, client, servetest.All)
		for n := range count {
			if err := client.Submit(ctx, sent(n)); err != nil {
				t.Fatal(err)
			}
		}
		var kept []core.Value
		for n, err := range s.Borrow(ctx) {
			if err != nil || len(n.Events) != 1 || !n.Events[0].Identical(sent(len(kept))) {
				t.Fatalf("notification %d is %+v, with %v", len(kept), n, err)
			}
			if kept = append(kept, n.Events[0].Get("text")); len(kept) == count {
				break
			}
		}
		for n, text := range kept {
			if !text.Identical(sent(n).Get("text")) {
				t.Fatalf("the text of event %d has changed to %q", n, text)
			}
		}
	})
}
