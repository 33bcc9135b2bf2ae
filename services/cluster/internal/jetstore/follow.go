package jetstore

import (
	"context"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/store"
)

// readMore applies the next messages of the log, and reports whether there were any.
func (r *Replica) readMore(ctx context.Context) (progressed bool, err error) {
	err = r.stream.read(ctx, r.position+1, readBatch, func(m stored) error {
		err := r.apply(m)
		progressed = progressed || err == nil
		return err
	})
	return progressed, err
}

func (r *Replica) apply(m stored) error {
	part, err := parseMessage(m.data)
	if err != nil {
		return core.Errorf(core.CodeOf(err), "message %d of the stream %s %w", m.sequence, r.stream.name, err)
	}
	if r.position > 0 && m.epoch != r.epoch {
		r.forget("the cluster's log has been replaced by another")
		return nil
	}
	if m.sequence != r.position+1 {
		if part.kind != entryBase {
			return r.damaged("lacks the messages %d to %d", r.position+1, m.sequence-1)
		}
		r.records = store.NewMemory(0) // what was purged may have deleted some of them
	}
	body := part.body
	if !part.first {
		body = append(r.partial, body...)
	}
	if r.partial = nil; !part.last {
		r.partial = body // dropped if its writer ended before the last part
	} else if whole := r.applyEntry(part.kind, body); !whole {
		return r.damaged("has a malformed entry that ends with message %d", m.sequence)
	}
	r.epoch, r.position = m.epoch, m.sequence
	return nil
}

func (r *Replica) applyEntry(kind entryKind, body []byte) (whole bool) {
	switch kind {
	case entryCommit:
		writes, whole := parseWrites(body)
		return whole && r.records.Commit(writes) == nil
	case entryHolder, entryBase:
		holder, whole := parseHolder(body)
		if whole {
			r.setHolder(holder)
		}
		return whole
	}
	return false
}

// forget empties the replica, which then reads the log from its start.
func (r *Replica) forget(reason string) {
	r.options.Logger.Error(reason+"; starting over with what it holds", "stream", r.stream.name)
	r.records, r.epoch, r.position, r.partial = store.NewMemory(0), "", 0, nil
	r.setHolder(Holder{})
}

func (r *Replica) damaged(format string, args ...any) error {
	return core.Errorf(store.CodeDamaged, "the stream %s "+format+": restore it, or delete it to start empty", append([]any{r.stream.name}, args...)...)
}
