package remote

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/espalier-pubsub/espalier/adapters/client"
	"github.com/espalier-pubsub/espalier/adapters/link"
	"github.com/espalier-pubsub/espalier/core"
)

// conn is what the dispatcher has at the server during one connection: a tap for each filter, and their feed.
type conn struct {
	client *client.Conn
	host   link.Host
	log    *slog.Logger
	name   string // of the feed
	ctx    context.Context
	cancel context.CancelFunc

	taps     map[string]*client.Subscription // by filter
	tapped   atomic.Int64                    // how many those are
	dropped  sync.Map                        // the taps that are no longer wanted, until their readers have ended
	hasFeed  bool
	progress progress
	ours     ours
}

func newConn(host link.Host, name string, log *slog.Logger) *conn {
	c := &conn{host: host, name: name, log: log, taps: map[string]*client.Subscription{}}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	c.progress.marking = make(chan struct{}, mostMarking)
	return c
}

// openFeed is put off until there is a leaf, so that a client without any needs no plug-in at the server.
func (c *conn) openFeed(ctx context.Context) error {
	feed, err := c.client.Subscribe(ctx, `<feed name="`+c.name+`"/>`)
	if core.CodeOf(err) == core.CodeUnknownTag {
		return link.Refusal(`the server does not select the plug-in "feed", which it needs for subscriptions that run in a client`)
	} else if err != nil {
		return refusalOf(err)
	}
	if _, err := c.mark(ctx); err != nil { // now rather than at a publish, which could not report it
		feed.Close()
		return refusalOf(err)
	}
	c.hasFeed = true
	go c.read(feed)
	return nil
}

// isPassing reports whether a request failed for the state of the connection or the server, and not for what it asked.
func isPassing(err error) bool {
	passing := []core.Code{core.CodeUnavailable, core.CodeClosed, core.CodeOverflow, core.CodeInternal, core.CodeRateLimited, core.CodeCommitFailed}
	return slices.Contains(passing, core.CodeOf(err)) || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
}

func refusalOf(err error) error {
	if isPassing(err) {
		return err
	}
	return link.Refusal("the server refused: %s", messagesOf(err))
}

// messagesOf leaves out the places, which are in a document that the user never saw.
func messagesOf(err error) string {
	var messages []string
	for _, problem := range core.Problems(err) {
		messages = append(messages, problem.Message)
	}
	return strings.Join(messages, "; ")
}

// Subscribe implements [link.Conn]. What the server cannot test is left to the client's leaf.
func (c *conn) Subscribe(ctx context.Context, filter string) error {
	if !c.hasFeed {
		if err := c.openFeed(ctx); err != nil {
			return err
		}
	}
	for predicates := strings.FieldsFunc(filter, func(r rune) bool { return r == '\n' }); ; {
		tap, err := c.client.Subscribe(ctx, tapDocument(c.name, predicates))
		if err == nil {
			c.taps[filter] = tap
			c.tapped.Add(1)
			go c.read(tap)
			return nil
		}
		if len(predicates) == 0 || isPassing(err) || isDenial(err) {
			return refusalOf(err)
		}
		c.log.Warn("the server cannot test all of a leaf, so more events will cross", "reason", messagesOf(err))
		predicates = withoutRefused(predicates, err)
	}
}

// Unsubscribe implements [link.Conn].
func (c *conn) Unsubscribe(_ context.Context, filter string) error {
	tap := c.taps[filter]
	delete(c.taps, filter)
	c.tapped.Add(-1)
	c.dropped.Store(tap, true)
	tap.Close()
	return nil
}

// read hands on what the feed yields. A tap yields only gap notices, unless the feed has been taken away.
func (c *conn) read(from *client.Subscription) {
	defer from.Close()
	var batch []core.Notification
	for {
		var err error
		if batch, err = from.Receive(c.ctx, batch[:0]); err == nil {
			err = c.deliver(batch)
		}
		if _, dropped := c.dropped.LoadAndDelete(from); dropped {
			return
		} else if err != nil {
			c.host.Fail(fmt.Errorf("a subscription at the server has ended: %w", err))
			return
		}
		const mostAtOnce = 256
		if clear(batch); len(batch) == cap(batch) && len(batch) < mostAtOnce {
			batch = make([]core.Notification, 0, 2*len(batch))
		}
	}
}

func (c *conn) deliver(batch []core.Notification) error {
	messages, mark := make([]link.Message, 0, len(batch)), ""
	for i, n := range batch {
		for _, e := range n.Events {
			if e.Recipient == markRecipient {
				mark = e.ID
			} else {
				messages = append(messages, link.Message{Event: e, Mark: c.ours.take(e)})
			}
		}
		if len(messages) > 0 && (n.Gap != 0 || i == len(batch)-1) {
			if err := c.host.Deliver(messages); err != nil {
				return err
			}
			messages = messages[:0]
		}
		if n.Gap != 0 {
			c.host.Missed(n.Gap, n.Reason)
		}
	}
	c.progress.advance(mark)
	return nil
}

// CarriesMarks implements [link.Conn].
func (c *conn) CarriesMarks() bool { return true }

// Close implements [link.Conn]. Each reader closes its own subscription.
func (c *conn) Close() { c.cancel() }
