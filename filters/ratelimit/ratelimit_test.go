package ratelimit_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/filters/ratelimit"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
)

var after = core.InputFilter{Name: "after", New: func(*core.Setup) (core.Admit, error) {
	return func(_ *core.Tx, e *core.Event) (*core.Event, error) {
		if e.Has("bad") {
			return nil, errors.New("bad")
		}
		return e, nil
	}, nil
}}

func filters(params string) string {
	return `<inputFilters><filter use="ratelimit" ` + params + `/><filter use="after"/></inputFilters>`
}

func start(t *testing.T, params string) *ct.Rig {
	return ct.Start(t, filters(params), ratelimit.RateLimit, after)
}

func events(n int) string { return strings.Repeat(`{"n":1}`, n) }

func retryAfter(t *testing.T, r *ct.Rig, text string) time.Duration {
	t.Helper()
	_, err := r.Try(text)
	ct.Refused(t, err, core.CodeRateLimited)
	var limited interface{ RetryAfter() time.Duration }
	ct.Equal(t, errors.As(err, &limited), true)
	return limited.RetryAfter()
}

func TestThePublisherIsToldTheLimitAndWhenToReturn(t *testing.T) {
	r := start(t, `rate="10" per="1m"`)
	all := r.Subscribe(`<filter/>`)
	r.Publish(events(8))
	_, err := r.Try(events(5))
	ct.Refused(t, err, core.CodeRateLimited, "event 3: ", "over the limit of 10 events in 1m0s: try again in 18s")
	ct.Equal(t, len(ct.Received(t, all)), 8)
	r.Clock.Advance(18*time.Second - 1)
	ct.Equal(t, retryAfter(t, r, events(5)), 1)
	r.Clock.Advance(1)
	r.Publish(events(5))
}

func TestAPublishThatCanNeverFitIsNotToldToWait(t *testing.T) {
	r := start(t, `rate="100" burst="3"`)
	_, err := r.Try(events(4))
	ct.Refused(t, err, core.CodeTooLarge, `limit of 3 at once ("burst")`)
	r.Publish(events(3))
	_, err = r.Try(events(4)) // nor while others keep the allowance low
	ct.Refused(t, err, core.CodeTooLarge, `limit of 3 at once ("burst")`)
}

func TestItAgreesWithACountOfTokens(t *testing.T) {
	const burst, step = 6, 100 * time.Millisecond // one token a step
	r := start(t, `rate="10" burst="6" by="host"`)
	random, spent := rand.New(rand.NewPCG(3, 4)), [3]int{}
	outcomes := map[string]int{}
	for range 3000 {
		steps := random.IntN(2)
		r.Clock.Advance(time.Duration(steps) * step)
		for i := range spent {
			spent[i] = max(spent[i]-steps, 0)
		}
		host, n := random.IntN(len(spent)), 1+random.IntN(burst)
		batch := strings.Repeat(fmt.Sprintf(`{"host":%d}`, host), n)
		switch lacking := spent[host] + n - burst; {
		case lacking > 0:
			ct.Equal(t, retryAfter(t, r, batch), time.Duration(lacking)*step)
			outcomes["limited"]++
		case random.IntN(4) == 0:
			_, err := r.Try(batch + `{"bad":true}`)
			ct.Refused(t, err, core.CodeRejected)
			outcomes["refused later"]++
		default:
			r.Publish(batch)
			spent[host] += n
			outcomes["taken"]++
		}
	}
	ct.Equal(t, len(outcomes), 3)
}

func TestEachPrincipalHasItsOwnAllowance(t *testing.T) {
	r := start(t, `rate="1" by="@principal"`)
	r.As("a").Publish(events(1))
	r.As("b").Publish(events(1))
	ct.Equal(t, retryAfter(t, r.As("a"), events(1)), time.Second)
}

func TestEventsWithoutTheAttributeShareAnAllowance(t *testing.T) {
	r := start(t, `rate="1" by="host"`)
	r.Publish(events(1))
	ct.Equal(t, retryAfter(t, r, events(1)), time.Second)
}

func TestDroppedEventsAreCountedToTheirPublisher(t *testing.T) {
	r := start(t, `rate="2" excess="drop"`)
	all := r.Subscribe(`<filter/>`)
	ct.Equal(t, r.Publish(`{"@id":"a"} {"@id":"b"} {"@id":"c"}`), core.Result{Accepted: 3, Dropped: 1})
	ct.Equal(t, ct.IDs(t, all), "a b")
	ct.Equal(t, r.Metric("excess_events_total"), 1)
}

func TestEverNewValuesEscapeNeitherTheLimitNorTheBoundOnMemory(t *testing.T) {
	r := start(t, `rate="1" by="host" keys="2" excess="drop"`)
	ct.Equal(t, r.Publish(`{"host":1} {"host":2} {"host":3} {"host":4} {"host":5} {"host":1}`).Dropped, 3)
	ct.Equal(t, r.Metric("keys"), 2)
	ct.Equal(t, r.Metric("keys_overflowed_total"), 3)
	ct.Equal(t, strings.Count(r.Log.String(), "share one allowance"), 1)

	r.Clock.Advance(time.Second)
	ct.Equal(t, r.Publish(`{"host":6} {"host":7}`).Dropped, 0)
	ct.Equal(t, r.Metric("keys_overflowed_total"), 3)
}

func TestARefusedPublishKeepsNoKeys(t *testing.T) {
	r := start(t, `rate="1" by="host"`)
	_, err := r.Try(`{"host":1} {"host":2} {"bad":true}`)
	ct.Refused(t, err, core.CodeRejected)
	ct.Equal(t, r.Metric("keys"), 0)
}

func TestRatesThatCannotBeKept(t *testing.T) {
	for params, why := range map[string]string{
		`rate="0"`:                          "above zero",
		`rate="2000000000"`:                 "one event a nanosecond",
		`rate="1" per="7d" burst="1000000"`: "more than a century",
	} {
		ct.Refused(t, ct.Check(t, filters(params), ratelimit.RateLimit, after), core.CodeBadValue, "test.xml:2:", why)
	}
}
