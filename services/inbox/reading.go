package inbox

import (
	"context"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/web"
)

// Reading is a client's hold on a mailbox as its one consumer. One goroutine at a time may read it, and any
// may close it.
type Reading struct {
	visit  Visit
	reader Reader
}

// Read begins after a cursor or, given the zero one, with the oldest notification that is not acknowledged.
// A second consumer is refused with [core.CodeConflict]. The context bounds only the opening.
func Read(ctx context.Context, session *core.Session, path string, after core.Cursor) (*Reading, error) {
	v, box, err := visit(context.WithoutCancel(ctx), session, path, true)
	if err != nil {
		return nil, err
	}
	reader, err := whenFree(ctx, func() (Reader, error) { return box.Read(after) })
	if err != nil {
		v.End(err)
		return nil, err
	}
	context.AfterFunc(v.Context, reader.Close)
	return &Reading{v, reader}, nil
}

// whenFree gives the service a moment to notice that the last consumer has hung up. That is a matter of
// sockets, so it goes by the system's clock.
func whenFree[T any](ctx context.Context, try func() (T, error)) (T, error) {
	const longestPause = 128 * time.Millisecond
	for pause := time.Millisecond; ; pause *= 2 {
		result, err := try()
		if core.CodeOf(err) != core.CodeConflict || pause > longestPause {
			return result, err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return result, err
		}
	}
}

// ID returns the mailbox's name within its collection.
func (r *Reading) ID() string { return r.visit.Name }

// Take appends what waits to dst, up to its capacity but at least one, and about 4 MiB.
func (r *Reading) Take(ctx context.Context, dst []core.Notification) ([]core.Notification, error) {
	return r.fetch(ctx, dst, r.reader.Take)
}

// Receive is [Reading.Take], but waits until there is something to take.
func (r *Reading) Receive(ctx context.Context, dst []core.Notification) ([]core.Notification, error) {
	return r.fetch(ctx, dst, r.reader.Receive)
}

func (r *Reading) fetch(ctx context.Context, dst []core.Notification, from func(context.Context, int) ([]Item, error)) ([]core.Notification, error) {
	if web.ShuttingDown(r.visit.Session.Broker()) { // nothing more could be acknowledged
		return dst, web.ErrShuttingDown
	}
	items, err := from(ctx, cap(dst)-len(dst))
	if ended := context.Cause(r.visit.Context); ended != nil {
		return dst, ended
	}
	if refusal := r.visit.authorize(); refusal != nil {
		return dst, refusal
	}
	return appendNotifications(dst, r.visit.Name, items), err
}

// Close lets another consumer have the mailbox.
func (r *Reading) Close() {
	r.visit.End(core.ErrClosed)
	r.reader.Close()
}
