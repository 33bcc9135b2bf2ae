package remote

import (
	"context"
	"slices"
	"strconv"
	"sync"

	"github.com/espalier-pubsub/espalier/adapters/link"
	"github.com/espalier-pubsub/espalier/core"
)

// Send implements [link.Conn]. The events take their places in the client only when the feed brings them back, so
// a mark follows them at once, and the publisher waits for that.
func (c *conn) Send(ctx context.Context, messages []link.Message) error {
	events := make([]*core.Event, len(messages))
	for i := range messages {
		events[i] = messages[i].Event
	}
	c.ours.add(messages)
	outcome := make(chan error, 1)
	if err := c.client.Submit(ctx, events, func(_ int, _ core.Result, err error) { outcome <- err }); err != nil {
		outcome <- err
	}
	settled := make(chan error, 1)
	go func() { // it goes on if the publisher gives up, since the events may come all the same
		if c.tapped.Load() > 0 {
			c.catchUp()
		}
		err := <-outcome
		c.ours.remove(messages)
		settled <- err
	}()
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case err := <-settled:
		switch {
		case err == nil:
		case isPassing(err):
			return verdict{err}
		default:
			messages[0].Refused = verdict{err}
		}
		return nil
	}
}

// verdict is why the server did not take a publish. The broker reports that as the dispatcher's failure, with one
// of three codes; package espalier finds the original by its method.
type verdict struct{ error }

// Verdict returns the error that a dialled client would have had.
func (v verdict) Verdict() error { return v.error }

func (v verdict) Unwrap() error { return v.error }

const (
	markRecipient = "feedMark"
	// mostMarking leaves half of the messages that may wait on a connection to the user.
	mostMarking = 32
)

// mark returns the number of a new mark, or 0 if the feed is too full for one.
func (c *conn) mark(ctx context.Context) (uint64, error) {
	c.progress.marking <- struct{}{}
	defer func() { <-c.progress.marking }()
	answer, err := ask(ctx, c.client, core.NewElement("feedMark", "name", c.name))
	if err != nil {
		return 0, err
	}
	text, _ := answer.Attr("number")
	number, _ := strconv.ParseUint(text, 10, 64)
	return number, nil
}

// catchUp returns once the client has matched all that the feed held, or else subscribers will get a gap notice.
func (c *conn) catchUp() {
	for number := uint64(0); c.ctx.Err() == nil; {
		reached, advanced := c.progress.now()
		if number == 0 {
			var err error
			if number, err = c.mark(c.ctx); err != nil {
				c.host.Fail(err)
				return
			}
		}
		if number > 0 && reached >= number {
			return
		}
		select {
		case <-advanced:
		case <-c.ctx.Done():
		}
	}
}

// progress is how far the feed has been read.
type progress struct {
	marking chan struct{} // has a place for each request that may be under way

	mu       sync.Mutex
	reached  uint64
	advanced chan struct{} // made when someone waits
}

// now returns the last mark, and a channel that is closed when more has been read.
func (p *progress) now() (reached uint64, advanced <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.advanced == nil {
		p.advanced = make(chan struct{})
	}
	return p.reached, p.advanced
}

// advance is given the last mark among what has been read, if there was one.
func (p *progress) advance(mark string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if number, err := strconv.ParseUint(mark, 10, 64); err == nil {
		p.reached = number
	}
	if p.advanced != nil {
		close(p.advanced)
		p.advanced = nil
	}
}

// ours holds the tokens of the client's events that are on their way round. With its token an event keeps its
// origin, and does not pass the client's input filters again.
type ours struct {
	mu     sync.Mutex
	tokens map[identity][]string
}

type identity struct {
	id    string
	nanos int64
}

func identityOf(e *core.Event) identity { return identity{e.ID, e.Time.UnixNano()} }

func (o *ours) add(messages []link.Message) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.tokens == nil {
		o.tokens = map[identity][]string{}
	}
	for _, m := range messages {
		key := identityOf(m.Event)
		o.tokens[key] = append(o.tokens[key], m.Mark)
	}
}

// take returns the token of an event that has come back, or none for one of another client's.
func (o *ours) take(e *core.Event) (token string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	key := identityOf(e)
	if tokens := o.tokens[key]; len(tokens) > 0 {
		token, o.tokens[key] = tokens[0], tokens[1:]
	}
	return token
}

func (o *ours) remove(messages []link.Message) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, m := range messages {
		key := identityOf(m.Event)
		if o.tokens[key] = slices.DeleteFunc(o.tokens[key], func(token string) bool { return token == m.Mark }); len(o.tokens[key]) == 0 {
			delete(o.tokens, key)
		}
	}
}
