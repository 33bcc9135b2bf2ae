package router

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/plugins/knownow/internal/wire"
)

// The store has a JSON record for each persistent topic and route. An event's key ends in its serial, so a scan
// finds a topic's events in order; its value is its expiry and its stored form.
const (
	topicPrefix = "knownow/topic"
	routePrefix = "knownow/route"
	eventPrefix = "knownow/event"
)

func topicKey(name string) []byte { return []byte(topicPrefix + name) }

func routeKey(rt *route) []byte { return []byte(routePrefix + rt.From + "\x00" + rt.id) }

func eventKey(en *entry) []byte {
	return binary.BigEndian.AppendUint64([]byte(eventPrefix+en.topic.name+"\x00"), en.serial)
}

// Headers are stored as a form, because JSON would not keep bytes that are not UTF-8.
type (
	storedTopic struct {
		Name, Owner, Form string
		Made              wire.Moment
	}
	storedRoute struct {
		routeRecord
		Form string
	}
)

func put(tx *core.Tx, key []byte, record any) {
	value, _ := json.Marshal(record) // strings and numbers cannot fail
	tx.Put(key, value)
}

func (r *Router) saveTopic(tx *core.Tx, t *topic) {
	if !t.persistent || t.listing {
		return
	}
	record := storedTopic{Name: t.name, Form: t.headers.Encode(), Made: t.made}
	if t.journal != nil {
		record.Owner = t.journal.owner
	}
	put(tx, topicKey(t.name), record)
}

func (r *Router) saveRoute(tx *core.Tx, rt *route) {
	put(tx, routeKey(rt), storedRoute{rt.routeRecord, rt.Headers.Encode()})
}

func (r *Router) saveEvent(tx *core.Tx, en *entry) {
	value := binary.BigEndian.AppendUint64(make([]byte, 0, en.event.Size()), uint64(en.expiry))
	tx.Put(eventKey(en), core.AppendStored(value, en.event))
}

// persistAll stores a topic that has been volatile.
func (r *Router) persistAll(tx *core.Tx, t *topic) {
	if t.persistent = true; t.named {
		r.saveTopic(tx, t)
	}
	for at := t.order.Front(); at != nil; at = at.Next() {
		en := at.Value.(*entry)
		r.volatile.Remove(en.inRouter)
		en.inRouter = nil
		r.persistentBytes += sizeOf(en.event)
		r.saveEvent(tx, en)
	}
	for _, rt := range t.routes {
		if rt.persistent = rt.outlasts(); rt.persistent {
			r.saveRoute(tx, rt)
		}
	}
}

// Restore brings back what the store holds, which stays persistent whatever the settings now say. A record that
// cannot be restored stays in the store, and the error names it.
func (r *Router) Restore(ctx context.Context) error {
	settings := r.settings.Load()
	unlimited := *settings
	unlimited.Topics, unlimited.Routes, unlimited.Filters = math.MaxInt, math.MaxInt, math.MaxInt
	r.settings.Store(&unlimited)
	defer r.settings.Store(settings)
	return errors.Join(r.scan(ctx, topicPrefix, r.restoreTopic), r.scan(ctx, eventPrefix, r.restoreEvent), r.scan(ctx, routePrefix, r.restoreRoute))
}

func (r *Router) scan(ctx context.Context, prefix string, restore func(ctx context.Context, key, value []byte) error) error {
	const mostReported = 20
	var problems []error
	err := r.ledger.Scan([]byte(prefix), func(key, value []byte) error {
		if err := restore(ctx, key[len(prefix):], value); err != nil && len(problems) < mostReported {
			problems = append(problems, fmt.Errorf("cannot restore %s: %w", core.Quote(string(key)), err))
		}
		return ctx.Err()
	})
	return errors.Join(append(problems, err)...)
}

func parseStored(record any, value []byte, form *string) (wire.Form, error) {
	if err := json.Unmarshal(value, record); err != nil {
		return nil, err
	}
	return wire.ParseForm(*form, &core.Limits{Attributes: math.MaxInt})
}

// stored returns a topic of which the store holds something.
func (r *Router) stored(tx *core.Tx, owner, name string) (*topic, error) {
	t, err := r.grow(tx, core.Principal{Name: owner}, name)
	if err == nil && !t.named {
		t.persistent = true
		r.setNamed(t, !t.listing)
	}
	return t, err
}

func (r *Router) restoreTopic(ctx context.Context, _, value []byte) error {
	var record storedTopic
	headers, err := parseStored(&record, value, &record.Form)
	if err != nil {
		return err
	}
	p, err := readProperties(headers)
	if err != nil {
		return err
	}
	if p.filter, err = r.startFilter(ctx, nil, headers, func() *filter { return nil }); err != nil {
		p.filter = &filter{fault: core.Errorf(core.CodeUnavailable, "the filter of the topic %s did not start: %w", core.Quote(record.Name), err)}
	}
	return errors.Join(err, r.broker.Update(ctx, func(tx *core.Tx) error {
		t, err := r.stored(tx, record.Owner, record.Name)
		if err != nil {
			return err
		}
		if t.properties, t.made = p, record.Made; t.journal == nil {
			return nil
		}
		r.saveTopic(tx, t) // over the bare record that making the journal wrote
		r.awaitTunnel(t)
		return r.openBox(tx, t)
	}))
}

func (r *Router) restoreEvent(ctx context.Context, key, value []byte) error {
	const number = 8
	if len(key) <= number+1 || len(value) < number {
		return errors.New("the record is too short")
	}
	e, err := core.DecodeStored(slices.Clone(value[number:]))
	if err != nil {
		return err
	}
	en := &entry{id: wire.Header(e, wire.ID), event: e, serial: binary.BigEndian.Uint64(key[len(key)-number:]), expiry: wire.Moment(binary.BigEndian.Uint64(value))}
	return r.broker.Update(ctx, func(tx *core.Tx) (err error) {
		if en.topic, err = r.stored(tx, "", string(key[:len(key)-number-1])); err != nil {
			return err
		}
		if older := en.topic.events[en.id]; older != nil {
			r.discard(tx, older)
		}
		r.serial = max(r.serial, en.serial)
		r.remember(en)
		r.armReaper()
		return nil
	})
}

func (r *Router) restoreRoute(ctx context.Context, _, value []byte) (err error) {
	var record storedRoute
	if record.Headers, err = parseStored(&record, value, &record.Form); err != nil {
		return err
	}
	if err := r.broker.Update(ctx, func(tx *core.Tx) error { _, err := r.stored(tx, "", record.From); return err }); err != nil {
		return err
	}
	return r.establish(ctx, nil, record.routeRecord, func(*core.Tx, *route) {})
}
