package safestore

import (
	"context"
	"errors"
	"path/filepath"
	"sync"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/store"
)

// Service logs every event that the broker orders.
var Service = core.Service{
	Name:    "safestore",
	Doc:     "Logs every event, those with a recipient too, to files of JSON Lines before its publisher is answered.",
	Example: `<service use="safestore" dir="safestore" rotate="16MiB" keep="1GiB"/>`,
	Params: core.Params{
		core.String("dir").Doc("The directory of the files, relative to the configuration. By default it is safestore in the store's directory."),
		core.Size("rotate").Default("64MiB").Positive().Doc("The size at which a new file is begun."),
		core.Size("keep").Default("1GiB").Doc("How much all the files may take before the oldest are deleted; 0 keeps them all."),
	},
	Rules: core.Rules{After: []string{"service:store"}},
	New:   newRecorder,
}

// mostPending is how many bytes may wait for the disk before publishers wait too.
const mostPending = 16 << 20

// recorder writes as a participant in the commit, so that a group of publishes shares one sync.
type recorder struct {
	written   *core.Counter
	gathering bool // a transaction will write what is pending; guarded by the broker

	writing sync.Mutex
	log     *Log
	stopped bool

	mu      sync.Mutex
	pending []byte
	drained chan struct{} // if a publisher waits, closed when the pending lines are taken
}

func newRecorder(s *core.Setup) (any, error) {
	options := Options{Rotate: int64(s.Int("rotate")), Keep: int64(s.Int("keep")), Logger: s.Logger()}
	if err := options.Check(); err != nil {
		return nil, s.Errorf("keep", "%w", err)
	}
	r := &recorder{written: s.Counter("safestore_bytes_total", "Bytes written to the safestore.")}
	data, _ := core.Find[store.Store](s)
	s.OnStart(func(context.Context) (err error) {
		if options.Dir, err = directory(s.Args, data); err == nil {
			r.log, err = Open(options)
		}
		return err
	})
	s.OnStop(r.stop)
	return r, nil
}

func directory(args *core.Args, data store.Store) (string, error) {
	if args.String("dir") != "" {
		return args.Path("dir")
	}
	if data == nil || data.Status().Dir == "" {
		return "", core.Errorf(core.CodeMissingParameter, `the store has no directory, so it needs one of its own: <service use="safestore" dir="…"/>`)
	}
	return filepath.Join(data.Status().Dir, "safestore"), nil
}

// Enter implements [core.Gate].
func (r *recorder) Enter(ctx context.Context, _ *core.Session, _ []*core.Event) error {
	r.mu.Lock()
	if len(r.pending) < mostPending {
		r.mu.Unlock()
		return nil
	}
	if r.drained == nil {
		r.drained = make(chan struct{})
	}
	drained := r.drained
	r.mu.Unlock()
	select {
	case <-drained:
		return nil
	case <-ctx.Done():
		return core.Errorf(core.CodeUnavailable, "gave up waiting for the safestore to catch up: %w", context.Cause(ctx))
	}
}

// Observe implements [core.Observer].
func (r *recorder) Observe(tx *core.Tx, e *core.Event) {
	if tx.Barrier(); !r.gathering {
		r.gathering = true
		r.join(tx)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pending = AppendRecord(r.pending, e, tx.Now())
}

// join has the first transaction of a group write the lines of all of them.
func (r *recorder) join(tx *core.Tx) {
	var lines []byte
	tx.OnWrite(func() { lines = r.take() })
	tx.Prepare(func() error { return r.write(lines) })
	tx.OnRollback(func() { r.take() }) // what is pending belongs to this group, or to the next, which fails with it
}

func (r *recorder) take() (lines []byte) {
	r.gathering = false
	r.mu.Lock()
	defer r.mu.Unlock()
	if lines, r.pending = r.pending, nil; r.drained != nil {
		close(r.drained)
		r.drained = nil
	}
	return lines
}

func (r *recorder) write(lines []byte) error {
	r.writing.Lock()
	defer r.writing.Unlock()
	err := r.log.Write(lines)
	if r.stopped { // the commit was under way when a new configuration replaced the service
		err = errors.Join(err, r.log.Close())
	}
	if err != nil {
		return core.Errorf(core.CodeUnavailable, "cannot write the safestore: %w", err)
	}
	r.written.Add(len(lines))
	return nil
}

func (r *recorder) stop(context.Context) error {
	r.writing.Lock()
	defer r.writing.Unlock()
	if r.stopped = true; r.log == nil {
		return nil
	}
	return r.log.Close()
}
