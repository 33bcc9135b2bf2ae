package router

import (
	"context"
	"strconv"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/plugins/knownow/internal/wire"
)

// properties are the headers of a topic's event in kn_subtopics, and what they mean.
type properties struct {
	headers wire.Form
	life    *time.Duration // nil for the router's default
	queue   int            // the most events; 0 for any number
	filter  *filter
}

// mostDescription bounds the headers of a topic or a route, which stay in memory outside the limit on events.
const mostDescription = 16 << 10

func checkDescription(what string, headers wire.Form, limits core.Limits) error {
	size := 0
	for _, h := range headers {
		size += len(h.Name) + len(h.Value)
	}
	if size > mostDescription {
		return core.Errorf(core.CodeTooLarge, "the headers of %s may have %s in all, and these have %d bytes", what, core.FormatSize(mostDescription), size)
	}
	return limits.CheckEvent(wire.Event("", headers))
}

func readProperties(headers wire.Form) (p properties, err error) {
	p.headers = headers
	if text := headers.Get(wire.DefaultExpires); text == "now" {
		p.life = new(time.Duration)
	} else if text != "" {
		life, err := wire.Seconds(wire.DefaultExpires, text)
		if p.life = &life; err != nil {
			return p, err
		}
	}
	if text := headers.Get(wire.MaxQueueSize); text != "" && text != "infinity" {
		if p.queue, err = strconv.Atoi(text); err != nil || p.queue < 1 {
			return p, core.Errorf(core.CodeBadValue, `%s is %s, and must be a whole number above zero or "infinity"`, wire.MaxQueueSize, core.Quote(text))
		}
	}
	return p, nil
}

// SetProperties makes a topic if need be, and merges headers into its properties. An empty value removes one.
func (r *Router) SetProperties(ctx context.Context, session *core.Session, name string, changes wire.Form) error {
	if err := mayManage(session, name); err != nil {
		return err
	}
	r.editing.Lock()
	defer r.editing.Unlock()
	var merged wire.Form
	var attached *filter
	err := r.broker.Update(ctx, func(*core.Tx) error {
		if t := r.find(name); t != nil {
			merged, attached = t.headers, t.filter
		}
		return nil
	})
	if err != nil {
		return err
	}
	var headers wire.Form
	for _, h := range merged.With(changes.Without(wire.ID, wire.Payload, wire.Time, wire.Expires)...) {
		if h.Value != "" {
			headers = append(headers, h)
		}
	}
	next, err := readProperties(headers)
	if err == nil {
		err = checkDescription("a topic", headers, r.broker.Limits())
	}
	refilter := changes.Has(wire.FilterName) || changes.Has(wire.FilterParams)
	if err == nil && refilter {
		next.filter, err = r.startFilter(ctx, session, headers, func() *filter { return attached })
	}
	if err != nil {
		return err
	}
	unused := next.filter
	defer func() { r.stopFilter(unused) }()
	return r.broker.Update(ctx, func(tx *core.Tx) error {
		t, err := r.reference(tx, session.Client().Principal, name)
		if err != nil {
			return err
		}
		if unused = nil; !refilter {
			next.filter = t.filter
		}
		return r.applyProperties(tx, t, next)
	})
}

func (r *Router) applyProperties(tx *core.Tx, t *topic, next properties) error {
	old := t.properties
	t.properties = next
	if old.filter != next.filter {
		t.onceSafe(tx, func() { r.stopFilter(old.filter) })
		t.onRollback(tx, func() { r.stopFilter(next.filter) })
	}
	t.onRollback(tx, func() { t.properties = old })
	r.saveTopic(tx, t)
	if old.headers.Encode() != next.headers.Encode() {
		r.announceTopic(tx, t, true)
	}
	if t.journal != nil {
		return r.openBox(tx, t)
	}
	r.keepToQueue(tx, t)
	return nil
}
