package store

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/espalier-pubsub/espalier/core"
)

// Memory is the service "store" for a program that links no other engine.
var Memory = core.Service{
	Name:    "store",
	Doc:     "Keeps mailboxes and saved state in memory, until the process ends.",
	Example: `<service use="store" memory="64MiB"/>`,
	Params:  core.Params{MemoryParam},
	Rules:   core.Rules{Brings: []core.Component{Reserve}},
	New:     func(s *core.Setup) (any, error) { return ServeMemory(s), nil },
}

// MemoryParam is the parameter that [ServeMemory] reads.
var MemoryParam = core.Size("memory").Default("256MiB").Positive().Doc("How much a store in memory may hold before publishes are refused.")

// ServeMemory is [Serve] for a store in memory.
func ServeMemory(s *core.Setup) Store {
	open := NewMemory
	s.OnStart(func(ctx context.Context) error {
		if lent, ok := ctx.Value(lentKey{}).(func(int64) Store); ok {
			open = lent
		}
		return nil
	})
	return Serve(s, 0, "memory", func() (Store, error) { return open(int64(s.Int("memory"))), nil })
}

type lentKey struct{}

// Lend returns a context in which a broker starts with the store that open returns, in place of an empty one in
// memory. It is for a store that has to exist before its broker does, as a cluster's. The broker closes it.
func Lend(ctx context.Context, open func(capacity int64) Store) context.Context {
	return context.WithValue(ctx, lentKey{}, open)
}

// service is an empty store in memory until it starts, which in a replay it never does.
type service struct {
	Store
	reserve int64
	setting string

	committing sync.Mutex // so that taps see commits in the engine's order
	taps       []*Tap
}

// Serve returns what the New of an engine's service should return. The service must be named "store" and
// bring [Reserve], which refuses publishes when no more than reserve bytes are free and names the setting.
// The store is opened when the service starts, and closed when it stops.
func Serve(s *core.Setup, reserve int64, setting string, open func() (Store, error)) Store {
	served := &service{Store: NewMemory(reserve + 1), reserve: reserve, setting: setting}
	s.OnStart(func(context.Context) error {
		if _, running := core.Find[Store](s.Broker()); running {
			return core.Errorf(core.CodeConflict, "a running store cannot be changed without a restart")
		}
		opened, err := open()
		if err == nil {
			served.Store = opened
		}
		return err
	})
	s.OnPlan(func(ctx context.Context) error { return markAbsent(ctx, s.Broker(), served, s.Logger()) })
	s.OnStop(func(context.Context) error { return served.Close() })
	s.Gauge("store_bytes", "Space that the store takes.", func() float64 { return float64(served.Status().Bytes) })
	s.Gauge("store_free_bytes", "Space that is left to the store.", func() float64 { return float64(served.Status().Free) })
	s.Gauge("store_faulty", "1 while the store cannot commit, or once it has found damage.", func() float64 {
		if served.Status().Fault != nil {
			return 1
		}
		return 0
	})
	return served
}

// Reserve refuses publishes while the store is short of space. Everything else may still commit, above all
// the acknowledgements that make room.
var Reserve = core.InputFilter{
	Name:    "reserve",
	Doc:     "Refuses publishes while the store is short of space. The store selects it.",
	Example: `<filter use="reserve"/>`,
	Rules:   core.Rules{Needs: []string{"service:store"}},
	New: func(s *core.Setup) (core.Admit, error) {
		served, ok := core.Find[*service](s)
		if !ok {
			return nil, s.Errorf("", "the store does not say how much space it keeps in reserve")
		}
		return (&gate{service: served, log: s.Logger()}).admit, nil
	},
}

// Asking for the free space is a system call, so the answer serves for a while.
const (
	measureAfter      = 100 * time.Millisecond
	measureAfterBytes = 1 << 20
)

type gate struct {
	*service
	log      *slog.Logger
	measured time.Time
	credit   int64 // bytes that may pass before the next measurement
	refusing bool
}

func (g *gate) admit(tx *core.Tx, e *core.Event) (*core.Event, error) {
	now := tx.Now()
	if g.credit -= int64(e.Size()); g.credit >= 0 && now.Sub(g.measured) < measureAfter {
		return e, nil
	}
	status := g.Status()
	spare := status.Free - g.reserve
	g.measured, g.credit = now, min(spare, measureAfterBytes)
	if g.refusing != (spare <= 0) {
		if g.refusing = spare <= 0; g.refusing {
			g.log.Error("the store is short of space, so publishes are refused", "place", status.Place, "free", status.Free)
		} else {
			g.log.Info("the store has space again", "place", status.Place, "free", status.Free)
		}
	}
	if g.refusing {
		return nil, core.Errorf(core.CodeUnavailable, "the store is full, with %d bytes free and %d kept in reserve (its setting %q); "+
			"publishes are taken again once there is room", status.Free, g.reserve, g.setting)
	}
	return e, nil
}
