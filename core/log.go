package core

import (
	"context"
	"log/slog"
	"slices"
)

// watchedHandler hands each record to the watchers as well as to the handler that the broker was given.
type watchedHandler struct {
	given    slog.Handler
	watchers *watchers[func(slog.Record)]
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
