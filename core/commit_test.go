package core_test

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/core/coretest"
)

func durable(name, tree string) string {
	return `<subscribe name="` + name + `">` + tree + `<notification><push durable="true"/></notification></subscribe>`
}

func keysOf(t *testing.T, ledger *coretest.Ledger) (n int) {
	must(t, ledger.Scan(nil, func(_, _ []byte) error { n++; return nil }))
	return n
}

func TestAFailedCommitReturnsDurableStateToTheLastOne(t *testing.T) {
	var failing atomic.Bool
	participant := inputFilter("participant", func(tx *core.Tx, e *core.Event) (*core.Event, error) {
		tx.Prepare(func() error {
			if failing.Load() {
				return errors.New("disk on fire")
			}
			return nil
		})
		return e, nil
	})
	r := start(t, basics(participant, new(coretest.Ledger).Service()))
	const pairs = `<then within="1s"><is>A</is><is>B</is></then>`
	kept, live := r.subscribe(durable("kept", pairs)), r.subscribe(pairs)
	r.publish("A1")

	failing.Store(true)
	refused(t, r.try("B1", "A2"), core.CodeCommitFailed, "live subscribers may have seen", "disk on fire")
	failing.Store(false)
	expect(t, live, "A1+B1")
	_, _ = drain(kept)

	r.clock.Advance(time.Second)
	expect(t, kept, "A1")
	expect(t, live, "A2")
}

// gated is a ledger whose commits each wait to be told how to end.
func gated() (ledger *coretest.Ledger, began chan int, verdict chan error) {
	began, verdict = make(chan int, 8), make(chan error)
	return &coretest.Ledger{BeforeCommit: func(writes []core.Write) error {
		began <- len(writes)
		return <-verdict
	}}, began, verdict
}

// recorder stores the events whose ids begin with D, and notes what becomes of them.
func recorder(outcomes *[]string) core.InputFilter {
	return inputFilter("recorder", func(tx *core.Tx, e *core.Event) (*core.Event, error) {
		if e.ID[0] == 'D' {
			tx.Put([]byte(e.ID), nil)
			tx.OnCommit(func() { *outcomes = append(*outcomes, "+"+e.ID) })
			tx.OnRollback(func() { *outcomes = append(*outcomes, "-"+e.ID) })
		}
		if e.ID[0] == 'W' {
			tx.Barrier()
		}
		return e, nil
	})
}

func TestLaterBatchesAreMatchedAndGroupedWhileOneSyncs(t *testing.T) {
	var outcomes []string
	ledger, began, verdict := gated()
	r := start(t, basics(recorder(&outcomes), ledger.Service()))
	s := r.subscribe(`<all/>`)
	submit := func(id string) core.Receipt { return r.session.Submit(t.Context(), events(id)...) }

	first := submit("D1")
	equal(t, <-began, 1)
	second, third, volatile, barrier := submit("D2"), submit("D3"), submit("V1"), submit("W1")
	expect(t, s, "D1 D2 D3 V1 W1")
	equal(t, fmt.Sprint(first.Settled(), volatile.Settled(), barrier.Settled(), outcomes), "false true false []")

	verdict <- nil
	equal(t, <-began, 2)
	verdict <- nil
	for _, receipt := range []core.Receipt{first, second, third, barrier} {
		_, err := receipt.Wait(t.Context())
		must(t, err)
	}
	equal(t, strings.Join(outcomes, " "), "+D1 +D2 +D3")
}

func TestAFailedCommitTakesThoseBuiltOnItWithIt(t *testing.T) {
	var outcomes []string
	ledger, began, verdict := gated()
	r := start(t, basics(recorder(&outcomes), ledger.Service()))
	first := r.session.Submit(t.Context(), events("D1", "D2")...)
	<-began
	second := r.session.Submit(t.Context(), events("D3")...)
	verdict <- errors.New("disk on fire")
	for _, receipt := range []core.Receipt{first, second} {
		_, err := receipt.Wait(t.Context())
		refused(t, err, core.CodeCommitFailed)
	}
	equal(t, strings.Join(outcomes, " "), "-D3 -D2 -D1")
	equal(t, keysOf(t, ledger), 0)
}

