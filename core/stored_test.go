package core_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/core/coretest"
)

func TestAStoredEventKeepsItsOriginAndArrival(t *testing.T) {
	r := start(t, basics())
	e := numbered("A1", 7)
	_, err := r.Session(core.Client{Principal: core.Principal{Name: "ada", Groups: []string{"a", "b"}}, Link: "up"}).Publish(t.Context(), e)
	must(t, err)
	data := core.AppendStored(nil, e)
	back, err := core.DecodeStored(data)
	must(t, err)
	equal(t, fmt.Sprint(back.Identical(e), back.Origin(), back.Arrival(), back.Size()), fmt.Sprint(true, e.Origin(), e.Arrival(), e.Size()))
	for n := range data {
		_, err := core.DecodeStored(data[:n])
		refused(t, err, core.CodeSyntax)
	}
}

func TestOnSealWritesOnceForABatch(t *testing.T) {
	var gathered, written []string
	gather := inputFilter("gather", func(tx *core.Tx, e *core.Event) (*core.Event, error) {
		if e.ID == "early" {
			tx.OnSeal(func() {})
		}
		tx.Then(func(tx *core.Tx) {
			if gathered = append(gathered, e.ID); len(gathered) > 1 {
				return
			}
			tx.OnSeal(func() {
				key := strings.Join(gathered, "+")
				if gathered = nil; key == "broken" {
					panic("no ink")
				}
				tx.Put([]byte(key), nil)
			})
		})
		return e, nil
	})
	ledger := &coretest.Ledger{BeforeCommit: func(writes []core.Write) error {
		written = append(written, string(writes[0].Key))
		return nil
	}}
	r := start(t, basics(gather, ledger.Service()))
	must(t, r.try("A", "B"))
	refused(t, r.try("broken"), core.CodeCommitFailed, "no ink")
	refused(t, r.try("early"), core.CodeInternal, "Tx.Then")
	equal(t, fmt.Sprint(written), "[A+B]")
}

func TestOnWriteWritesOnceForAGroup(t *testing.T) {
	var gathered []string
	gather := inputFilter("gather", func(tx *core.Tx, e *core.Event) (*core.Event, error) {
		tx.Then(func(tx *core.Tx) {
			if gathered = append(gathered, e.ID); len(gathered) == 1 {
				tx.OnWrite(func() { tx.Put([]byte(strings.Join(gathered, "+")), nil); gathered = nil })
			}
			tx.Barrier()
		})
		return e, nil
	})
	ledger, began, verdict := gated()
	r := start(t, basics(gather, ledger.Service()))
	r.session.Submit(t.Context(), events("A")...)
	<-began
	r.session.Submit(t.Context(), events("B")...)
	last := r.session.Submit(t.Context(), events("C")...)
	equal(t, last.Settled(), false)
	verdict <- nil
	verdict <- nil
	_, err := last.Wait(t.Context())
	must(t, err)
	var keys []string
	must(t, ledger.Scan(nil, func(key, _ []byte) error { keys = append(keys, string(key)); return nil }))
	equal(t, fmt.Sprint(keys), "[A B+C]")
}
