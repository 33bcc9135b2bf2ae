// Package timeline reads files of events as one sequence in bounded memory: it gives the events their
// times, sorts those that are a little out of order, and merges the files.
//
// A goroutine decodes ahead of the caller. It hands over what it has each time that it is about to read
// more input, so a file is passed on in large batches and a live pipe as its lines arrive.
package timeline

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"sync/atomic"
	"time"

	"github.com/espalier-pubsub/espalier/core"
)

// Input is a file or a pipe of events.
type Input struct {
	Name string
	Open func() (io.ReadCloser, error)
}

// Options say how inputs are read.
type Options struct {
	Limits      core.Limits
	Formats     []core.Format
	ContentType string // of every input; empty if each one's name and content tell
	Times       *Times // nil if events carry their own
	Order       *Order // nil to read the inputs one after another, as they are written
}

// Order says how events are put in the order of their times.
type Order struct {
	Slack    time.Duration // how far behind the latest of its file an event may be
	SkipLate bool          // one that is further behind is counted, instead of being an error
	Memory   int           // bytes of events that may wait for their turn
}

// Item is an event, a warning or a count of skipped events, with its place in the input.
type Item struct {
	At      core.Position
	Event   *core.Event
	Warning string
	Late    *Late
}

// Feed is a reading under way.
type Feed struct {
	ctx      context.Context
	cancel   context.CancelFunc
	batches  chan *batch
	read     atomic.Int64
	received *batch // has left the channel, and is the next to be returned

	// The reading goroutine owns the rest.
	options Options
	batch   []Item
	bytes   int // of the events in batch
	waiting int // bytes of the events that are held for sorting
}

type batch struct {
	items []Item
	end   error // set in the last
}

const (
	readSize      = 64 << 10
	batchItems    = 1024
	batchBytes    = 1 << 20
	batchesQueued = 4
)

// Read starts to read the inputs. The caller must close the feed.
func Read(ctx context.Context, inputs []Input, options Options) *Feed {
	f := &Feed{options: options, batches: make(chan *batch, batchesQueued)}
	f.ctx, f.cancel = context.WithCancel(ctx)
	read := f.merge
	if options.Order == nil {
		read = f.concatenate
	}
	go func() { f.send(cmp.Or(read(inputs), io.EOF)) }()
	return f
}

// Next returns the next items. With the last, which may be none, it returns io.EOF or what stopped the reading.
func (f *Feed) Next() ([]Item, error) {
	f.receive(nil)
	next := f.received
	if f.received = nil; f.ctx.Err() != nil { // items may have been left out
		return nil, f.ctx.Err()
	}
	return next.items, next.end
}

// Await waits no longer than patience for the next items, and reports whether Next would now return at once.
func (f *Feed) Await(patience time.Duration) bool {
	if len(f.batches) == 0 && patience > 0 {
		f.receive(time.After(patience))
	}
	return len(f.batches) > 0 || f.received != nil
}

func (f *Feed) receive(timeout <-chan time.Time) {
	if f.received == nil {
		select {
		case f.received = <-f.batches:
		case <-timeout:
		case <-f.ctx.Done():
		}
	}
}

// BytesRead returns how much of the inputs has been read.
func (f *Feed) BytesRead() int64 { return f.read.Load() }

// Close stops the reading. It does not wait, since a read of a pipe cannot be interrupted.
func (f *Feed) Close() { f.cancel() }

func (f *Feed) concatenate(inputs []Input) error {
	for _, in := range inputs {
		if err := f.copyFile(in); err != nil {
			return err
		}
	}
	return nil
}

func (f *Feed) copyFile(in Input) error {
	file, err := f.open(in)
	if err != nil {
		return err
	}
	defer file.close()
	for {
		e, at, err := file.next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		f.add(Item{At: at, Event: e})
	}
}

func (f *Feed) add(item Item) {
	if f.batch == nil {
		f.batch = make([]Item, 0, batchItems/2)
	}
	if f.batch = append(f.batch, item); item.Event != nil && f.options.Order != nil && f.options.Order.Slack > 0 {
		f.bytes += item.Event.Size() // without sorting, reads bound a batch already
	}
	if len(f.batch) == batchItems || f.bytes >= batchBytes {
		f.handOver()
	}
}

func (f *Feed) handOver() {
	if len(f.batch) > 0 {
		f.send(nil)
	}
}

func (f *Feed) send(end error) {
	select {
	case f.batches <- &batch{f.batch, end}:
	case <-f.ctx.Done():
	}
	f.batch, f.bytes = nil, 0
}

// watched returns a reader that hands over the batch before each read of r, which may wait.
func (f *Feed) watched(r io.Reader) io.Reader {
	return bufio.NewReaderSize(readerFunc(func(p []byte) (int, error) {
		if f.handOver(); f.ctx.Err() != nil {
			return 0, f.ctx.Err()
		}
		n, err := r.Read(p)
		f.read.Add(int64(n))
		return n, err
	}), readSize)
}

type readerFunc func(p []byte) (int, error)

func (read readerFunc) Read(p []byte) (int, error) { return read(p) }
