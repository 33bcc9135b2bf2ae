// Package tuplespace is EDEM's tuple space: named values that clients share, the protocol and the input filter
// that change them, and the operator that watches them.
package tuplespace

import (
	"container/list"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/records"
)

const name = "tuplespace"

// topic is that of the events which stand for tuples, so that an authorizer can treat them like any others.
const topic = "/tuplespace"

// Service holds the tuples.
var Service = core.Service{
	Name:    name,
	Doc:     "Holds named values that clients share and that <stateFilter> watches.",
	Example: `<service use="tuplespace" memory="64MiB"/>`,
	Params:  core.Params{records.MemoryParam},
	Rules:   records.AfterLedger,
	New: func(s *core.Setup) (any, error) {
		previous, replacing := core.Find[*space](s.Broker())
		if !replacing {
			previous = &space{watchers: map[string]*list.List{}}
		}
		return &space{records.Open(s, name, previous.tuples), previous.watchers}, nil
	},
}

var needsService = core.Rules{Needs: []string{"service:" + name}}

type space struct {
	tuples   *records.Table
	watchers map[string]*list.List // of *watcher, by the attribute that they watch
}

func findSpace(scope core.Scope) (*space, error) {
	sp, ok := core.Find[*space](scope)
	if !ok {
		return nil, core.Errorf(core.CodeMissingNeed, "the service %s is not selected", core.Quote(name))
	}
	return sp, nil
}

// tuple is an attribute's value and, if that has just been put, the one before it.
type tuple struct {
	attribute       string
	value, previous core.Value
}

func (t tuple) fields() []core.Field {
	fields := []core.Field{{Name: "attribute", Value: core.StringValue(t.attribute)}}
	for _, f := range []core.Field{{Name: "value", Value: t.value}, {Name: "previous", Value: t.previous}} {
		if f.Value.Present() {
			fields = append(fields, f)
		}
	}
	return fields
}

// update is an edit of the space that watchers hear of once all of it has succeeded.
type update struct {
	*records.Edit
	space   *space
	changed []tuple
}

func (sp *space) update() *update { return &update{Edit: sp.tuples.Edit(), space: sp} }

func (u *update) put(attribute string, v core.Value) {
	if previous := u.space.tuples.Get(attribute); !previous.Identical(v) {
		u.Put(attribute, v)
		u.changed = append(u.changed, tuple{attribute, u.space.tuples.Get(attribute), previous})
	}
}

// commit gives each change a step of its own, so that <then> can tell their order.
func (u *update) commit(tx *core.Tx) {
	u.Commit(tx)
	for _, t := range u.changed {
		if watchers := u.space.watchers[t.attribute]; watchers != nil {
			tx.Step(func() { announce(watchers, t) })
		}
	}
}
