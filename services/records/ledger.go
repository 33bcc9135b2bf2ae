package records

import (
	"context"
	"math"

	"github.com/espalier-pubsub/espalier/core"
)

// In the ledger, a key stands after "records/", the service's name and a slash. Its value is the only attribute
// of an event in the binary form.

func (t *Table) prefix() string { return "records/" + t.name + "/" }

func (t *Table) store(tx *core.Tx, key string, v core.Value) {
	switch {
	case t.ledger == nil:
	case v.Type() == core.TypeAbsent:
		tx.Delete([]byte(t.prefix() + key))
	default:
		tx.Put([]byte(t.prefix()+key), core.AppendEvent(nil, &core.Event{Fields: []core.Field{{Name: "v", Value: v}}}))
	}
}

// load reads everything back, even if the limits have been lowered since.
func (t *Table) load(context.Context) error {
	if t.ledger == nil {
		return nil
	}
	unlimited := core.Limits{Attributes: math.MaxInt, Depth: math.MaxInt}
	return t.ledger.Scan([]byte(t.prefix()), func(key, value []byte) error {
		e, err := core.DecodeEvent(value, &unlimited)
		if err == nil && len(e.Fields) != 1 {
			err = core.Errorf(core.CodeSyntax, "it holds %d values", len(e.Fields))
		}
		if err != nil {
			return core.Errorf(core.CodeUnavailable, "the stored record %s cannot be read: %w", core.Quote(string(key)), err)
		}
		t.set(string(key[len(t.prefix()):]), e.Fields[0].Value)
		return nil
	})
}

// moveToLedger copies the contents to a ledger that was selected while the service ran. Two sets of contents
// cannot be merged, so the ledger must have none.
func (t *Table) moveToLedger(s *core.Setup) {
	s.OnStart(func(context.Context) error {
		return t.ledger.Scan([]byte(t.prefix()), func(_, _ []byte) error {
			return core.Errorf(core.CodeConflict, "the new store already holds contents for it, which only a restart can load")
		})
	})
	s.Go(func(ctx context.Context) {
		err := s.Broker().Update(ctx, func(tx *core.Tx) error {
			for key, v := range t.Under("", "") {
				t.store(tx, key, v)
			}
			return nil
		})
		if err != nil {
			s.Logger().Error("its contents may not have reached the new store", "error", err)
		}
	})
}
