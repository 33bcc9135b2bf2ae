package pebblestore

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/espalier-pubsub/espalier/core"
)

// The pauses between attempts to open the store anew.
// mend opens the store anew whenever its fence has tripped, until that works.
func (d *disk) mend(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-d.tripped:
		}
		backoff := core.Backoff{First: 10 * time.Millisecond, Longest: 2 * time.Second}
		for first := true; ; first = false {
			err := d.mendOnce(first)
			if err == nil {
				break
			}
			if first {
				d.options.Logger.Error("the store takes no commits yet, and will keep trying", "dir", d.dir, "error", err)
			}
			if !backoff.Wait(ctx, core.SystemClock()) {
				return
			}
		}
	}
}

func (d *disk) mendOnce(first bool) error {
	d.committing.Lock()
	defer d.committing.Unlock()
	if d.current == nil || d.current.fence.fault() == nil {
		return nil
	}
	if first {
		d.options.Logger.Error("the store failed, and is being opened anew", "dir", d.dir, "error", d.current.fence.fault())
	}
	if err := d.reopen(); err != nil {
		return err
	}
	if err := d.current.fence.fault(); err != nil {
		return err
	}
	d.options.Logger.Info("the store takes commits again", "dir", d.dir)
	return nil
}

// failedCommit may have reached the disk though its writer was told otherwise, so it is undone.
type failedCommit struct {
	undo   []core.Write
	filled bool // undo has the values from before
}

func newFailedCommit(writes []core.Write) *failedCommit {
	c := &failedCommit{undo: make([]core.Write, len(writes))}
	for i, w := range writes {
		c.undo[i].Key = bytes.Clone(w.Key)
	}
	return c
}

func (c *failedCommit) fill(before *pebble.Snapshot) error {
	for i := 0; i < len(c.undo) && !c.filled; i++ {
		w := &c.undo[i]
		value, closer, err := before.Get(append([]byte(dataSpace), w.Key...))
		if w.Delete = errors.Is(err, pebble.ErrNotFound); w.Delete {
			continue
		}
		if err != nil {
			return err
		}
		w.Value = bytes.Clone(value)
		_ = closer.Close()
	}
	c.filled = true
	return nil
}

// reopen puts a new opening in the place of the current one, if there is one. It does so even if the new
// one trips too: that may have deleted files which the old one reads.
func (d *disk) reopen() error {
	old := d.current
	if old != nil {
		old.fence.drain()
	}
	var undo []core.Write
	if d.failed != nil {
		if err := d.failed.fill(old.safe); err != nil {
			return d.explainReading(err)
		}
		undo = d.failed.undo
	}
	serial, err := d.verify()
	if err != nil {
		return err
	}
	o, err := d.openPebble(func(*pebble.Options) {})
	if err != nil {
		return d.explainOpening(err)
	}
	if d.apply(o, serial+1, undo) == nil {
		d.serial, d.failed = serial+1, nil
		d.testify()
	}
	o.safe = o.db.NewSnapshot()
	d.mu.Lock()
	d.current = o
	d.mu.Unlock()
	d.measure()
	if old != nil {
		d.background.Go(old.close)
	}
	return nil
}
