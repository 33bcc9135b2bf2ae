package core

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
)

// WatchSubscriptions has watch called whenever a subscription comes into force or ends while the component
// runs; [Broker.Subscriptions] has those that were in force before. Watch is called one at a time with
// components' other code, and must not block or call the broker.
func (s *Setup) WatchSubscriptions(watch func(sub *Subscription, inForce bool)) {
	s.broker.subscriptionWatchers.addWhileRunning(s, watch)
}

// WatchLog has watch called with each record of the broker's log while the component runs, whatever the
// level of the logger's own handler. The record has the attributes of [slog.Logger.With] too. Watch may be
// called concurrently, and must not block, log or call the broker.
//
// The records are for showing to people: their wording may change in any release.
func (s *Setup) WatchLog(watch func(slog.Record)) { s.broker.logWatchers.addWhileRunning(s, watch) }

// watchers is read without a lock, since it is read far more often than components start or stop.
type watchers[F any] struct {
	changing sync.Mutex
	list     atomic.Pointer[[]*F]
}

func (w *watchers[F]) all() []*F {
	if list := w.list.Load(); list != nil {
		return *list
	}
	return nil
}

func (w *watchers[F]) addWhileRunning(s *Setup, watch F) {
	s.OnStart(func(context.Context) error {
		w.change(func(all []*F) []*F { return append(all, &watch) })
		return nil
	})
	s.OnStop(func(context.Context) error {
		w.change(func(all []*F) []*F { return slices.DeleteFunc(all, func(f *F) bool { return f == &watch }) })
		return nil
	})
}

func (w *watchers[F]) change(edit func([]*F) []*F) {
	w.changing.Lock()
	defer w.changing.Unlock()
	w.list.Store(new(edit(slices.Clone(w.all()))))
}

// announce tells the log and the watchers that a subscription begins or ends. It allocates nothing unless someone
// reads the log's debug records.
func (en *engine) announce(s *Subscription, inForce bool) {
	message, address := "unsubscribed", ""
	if inForce {
		message = "subscribed"
	}
	if s.session != nil {
		address = s.session.Client().Address
	}
	en.log.LogAttrs(context.Background(), slog.LevelDebug, message, slog.String("subscription", s.id), slog.String("address", address))
	for _, watch := range en.subscriptionWatchers.all() {
		en.callBack(func() { (*watch)(s, inForce) })
	}
}
