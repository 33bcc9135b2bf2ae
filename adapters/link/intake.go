package link

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
)

// intake is the way in over a bridge.
type intake struct {
	*bridge
	publisher      *core.Session
	contentFilters []string // what to ask of a broker that filters on content

	// The sieve, if there is one, is the bridge's subscription, which sees only the events that are offered to it.
	sieve             *standing
	offering, matched bool // guarded by the broker's order
}

func newIntake(s *core.Setup, b *bridge) *intake {
	in := &intake{bridge: b}
	if b.filter != nil {
		in.sieve = b.newStanding(s, core.Source{
			Name: b.subscriptionName("in"), Root: b.filter,
			Within: []core.Condition{{Holds: func(*core.Event) bool { return in.offering }, Constraints: b.constraints()}},
			Sink:   func(_ *core.Tx, n core.Notification) { in.matched = in.matched || n.Gap == 0 },
		})
	}
	in.publisher = s.Broker().Session(core.Client{Principal: core.Principal{Name: s.String("principal")}, Link: b.name})
	return in
}

// constraints lets dispatchers pass over the bridge's leaves for the events of other topics.
func (b *bridge) constraints() []core.Constraint {
	if len(b.mapping.local) == 0 {
		return nil
	}
	return []core.Constraint{{Op: "TOPIC", Name: "@topic", Values: []core.Value{core.StringValue(strings.Join(b.pattern(), "/"))}}}
}

func (in *intake) open(ctx context.Context) error {
	leaves := []*core.Leaf{core.NewLeaf()}
	if in.sieve != nil {
		if err := in.sieve.subscribe(ctx); err != nil {
			return err
		}
		leaves = in.sieve.subscription.Leaves()
	}
	if in.driver.Filter == nil {
		return nil
	}
	for _, leaf := range leaves {
		onTopic := func(c core.Constraint) bool { return strings.HasPrefix(c.Name, "@topic") } // which is another over there
		in.contentFilters = append(in.contentFilters, in.driver.Filter(slices.DeleteFunc(slices.Clone(leaf.Constraints()), onTopic)))
	}
	return nil
}

// admit publishes the events one by one, so that each stands or falls alone, and waits for their commits together.
func (in *intake) admit(ctx context.Context, parcels []core.Parcel, carriesMarks bool) error {
	var receipts []core.Receipt
	for _, p := range parcels {
		err := in.patiently(ctx, func() error {
			if selected, err := in.selects(ctx, p.Event); !selected {
				return err
			}
			// Only now, or an event that this bridge passes over could not come in by another.
			if marked := isBridgeMark(p.Token); (marked || !carriesMarks) && in.isEcho(p.Event, marked) {
				return nil
			}
			receipt := in.publisher.Submit(ctx, p.Event)
			if !receipt.Settled() {
				receipts = append(receipts, receipt)
				return nil
			}
			_, err := receipt.Wait(ctx)
			return err
		})
		switch {
		case err == nil:
		case ctx.Err() != nil, errors.Is(err, core.ErrClosed):
			return err
		default:
			in.refuse(fmt.Errorf("for %s: %w", core.Quote(p.Event.Topic), err))
		}
	}
	for _, receipt := range receipts {
		if _, err := receipt.Wait(ctx); err != nil {
			return err
		}
	}
	return nil
}

// selects reports whether the event makes the bridge's subscription match.
func (in *intake) selects(ctx context.Context, e *core.Event) (selected bool, err error) {
	if in.sieve == nil {
		return true, nil
	}
	if in.sieve.subscription.Err() != nil {
		if err := in.sieve.subscribe(ctx); err != nil {
			return false, err
		}
	}
	err = in.broker.Update(ctx, func(tx *core.Tx) error {
		in.offering, in.matched = true, false
		in.sieve.subscription.Offer(tx, e)
		in.offering, selected = false, in.matched
		return nil
	})
	switch ended := in.sieve.subscription.Err(); {
	case selected, err != nil:
		return selected, err
	case errors.Is(ended, core.ErrClosed):
		return false, core.Errorf(core.CodeUnavailable, "the bridge's subscription was closed")
	case ended != nil:
		return false, ended
	}
	in.counts.skipped.add(1)
	return false, nil
}
