// Package records gives a service a bounded, ordered table in memory. If a [core.Ledger] is selected, every
// change is committed to it and the table survives a restart.
//
// A table is used one at a time with all other components' code: in [core.Broker.Update], a filter or a node.
package records

import (
	"context"
	"iter"
	"strings"

	"github.com/tidwall/btree"

	"github.com/espalier-pubsub/espalier/core"
)

// MemoryParam is the parameter that a service with a table must declare.
var MemoryParam = core.Size("memory").Positive().Default("16MiB").Doc("How much it may hold. A change that needs more is refused.")

// AfterLedger is the rule that lets a service with a table find the ledger.
var AfterLedger = core.Rules{After: []string{"store", "ledger"}}

// Table holds values under keys.
type Table struct {
	*contents // shared with the table that this one replaces
	name      string
	limit     int
	ledger    core.Ledger
}

type contents struct {
	values btree.Map[string, core.Value]
	size   int
}

// Open returns the table of the service that has the name. If the plan that is being replaced has that
// service too, its table is the previous one, whose contents carry over.
func Open(s *core.Setup, name string, previous *Table) *Table {
	t := &Table{contents: new(contents), name: name, limit: s.Int("memory")}
	t.ledger, _ = core.Find[core.Ledger](s)
	s.Gauge(name+"_bytes", "Bytes that the service "+name+" holds.", func() float64 { return float64(t.size) })
	s.OnStart(func(context.Context) error {
		if _, later := core.Find[core.Ledger](s); later && t.ledger == nil {
			s.Logger().Warn("its contents are not stored, because it is selected before the service that stores")
		}
		return nil
	})
	if previous == nil {
		s.OnStart(t.load)
		return t
	}
	if t.contents = previous.contents; t.ledger != nil && t.ledger != previous.ledger {
		t.moveToLedger(s)
	}
	return t
}

// Get returns the value under a key, or the zero Value.
func (t *Table) Get(key string) core.Value {
	v, _ := t.values.Get(key)
	return v
}

// Under visits in order the keys that begin with the prefix, each without it, and their values. It starts
// after the one given, if that is not empty. The table must not be edited meanwhile.
func (t *Table) Under(prefix, after string) iter.Seq2[string, core.Value] {
	return func(yield func(string, core.Value) bool) {
		t.values.Ascend(prefix+after, func(key string, v core.Value) bool {
			rest, inside := strings.CutPrefix(key, prefix)
			return inside && (after != "" && rest == after || yield(rest, v))
		})
	}
}

// set removes the key if v is the zero Value.
func (c *contents) set(key string, v core.Value) (old core.Value) {
	if v.Type() == core.TypeAbsent {
		old, _ = c.values.Delete(key)
	} else {
		old, _ = c.values.Set(key, v)
	}
	c.size += weigh(key, v) - weigh(key, old)
	return old
}

func weigh(key string, v core.Value) int {
	const overhead = 48
	size := overhead + len(key)
	switch v.Type() {
	case core.TypeAbsent:
		return 0
	case core.TypeString, core.TypeUntyped, core.TypeBytes:
		return size + len(v.String())
	}
	for _, f := range v.Fields() {
		size += weigh(f.Name, f.Value)
	}
	for _, item := range v.Items() {
		size += weigh("", item)
	}
	return size
}