func TestHalfMatchedRunsSurviveARestart(t *testing.T) {
	ledger := new(coretest.Ledger)
	tree := durable("rises", `<then within="1m"><is as="a">A</is><all><is>B</is><above step="a"/></all></then>`)
	before := start(t, basics(ledger.Service()))
	before.subscribe(tree)
	_, err := before.session.Publish(t.Context(), numbered("X", 0), numbered("A1", 10), numbered("A2", 99))
	must(t, err)
	must(t, before.Close(t.Context()))

	after := startAt(t, basics(ledger.Service()), epoch.Add(30*time.Second))
	s := after.subscribe(tree)
	_, err = after.session.Publish(t.Context(), numbered("B1", 20), numbered("A3", 99))
	must(t, err)
	after.clock.Advance(time.Minute)
	expect(t, s, "A1+B1 A2? A3")
}

func TestSavedStateGoesWithItsSubscription(t *testing.T) {
	ledger := new(coretest.Ledger)
	r := start(t, basics(ledger.Service()))
	r.subscribe(durable("d", `<then><is>A</is><is>B</is></then>`))
	_, err := r.session.Subscribe(t.Context(), source(t, durable("d", `<all/>`)))
	refused(t, err, core.CodeConflict, `"d"`)
	r.publish("A1", "A2")
	r.Subscription("d").Close()
	equal(t, keysOf(t, ledger), 2)

	changed := r.subscribe(durable("d", `<then><is>C</is><is>B</is></then>`))
	r.publish("B1", "C1")
	expect(t, changed, "")
	equal(t, keysOf(t, ledger), 1)
	must(t, r.Update(t.Context(), func(tx *core.Tx) error { changed.Remove(tx); return nil }))
	equal(t, keysOf(t, ledger), 0)
}

type everything struct {
	flag   bool
	small  int8
	large  uint64
	ratio  float64
	text   string
	bytes  []byte
	pair   [2]int
	counts map[string][]int
	when   time.Time
	next   *everything
	none   *core.Event
}

func TestAnOutsidersStateIsSavedWithNoCodeOfTheirs(t *testing.T) {
	type kept struct {
		plain everything
		value core.Value
		event *core.Event
	}
	want := everything{true, -3, 1 << 63, 0.5, "é", []byte{0, 1}, [2]int{1, 2}, map[string][]int{"a": {1}}, epoch, nil, nil}
	want.next = &everything{text: "inner", counts: map[string][]int{}, when: epoch}
	var got kept
	keep := core.Operator{Tag: "keep", Children: core.ExactlyOne, New: func(b *core.Build) (core.Node, error) {
		state := core.State[kept](b)
		return core.EachMatch(func(m core.Match) {
			got = state.Get()
			state.Set(kept{want, m.Last().Get("n"), m.Last()})
		}), nil
	}}
	ledger := new(coretest.Ledger)
	for _, id := range []string{"A1", "A2"} {
		r := start(t, basics(keep, ledger.Service())).as("ada")
		r.subscribe(durable("k", `<keep><all/></keep>`))
		_, err := r.session.Publish(t.Context(), numbered(id, 7))
		must(t, err)
		must(t, r.Close(t.Context()))
	}
	if !reflect.DeepEqual(got.plain, want) {
		t.Fatalf("got %+v, want %+v", got.plain, want)
	}
	equal(t, fmt.Sprint(got.value, " ", got.event.ID, " ", got.event.Origin().Principal.Name), "7 A1 ada")
}

func TestWhatCannotBeDurableIsRefused(t *testing.T) {
	odd := core.Operator{Tag: "odd", New: func(b *core.Build) (core.Node, error) {
		core.State[struct{ f func() }](b)
		return nil, nil
	}}
	r := start(t, basics(odd, new(coretest.Ledger).Service()))
	refused(t, r.CheckSubscription(source(t, durable("d", `<odd/>`))), core.CodeUnmetNeed, "<odd>", "func()")
	refused(t, r.CheckSubscription(source(t, durable("", `<all/>`))), core.CodeMissingParameter, "name")
	refused(t, start(t, basics(odd)).CheckSubscription(source(t, durable("d", `<odd/>`))), core.CodeMissingNeed)
}
