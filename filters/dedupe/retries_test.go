package dedupe_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/filters/dedupe"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	dt "github.com/espalier-pubsub/espalier/internal/durabletest"
)

func retries(attributes, after string) string {
	return dt.Pull + `<inputFilters><filter use="retries" ` + attributes + `/>` + after + `</inputFilters>`
}

func from(publisher, id string) string {
	return fmt.Sprintf(`{"@publisher":%q,"@id":%q}`, publisher, id)
}

func TestARetryIsStoredOnceWithinTheWindowAndAcrossRestarts(t *testing.T) {
	body := retries(`window="1m"`, "")
	s := dt.Start(t, body, dedupe.Retries)
	s.Put("a", dt.Pulled(`<filter/>`, ""))
	s.Do("POST", "/v1/events", from("p", "1")+from("p", "1")+from("p", "2"), 200, `{"accepted":3,"duplicates":1}`)
	s.Restart(body)
	s.Clock.Advance(59 * time.Second)
	ct.Equal(t, s.Publish(from("p", "2")+from("p", "3")), core.Result{Accepted: 2, Duplicates: 1})
	ct.Equal(t, s.Publish(from("q", "1")).Duplicates+s.As("other").Publish(from("p", "1")).Duplicates, 0)
	ct.Must(t, s.Change(retries(`window="1m" keys="9"`, "")))
	s.Clock.Advance(time.Second)
	ct.Equal(t, s.Publish(from("p", "2")+from("p", "3")), core.Result{Accepted: 2, Duplicates: 1})
	ct.Equal(t, s.Drain("a").String(), "1 2 3 1 1 2")
}

func TestAnEventWithoutAnIDOrAPublisherCostsNoCommitAndNoAllocation(t *testing.T) {
	allocations := func(body string) float64 {
		s := dt.Start(t, body, dedupe.Retries)
		ct.Equal(t, s.Publish(`{"@id":"1"} {"@id":"1"} {"@publisher":"p"} {"@publisher":"p"}`), core.Result{Accepted: 4})
		defer func() { ct.Equal(t, s.Store.Commits.Load(), 0) }()
		return testing.AllocsPerRun(1000, func() { _, _ = s.Session.Publish(t.Context(), &core.Event{Publisher: "p"}) })
	}
	ct.Equal(t, allocations(retries("", "")), allocations(dt.Pull))
}

func TestACopyThatWasNotPublishedLeavesNoTrace(t *testing.T) {
	moody := core.InputFilter{Name: "moody", New: func(*core.Setup) (core.Admit, error) {
		return func(tx *core.Tx, e *core.Event) (*core.Event, error) {
			switch {
			case e.Has("drop"):
				return nil, nil
			case e.Has("echo"):
				return e, tx.Inject(e, e.Without("echo"))
			}
			return e, nil
		}, nil
	}}
	body := retries("", `<filter use="moody"/>`)
	s := dt.Start(t, body, dedupe.Retries, moody)
	s.Put("a", dt.Pulled(`<filter/>`, ""))
	ct.Equal(t, s.Publish(`{"@publisher":"p","@id":"1","drop":true}`).Dropped, 1)
	s.Store.Failing.Store(true)
	_, err := s.Try(from("p", "2"))
	ct.Refused(t, err, core.CodeCommitFailed)
	s.Store.Failing.Store(false)
	s.Publish(from("p", "1") + from("p", "2") + `{"@publisher":"p","@id":"3","echo":true}`)
	ct.Equal(t, s.Drain("a").String(), "1 2 3 3")
}

func TestTheJournalIsBoundedByTimeAndByKeys(t *testing.T) {
	s := dt.Start(t, retries(`window="1m" keys="10"`, ""), dedupe.Retries)
	for n := range 100 {
		s.Publish(from("p", fmt.Sprint(n)))
	}
	ct.Equal(t, s.Store.Keys("retries/"), 10)
	ct.Says(t, s.Log.String(), "forgotten before their window ends")
	s.Clock.Advance(time.Minute)
	s.Publish(from("p", "99"))
	ct.Equal(t, s.Store.Keys("retries/"), 1)
}
