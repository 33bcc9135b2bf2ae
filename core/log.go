package core

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
)

// WatchLog has watch called with each record of the broker's log while the component runs, whatever the
// level of the logger's own handler. The record has the attributes of [slog.Logger.With] too. Watch may be
// called concurrently, and must not block, log or call the broker.
func (s *Setup) WatchLog(watch func(slog.Record)) {
	watchers := &s.broker.logWatchers
	s.OnStart(func(context.Context) error {
		watchers.change(func(all []*logWatcher) []*logWatcher { return append(all, &watch) })
		return nil
	})
	s.OnStop(func(context.Context) error {
		watchers.change(func(all []*logWatcher) []*logWatcher {
			return slices.DeleteFunc(all, func(w *logWatcher) bool { return w == &watch })
		})
		return nil
	})
}

type logWatcher = func(slog.Record)

// logWatchers is read without a lock, since every call of the logger asks whether there are any.
type logWatchers struct {
	changing sync.Mutex
	list     atomic.Pointer[[]*logWatcher]
}

func (w *logWatchers) all() []*logWatcher {
	if list := w.list.Load(); list != nil {
		return *list
	}
	return nil
}

func (w *logWatchers) change(edit func([]*logWatcher) []*logWatcher) {
	w.changing.Lock()
	defer w.changing.Unlock()
	w.list.Store(new(edit(slices.Clone(w.all()))))
}

// watchedHandler hands each record to the watchers as well as to the handler that the broker was given.
type watchedHandler struct {
	given    slog.Handler
	watchers *logWatchers
	attrs    []slog.Attr
	prefix   string // the open groups, each with a dot after it
}

func (h watchedHandler) Enabled(ctx context.Context, level slog.Level) bool {
	return len(h.watchers.all()) > 0 || h.given.Enabled(ctx, level)
}

func (h watchedHandler) Handle(ctx context.Context, record slog.Record) error {
	for _, watch := range h.watchers.all() {
		whole := slog.NewRecord(record.Time, record.Level, record.Message, record.PC)
		whole.AddAttrs(h.attrs...)
		record.Attrs(func(attr slog.Attr) bool {
			whole.AddAttrs(slog.Attr{Key: h.prefix + attr.Key, Value: attr.Value})
			return true
		})
		_ = guard("a watcher of the log", func() error { (*watch)(whole); return nil }) // logging its panic would call it again
	}
	if !h.given.Enabled(ctx, record.Level) {
		return nil
	}
	return h.given.Handle(ctx, record)
}

func (h watchedHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	h.attrs = slices.Clip(h.attrs)
	for _, attr := range attrs {
		h.attrs = append(h.attrs, slog.Attr{Key: h.prefix + attr.Key, Value: attr.Value})
	}
	h.given = h.given.WithAttrs(attrs)
	return h
}

func (h watchedHandler) WithGroup(name string) slog.Handler {
	h.given, h.prefix = h.given.WithGroup(name), h.prefix+name+"."
	return h
}

// logLife notes that a subscription begins or ends. It allocates nothing unless someone reads such records.
func (s *Subscription) logLife(message string) {
	address := ""
	if s.session != nil {
		address = s.session.Client().Address
	}
	s.engine.log.LogAttrs(context.Background(), slog.LevelDebug, message, slog.String("subscription", s.id), slog.String("address", address))
}
