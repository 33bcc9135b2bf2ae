package dedupe_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/core/coretest"
	"github.com/espalier-pubsub/espalier/filters/dedupe"
	"github.com/espalier-pubsub/espalier/filters/ratelimit"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
)

// after refuses events with the attribute bad, and stores those with the attribute store.
var after = core.InputFilter{Name: "after", New: func(*core.Setup) (core.Admit, error) {
	return func(tx *core.Tx, e *core.Event) (*core.Event, error) {
		if e.Has("bad") {
			return nil, errors.New("bad")
		}
		if e.Has("store") {
			tx.Put([]byte(e.ID), nil)
		}
		return e, nil
	}, nil
}}

func filters(params string) string {
	return `<inputFilters><filter use="dedupe" ` + params + `/><filter use="after"/></inputFilters>`
}

func start(t *testing.T, params string) (*ct.Rig, *core.Subscription) {
	r := ct.Start(t, filters(params), dedupe.Dedupe, after)
	return r, r.Subscribe(`<filter/>`)
}

func TestARetryIsTheSameIDFromTheSamePublisherAndPrincipal(t *testing.T) {
	r, all := start(t, "")
	ct.Equal(t, r.Publish(`{"@id":"a"} {"@id":"a"} {"@id":"b"}`), core.Result{Accepted: 3, Duplicates: 1})
	ct.Equal(t, r.Publish(`{"@id":"a","changed":true}`), core.Result{Accepted: 1, Duplicates: 1})
	ct.Equal(t, r.Publish(`{"@id":"a","@publisher":"p"}`).Duplicates, 0)
	ct.Equal(t, r.As("other").Publish(`{"@id":"a"}`).Duplicates, 0)
	ct.Equal(t, ct.IDs(t, all), "a b a a")
	ct.Equal(t, r.Publish(`{"n":1} {"n":1}`).Duplicates, 0)
	ct.Equal(t, r.Metric("duplicate_events_total"), 2)
}

func TestValuesThatMakeEventsTheSame(t *testing.T) {
	r, _ := start(t, `by="host n"`)
	for _, c := range []struct {
		event      string
		duplicates int
	}{
		{`{"host":"a","n":30}`, 0}, {`{"n":30.0,"host":"a"}`, 1}, {`<event><host>a</host><n>30</n></event>`, 1},
		{`{"host":"a","n":"30"}`, 0}, {`{"host":"a"}`, 0}, {`{"host":"a"}`, 0},
		{`{"host":["a","b"],"n":"c"}`, 0}, {`{"host":"a","n":["b","c"]}`, 0},
		{`<event><host>a</host><n>1.1</n></event>`, 0}, {`<event><host>a</host><n>1.10</n></event>`, 0},
		{`<event><host>a</host><n>123456789012345678901</n></event>`, 0}, {`<event><host>a</host><n>123456789012345678902</n></event>`, 0},
	} {
		if got := r.Publish(c.event).Duplicates; got != c.duplicates {
			t.Errorf("%s: %d duplicates, want %d", c.event, got, c.duplicates)
		}
	}
}

func TestItAgreesWithAPlainMap(t *testing.T) {
	r, all := start(t, `window="10s"`)
	random, firstAt := rand.New(rand.NewPCG(1, 2)), map[string]time.Time{}
	for range 2000 {
		r.Clock.Advance(time.Duration(random.IntN(3)) * time.Second)
		batch, fresh, now := "", []string{}, r.Clock.Now()
		for range 1 + random.IntN(4) {
			id := string(rune('a' + random.IntN(20)))
			batch += fmt.Sprintf(`{"@id":%q}`, id)
			if now.Sub(firstAt[id]) >= 10*time.Second && !strings.Contains(strings.Join(fresh, ""), id) {
				fresh = append(fresh, id)
			}
		}
		if random.IntN(4) == 0 {
			_, err := r.Try(batch + `{"bad":true}`)
			ct.Refused(t, err, core.CodeRejected)
			continue
		}
		r.Publish(batch)
		for _, id := range fresh {
			firstAt[id] = now
		}
		ct.Equal(t, ct.IDs(t, all), strings.Join(fresh, " "))
	}
}

func TestAFullMemoryForgetsTheOldestAndSaysSo(t *testing.T) {
	r, _ := start(t, `keys="2"`)
	r.Publish(`{"@id":"a"} {"@id":"b"}`)
	_, err := r.Try(`{"@id":"x"} {"@id":"y"} {"bad":true}`)
	ct.Refused(t, err, core.CodeRejected)
	ct.Equal(t, r.Publish(`{"@id":"a"} {"@id":"b"}`).Duplicates, 2)
	ct.Equal(t, r.Log.String(), "")

	r.Publish(`{"@id":"c"}`)
	ct.Equal(t, r.Publish(`{"@id":"b"} {"@id":"c"}`).Duplicates, 2)
	ct.Equal(t, r.Publish(`{"@id":"a"}`).Duplicates, 0)
	ct.Equal(t, r.Metric("keys"), 2)
	ct.Equal(t, r.Metric("keys_overflowed_total"), 2)
	ct.Equal(t, strings.Count(r.Log.String(), "duplicates may pass"), 1)
}

