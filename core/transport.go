package core

import (
	"context"
	"errors"
	"strconv"
)

// Transport is an [Index] in front of another broker. Publishes go out through it, and are ordered only
// when it hands them back to its [Receiver], as it does the events of that broker's other clients.
type Transport interface {
	Index
	// Want says that a leaf, on whichever dispatcher, begins or ceases to be of interest. Like the methods
	// of Index, it must not block.
	Want(leaf *Leaf, wanted bool)
	// Sync returns once the other broker knows all that Want has said.
	Sync(ctx context.Context) error
	// Send returns once the other broker has the parcels. It may be called concurrently, and may hand them to
	// the [Receiver] itself. An error with [CodeTooLarge] or [CodeDenied] says that trying again is of no use.
	Send(ctx context.Context, parcels []Parcel) error
}

// Parcel is an event on its way through a [Transport].
type Parcel struct {
	Token string // the same for copies of one publish; empty if nothing tells copies apart
	Event *Event

	origin *Origin // of one that this broker sent, for as long as it is not copied
}

// Receiver orders what a transport received and returns once that is committed, when it may be
// acknowledged. Of parcels with one token it takes the first. An event that did not come from this broker
// passes the input filters; if they refuse it, that is reported and counted, and the others go on. A refusal with
// [CodeUnavailable] will pass, so it is returned as an [*EventError]: the parcels before that one are safe, and
// the rest are to be handed over again.
type Receiver func(ctx context.Context, parcels ...Parcel) error

// echoes remembers the latest tokens.
type echoes struct {
	sent     *Recent[string, *Origin]
	received *Recent[string, struct{}]
	last     uint64
}

func newEchoes() echoes {
	const window = 1 << 16
	return echoes{sent: NewRecent[string, *Origin](window), received: NewRecent[string, struct{}](window)}
}

// send hands admitted events to the transports, outside the engine's lock.
func (p *publish) send(ctx context.Context) {
	en := p.engine
	var parcels []Parcel
	for _, e := range p.events {
		if e != nil {
			en.echoes.last++
			token := en.node + "/" + strconv.FormatUint(en.echoes.last, 36)
			en.echoes.sent.Put(token, e.origin)
			parcels = append(parcels, Parcel{token, e, e.origin})
		}
	}
	transports := en.gen.transports
	en.finish()
	en.mu.Unlock()
	var err error
	for _, t := range transports {
		err = errors.Join(err, guard("the dispatcher", func() error { return t.Send(ctx, parcels) }))
	}
	en.mu.Lock()
	if err == nil && en.closed {
		err = ErrClosed
	}
	if err != nil {
		p.rollBack(0)
		code := CodeOf(err)
		if code != CodeTooLarge && code != CodeDenied {
			code = CodeUnavailable
		}
		p.result, p.err = Result{}, Errorf(code, "the dispatcher did not confirm the events, though some may be delivered: %w", err)
		return
	}
	for _, admission := range p.admissions {
		if admission != nil {
			en.tx.absorb(admission)
		}
	}
	p.result.Accepted = len(p.events)
	p.keep(en.finish())
}

// Receiver returns the way in for a dispatcher that is a [Transport]. The client gives the principal and the link
// for the events of the other broker's clients. Their refusals are given to refused, which must not call the broker.
func (s *Setup) Receiver(client Client, refused func(error)) Receiver {
	b := s.broker
	native := &Origin{Principal: client.Principal, Node: b.node, Link: client.Link}
	return func(ctx context.Context, parcels ...Parcel) error {
		p := publish{engine: &b.engine, events: make([]*Event, len(parcels)), ownsEvents: true, admissions: make([]*Tx, len(parcels))}
		b.mu.Lock()
		if b.closed {
			b.mu.Unlock()
			return ErrClosed
		}
		b.tick()
		var passing error
		for i, parcel := range parcels {
			b.batch, b.batchLeft = b.batch+1, 1 // each stands or falls alone
			err := p.receive(i, parcel, native)
			if CodeOf(err) == CodeUnavailable {
				p.events, passing = p.events[:i], &EventError{i, err}
				break
			}
			if err != nil {
				p.events[i] = nil
				b.counts.refused++
				b.callBack(func() { refused(err) })
			}
		}
		p.order(ctx)
		b.mu.Unlock()
		if _, err := p.Wait(ctx); err != nil {
			return err
		}
		return passing
	}
}

func (p *publish) receive(i int, parcel Parcel, native *Origin) (err error) {
	en, token := p.engine, parcel.Token
	if _, seen := en.echoes.received.Get(token); seen {
		p.admissions[i] = &Tx{engine: en, barrier: true} // the first copy may not be safe yet
		return nil
	}
	origin, ours := parcel.origin, true
	if origin == nil {
		origin, ours = en.echoes.sent.Get(token)
	}
	if !ours {
		origin = native
	}
	if p.events[i], err = claim(parcel.Event, origin, &en.gen.limits); err == nil && !ours {
		err = p.admitOne(i)
	}
	if err == nil && token != "" {
		if en.echoes.received.Put(token, struct{}{}); p.admissions[i] == nil {
			p.admissions[i] = &Tx{engine: en}
		}
		p.admissions[i].OnRollback(func() { en.echoes.received.Delete(token) })
	}
	return err
}

func (g *generation) syncTransports(ctx context.Context) error {
	for _, t := range g.transports {
		if err := t.Sync(ctx); err != nil {
			return Errorf(CodeUnavailable, "the dispatcher did not take the subscription: %w", err)
		}
	}
	return nil
}
