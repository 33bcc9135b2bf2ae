package named

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/store"
)

// record is what the store keeps of a durable subscription, in JSON under recordPrefix and its name.
type record struct {
	Document  []byte
	Owner     core.Principal
	Expires   time.Duration `json:",omitempty"`
	Suspended bool          `json:",omitempty"` // its reader has been told so, and must be told when that is over
}

const recordPrefix = "subscriptions/"

var dependant = store.Dependant{Service: serviceName, Prefix: recordPrefix}

func (rec record) save(tx *core.Tx, name string) {
	value, _ := json.Marshal(rec) // none of its types can fail
	tx.Put([]byte(recordPrefix+name), value)
	dependant.Declare(tx)
}

func forget(tx *core.Tx, name string) { tx.Delete([]byte(recordPrefix + name)) }

var errNotYet = core.Errorf(core.CodeUnavailable, "the service is starting")

func (r *Registry) load(context.Context) error {
	missed, err := dependant.Missed(r.store)
	if err != nil {
		return err
	}
	return r.store.Scan([]byte(recordPrefix), func(key, value []byte) error {
		e := &entry{name: string(key[len(recordPrefix):]), durable: true, fault: errNotYet, visits: map[*func(error)]struct{}{}}
		if err := json.Unmarshal(value, &e.record); err != nil {
			return core.Errorf(store.CodeDamaged, "the record of the subscription %s cannot be read: %w", core.Quote(e.name), err)
		}
		e.Suspended = e.Suspended || missed
		r.entries[e.name] = e
		return nil
	})
}

// sweep removes the mailboxes that sessions had before the restart.
func (r *Registry) sweep(context.Context) error {
	for _, stats := range r.mailboxes.List(passingPrefix) {
		r.change(func() { r.unwanted = append(r.unwanted, r.mailboxes.Box(stats.Name)) })
	}
	return r.removeUnwanted()
}

// resumeAll puts in force what is not, now that there is a new plan.
func (r *Registry) resumeAll(ctx context.Context) error {
	entries := map[string]*entry{}
	r.change(func() { maps.Copy(entries, r.entries) })
	// A mark that the service was missed may go only once each record says so, or its reader has been told.
	var unmarked error
	if missed, _ := dependant.Missed(r.store); missed { // load has reported a fault
		unmarked = r.commit(ctx, func(tx *core.Tx) {
			r.change(func() {
				for name, e := range r.entries {
					if e.durable {
						e.save(tx, name)
					}
				}
			})
			dependant.Resume(tx)
		})
	}
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		turn := r.turn(name)
		turn.Lock()
		if e := r.find(name); e != nil && e.durable && e.failure() != nil {
			_ = r.resume(ctx, e) // it has logged why
		}
		turn.Unlock()
	}
	return unmarked
}

// resume puts an entry in force from its record, or else suspends it.
func (r *Registry) resume(ctx context.Context, e *entry) error {
	source, err := r.parse(e.name, e.Document)
	var sub *core.Subscription
	if !e.durable {
		source.Install = r.fitMailbox
	}
	if err == nil {
		sub, err = r.subscribe(ctx, forRestoring, e.Owner, source)
	}
	if errors.Is(err, core.ErrClosed) {
		return err
	}
	if err != nil {
		r.log.Error("a saved subscription is suspended: it gets nothing until this is mended", "subscription", e.name, "error", err)
	}
	r.change(func() {
		starting := e.fault == errNotYet //nolint:errorlint // that very value
		if e.untold = err != nil && !e.Suspended || err == nil && (e.Suspended || !starting); starting {
			r.touch(e)
		}
		e.sub, e.fault = sub, err
	})
	r.tell(ctx, e)
	return err
}

// tell gives the reader of a subscription the gap notice that it is owed. The janitor tries again if need be.
func (r *Registry) tell(ctx context.Context, e *entry) {
	if !e.untold {
		return
	}
	wanted := e.record
	wanted.Suspended = e.sub == nil
	err := r.commit(ctx, func(tx *core.Tx) {
		if e.sub != nil {
			e.sub.ReportGap(tx, core.UnknownCount, "the subscription was not in force for a time")
		} else if box := r.box(e.name); box != nil {
			_ = box.Append(tx, core.Notification{Subscription: e.name, Gap: core.UnknownCount, Reason: "the subscription is suspended: " + e.fault.Error()})
		}
		if e.durable {
			wanted.save(tx, e.name)
		}
	})
	r.change(func() {
		if err == nil {
			e.record, e.untold = wanted, false
		} else {
			r.neglected[e] = struct{}{}
			r.call()
		}
	})
}
