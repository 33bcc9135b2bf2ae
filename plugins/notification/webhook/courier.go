package webhook

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/espalier-pubsub/espalier/adapters/cloudevents"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/mailbox"
)

const (
	cursorHeader   = "Espalier-Cursor"   // the same each time that an item is sent
	deliveryHeader = "Espalier-Delivery" // counts the tries, from 1
)

// Courier posts the items of a mailbox to a URL, one at a time and in order. Each is acknowledged once the
// answer is a 2xx, and until then tried again after ever longer pauses, unless the mailbox has dead letters.
type Courier struct {
	Broker *core.Broker
	Log    *slog.Logger // the broker's, if nil
	URL    string
	Header http.Header
	// Encode returns the body for an item, or nil to acknowledge it unsent.
	Encode func(mailbox.Item) (contentType string, body []byte)
	// GiveUp, if set, says of an HTTP status that the item itself is at fault. The item is then logged and dropped.
	// Unless it was a gap notice, Encode gets it once more, with a Gap of 1, to make the notice that goes in its place.
	GiveUp func(status int) bool

	Timeout                  time.Duration // of one request; zero means 10 s
	FirstPause, LongestPause time.Duration // zero means 500 ms and a minute

	mode         func(core.Notification) []cloudevents.Message // if set, takes the place of Encode
	subscription string                                        // for the notices that the mailbox makes, which name none
	origin       string                                        // if set, the receiver must agree to it first
}

// round is one run of a courier.
type round struct {
	Courier
	client *http.Client
	box    *mailbox.Box
	pause  time.Duration // after the last failure; zero since a success

	consented bool
}

// Run is the mailbox's consumer until ctx ends, the mailbox is removed or the broker closes.
func (c Courier) Run(ctx context.Context, box *mailbox.Box) {
	c.Log, c.Timeout = cmp.Or(c.Log, c.Broker.Logger()), cmp.Or(c.Timeout, 10*time.Second)
	c.FirstPause, c.LongestPause = cmp.Or(c.FirstPause, 500*time.Millisecond), cmp.Or(c.LongestPause, time.Minute)
	r := round{Courier: c, client: Client(c.Broker), box: box}
	r.client.CheckRedirect = r.follow
	defer r.client.CloseIdleConnections()
	for conflicts := 0; ; {
		err := r.consume(ctx)
		if ctx.Err() != nil || errors.Is(err, core.ErrClosed) || core.CodeOf(err) == core.CodeNotFound {
			return
		}
		const mostConflicts = 250
		if conflicts++; core.CodeOf(err) == core.CodeConflict && conflicts < mostConflicts {
			time.Sleep(20 * time.Millisecond) // the courier before this one is on its way out
			continue
		}
		pause := r.nextPause()
		c.Log.Error("a webhook cannot use its mailbox", "error", err, "retry", pause)
		core.Sleep(ctx, r.Broker.Clock(), pause)
	}
}

func (r *round) consume(ctx context.Context) error {
	reader, err := r.box.Read(core.Cursor{})
	if err != nil {
		return err
	}
	defer reader.Close()
	for most := 1; ; {
		items, err := reader.Receive(ctx, most)
		if err != nil {
			return err
		}
		const mostAtOnce = 32 // one acknowledgement covers them, so a kill may have so many sent again
		most = min(2*most, mostAtOnce)
		sent, failure := r.postAll(ctx, items)
		if sent > 0 {
			if err := r.box.Ack(context.WithoutCancel(ctx), items[sent-1].Cursor); err != nil {
				return err
			}
		}
		if failure == nil {
			continue
		}
		if err := r.fail(ctx, items[sent], failure); err != nil {
			return err
		}
		most = 1
		reader.Rewind()
	}
}

func (r *round) postAll(ctx context.Context, items []mailbox.Item) (sent int, failure error) {
	for i, item := range items {
		if err := r.post(ctx, item); err != nil {
			return i, err
		}
		if r.pause > 0 {
			r.pause = 0
			r.Log.Info("a webhook is answering again")
		}
	}
	return len(items), nil
}

// fail counts a failed delivery, and waits before the next unless the item has become a dead letter.
func (r *round) fail(ctx context.Context, item mailbox.Item, failure error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	refused, _ := errors.AsType[refusal](failure)
	if r.mode != nil && refused.status == http.StatusGone {
		r.Log.Error("a webhook's receiver is gone; its notifications wait until the subscription is replaced or the service restarts", "error", failure)
		<-ctx.Done()
		return context.Cause(ctx)
	}
	before := r.box.Stats().DeadLettered
	if err := r.box.Reject(ctx, failure.Error(), 0, item.Cursor); err != nil {
		return err
	}
	if r.box.Stats().DeadLettered > before {
		r.pause = 0
		r.Log.Warn("a webhook failed, and the notification is a dead letter", "error", failure, "deliveries", item.Attempt)
		if r.mode != nil && refused.retryAfter > 0 {
			core.Sleep(ctx, r.Broker.Clock(), refused.retryAfter)
		}
		return nil
	}
	pause := max(r.nextPause(), refused.retryAfter)
	r.Log.Warn("a webhook failed", "error", failure, "deliveries", item.Attempt, "retry", pause)
	core.Sleep(ctx, r.Broker.Clock(), pause)
	return nil
}

// nextPause is up to a quarter shorter than its step, so that the webhooks to one host do not all come at once.
func (r *round) nextPause() time.Duration {
	r.pause = min(max(r.pause+min(r.pause, r.LongestPause-r.pause), r.FirstPause), r.LongestPause)
	return r.pause - rand.N(r.pause/4+1)
}