func TestADuplicateSharesTheFateOfAFirstCopyThatIsBeingStored(t *testing.T) {
	for _, outcome := range []error{nil, errors.New("disk full")} {
		release := make(chan error, 2)
		ledger := &coretest.Ledger{BeforeCommit: func([]core.Write) error { return <-release }}
		r := ct.Start(t, filters("")+`<services><service use="ledger"/></services>`, dedupe.Dedupe, after, ledger.Service())
		const event = `{"@id":"a","store":true}`
		first := r.Session.Submit(t.Context(), ct.Events(t, event)...)
		second := r.Session.Submit(t.Context(), ct.Events(t, event)...)
		settled := second.Settled()
		release <- outcome
		ct.Equal(t, settled, false)
		for _, receipt := range []core.Receipt{first, second} {
			_, err := receipt.Wait(t.Context())
			ct.Equal(t, errors.Is(err, outcome), true)
		}
		release <- nil
		ct.Equal(t, r.Publish(event).Duplicates == 1, outcome == nil)
	}
}

func TestACopyOfAnEventThatIsHeldUpIsNotTakenForSafe(t *testing.T) {
	admitted := make(chan struct{}, 1)
	signal := core.InputFilter{Name: "after", New: func(*core.Setup) (core.Admit, error) {
		return func(_ *core.Tx, e *core.Event) (*core.Event, error) {
			if e.Has("signal") {
				admitted <- struct{}{}
			}
			return e, nil
		}, nil
	}}
	r := ct.Start(t, filters("")+`<limits outbox="1KiB"/>`, dedupe.Dedupe, signal)
	stalled := r.Subscribe(`<subscribe><filter/><notification><push overflow="block"/></notification></subscribe>`)
	ctx, giveUp := context.WithCancel(t.Context())
	batch, done := ct.Events(t, strings.Repeat(`{"n":1}`, 100)+`{"@id":"a","signal":true}`), make(chan error)
	go func() {
		_, err := r.Session.Publish(ctx, batch...)
		done <- err
	}()
	<-admitted
	_, err := r.Try(`{"@id":"a"}`)
	ct.Refused(t, err, core.CodeUnavailable, "still being published")
	giveUp()
	ct.Equal(t, errors.Is(<-done, context.Canceled), true)
	stalled.Close()
	ct.Equal(t, r.Publish(`{"@id":"a"}`), core.Result{Accepted: 1})
}

func TestItRemembersAcrossAChangeOfOtherComponents(t *testing.T) {
	r, _ := start(t, "")
	r.Publish(`{"@id":"a"}`)
	ct.Must(t, r.Change(`<inputFilters><filter use="after"/><filter use="dedupe"/></inputFilters>`))
	ct.Equal(t, r.Publish(`{"@id":"a"}`).Duplicates, 1)
}

func TestAnEventThatARateLimitDroppedCanBeSentAgain(t *testing.T) {
	const limit, once = `<filter use="ratelimit" rate="1" excess="drop"/>`, `<filter use="dedupe"/>`
	ct.Refused(t, ct.Check(t, `<inputFilters>`+once+limit+`</inputFilters>`, dedupe.Dedupe, ratelimit.RateLimit), core.CodeFilterOrder)
	r := ct.Start(t, `<inputFilters>`+limit+once+`</inputFilters>`, dedupe.Dedupe, ratelimit.RateLimit)
	ct.Equal(t, r.Publish(`{"@id":"a"} {"@id":"b"}`).Dropped, 1)
	r.Clock.Advance(time.Second)
	ct.Equal(t, r.Publish(`{"@id":"b"}`), core.Result{Accepted: 1})
}

func TestBadListsOfAttributes(t *testing.T) {
	ct.Refused(t, ct.Check(t, filters(`by="a, b"`), dedupe.Dedupe, after), core.CodeBadValue, "test.xml:2:36:", "spaces, not commas")
	ct.Refused(t, ct.Check(t, filters(`by="a,b"`), dedupe.Dedupe, after), core.CodeBadValue, "spaces, not commas")
	ct.Refused(t, ct.Check(t, filters(`by=" "`), dedupe.Dedupe, after), core.CodeBadValue, "names no attribute")
}
