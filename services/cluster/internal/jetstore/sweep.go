package jetstore

import (
	"bytes"
	"context"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/store"
)

// sweepStride is how much is written again between two commits.
const sweepStride = 512 << 10

func (t *Term) sweepIfLong() {
	options := t.replica.options
	if t.logged.Load() <= 2*t.records.Status().Bytes+options.Slack {
		return
	}
	if err := t.sweep(); err != nil && t.fault() == nil {
		options.Logger.Warn("cannot shorten the cluster's log; trying again", "stream", t.replica.stream.name, "error", err)
		core.Sleep(t.ctx, core.SystemClock(), options.Patience)
	}
}

// sweep marks a base, writes every record again after it, and only then purges what came before it. Commits go
// on meanwhile, and a sweep that is cut short has changed no record.
func (t *Term) sweep() error {
	t.appending.Lock()
	base, before := t.replica.position+1, t.logged.Load()
	err := t.append(entryBase, appendHolder(nil, t.holder))
	t.appending.Unlock()
	if err != nil {
		return err
	}
	var keys [][]byte
	var size int
	err = t.Range(nil, nil, func(key, value []byte) (err error) {
		keys, size = append(keys, bytes.Clone(key)), size+len(key)+len(value)
		if size >= sweepStride {
			err, keys, size = t.writeAgain(keys), nil, 0
		}
		return err
	})
	if err == nil {
		err = t.writeAgain(keys)
	}
	if err == nil {
		err = t.purgeBefore(base)
	}
	if err == nil {
		t.logged.Add(-before)
	}
	return err
}

// writeAgain takes the values of now, since commits have passed the scan that found the keys.
func (t *Term) writeAgain(keys [][]byte) error {
	t.appending.Lock()
	defer t.appending.Unlock()
	var writes []core.Write
	for _, key := range keys {
		value, found, err := store.Get(t.records, key)
		if err != nil {
			return err
		}
		if found {
			writes = append(writes, core.Write{Key: key, Value: value})
		}
	}
	return t.append(entryCommit, appendWrites(nil, writes))
}

func (t *Term) purgeBefore(base uint64) error {
	ctx, cancel := context.WithTimeout(t.ctx, t.replica.options.Patience)
	defer cancel()
	found, err := t.replica.stream.lookUp(ctx)
	if err != nil {
		return err
	}
	return found.Purge(ctx, jetstream.WithPurgeSequence(base))
}
