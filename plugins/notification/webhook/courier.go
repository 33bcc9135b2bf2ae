package webhook

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strconv"
	"time"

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
	GiveUp func(status int) bool

	Timeout                  time.Duration // of one request; zero means 10 s
	FirstPause, LongestPause time.Duration // zero means 500 ms and a minute
}

// round is one run of a courier.
type round struct {
	Courier
	client *http.Client
	box    *mailbox.Box
	pause  time.Duration // after the last failure; zero since a success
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
		r.rest(ctx, pause)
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
	before := r.box.Stats().DeadLettered
	if err := r.box.Reject(ctx, failure.Error(), 0, item.Cursor); err != nil {
		return err
	}
	if r.box.Stats().DeadLettered > before {
		r.pause = 0
		r.Log.Warn("a webhook failed, and the notification is a dead letter", "error", failure, "deliveries", item.Deliveries)
		return nil
	}
	pause := r.nextPause()
	if refused, ok := errors.AsType[refusal](failure); ok {
		pause = max(pause, min(refused.retryAfter, r.LongestPause))
	}
	r.Log.Warn("a webhook failed", "error", failure, "deliveries", item.Deliveries, "retry", pause)
	r.rest(ctx, pause)
	return nil
}

// nextPause is up to a quarter shorter than its step, so that the webhooks to one host do not all come at once.
func (r *round) nextPause() time.Duration {
	r.pause = min(max(r.pause+min(r.pause, r.LongestPause-r.pause), r.FirstPause), r.LongestPause)
	return r.pause - rand.N(r.pause/4+1)
}

func (r *round) rest(ctx context.Context, pause time.Duration) {
	rested := make(chan struct{})
	defer r.Broker.Clock().AfterFunc(pause, func() { close(rested) })()
	select {
	case <-rested:
	case <-ctx.Done():
	}
}

// refusal is an answer that is not a success.
type refusal struct {
	status     int
	retryAfter time.Duration
}

func (r refusal) Error() string {
	return fmt.Sprintf("the answer was %d %s", r.status, http.StatusText(r.status))
}

func (r *round) post(ctx context.Context, item mailbox.Item) error {
	contentType, body := r.Encode(item)
	if body == nil {
		return nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, r.Timeout, fmt.Errorf("no answer came in %s", r.Timeout))
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, r.URL, bytes.NewReader(body))
	if err != nil {
		return withoutURL(err)
	}
	request.Header.Set("User-Agent", "espalier")
	maps.Copy(request.Header, r.Header)
	request.Header.Set("Content-Type", contentType)
	request.Header.Set(cursorHeader, item.Cursor.String())
	request.Header.Set(deliveryHeader, strconv.Itoa(item.Deliveries))
	response, err := r.client.Do(request)
	if err != nil {
		return withoutURL(err)
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, 64<<10) // so that the connection can serve again
	if response.StatusCode/100 == 2 {
		return nil
	}
	if r.GiveUp != nil && r.GiveUp(response.StatusCode) {
		r.Log.Warn("a notification was refused for good, and is dropped", "error", refusal{status: response.StatusCode})
		return nil
	}
	seconds, _ := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 31)
	return refusal{response.StatusCode, time.Duration(seconds) * time.Second}
}

// withoutURL keeps a secret in the query out of logs and dead letters.
func withoutURL(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	return err
}

// follow takes only redirects that keep the body: after any other, a GET's success would pass for a delivery.
func (r *round) follow(next *http.Request, earlier []*http.Request) error {
	const mostRedirects = 5
	if next.Method != http.MethodPost || len(earlier) > mostRedirects {
		return http.ErrUseLastResponse
	}
	if first := earlier[0].URL; next.URL.Host != first.Host || next.URL.Scheme != first.Scheme {
		for name := range r.Header {
			next.Header.Del(name)
		}
	}
	next.Header.Del("Referer")
	return nil
}
