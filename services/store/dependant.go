package store

import (
	"context"
	"errors"
	"log/slog"
	"slices"

	"github.com/espalier-pubsub/espalier/core"
)

// Dependant is a service whose records go stale while it is not selected, as saved subscriptions miss events.
// The store warns of a configuration that has the records and not the service, and remembers that for it.
type Dependant struct {
	Service string
	Prefix  string // of its records' keys
}

const dependantPrefix, missedPrefix = "store/dependants/", "store/missed/"

// Declare is for each transaction that adds a record.
func (d Dependant) Declare(tx *core.Tx) { tx.Put([]byte(dependantPrefix+d.Service), []byte(d.Prefix)) }

// Missed reports whether the store has run without the service since [Dependant.Resume].
func (d Dependant) Missed(s Store) (bool, error) {
	_, missed, err := Get(s, []byte(missedPrefix+d.Service))
	return missed, err
}

// Resume is for the transaction in which the service deals with what it has missed.
func (d Dependant) Resume(tx *core.Tx) { tx.Delete([]byte(missedPrefix + d.Service)) }

// markAbsent finds the dependants that have records and are not selected.
func markAbsent(ctx context.Context, b *core.Broker, s Store, log *slog.Logger) error {
	components := b.Components()
	return s.Scan([]byte(dependantPrefix), func(key, prefix []byte) error {
		service := string(key[len(dependantPrefix):])
		if slices.ContainsFunc(components, func(c core.Component) bool {
			return c.Declaration().Kind == core.KindService && c.Declaration().Name == service
		}) {
			return nil
		}
		if err := s.Scan(prefix, func(_, _ []byte) error { return errFound }); !errors.Is(err, errFound) {
			return err
		}
		log.Error("the store holds records of a service that the configuration does not select: they are kept, and miss what is published meanwhile", "service", service)
		return b.Update(ctx, func(tx *core.Tx) error { tx.Put([]byte(missedPrefix+service), []byte{1}); return nil })
	})
}
