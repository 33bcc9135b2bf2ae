package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"time"

	"github.com/espalier-pubsub/espalier"
	"github.com/espalier-pubsub/espalier/cmd/cli/internal/timeline"
	"github.com/espalier-pubsub/espalier/core"
)

// publisher sends events in batches, each all or nothing. It has one under way at a time, so that after a
// failure it can say exactly how far it came.
type publisher struct {
	*app
	flags    pubFlags
	client   *espalier.Client
	progress *progress
	retrying bool // a service that is away is waited for

	events []*core.Event
	places []core.Position
	bytes  int

	total   core.Result
	reached core.Position // of the last event that was published
	unsure  int           // events that were sent and never answered
	skipped timeline.Late

	firstRecorded, firstSent time.Time // of the first paced event
	warnedOfNoTime           bool
}

const batchBytes = 4 << 20

func (p *publisher) publishOne(ctx context.Context, e *core.Event) error {
	p.add(timeline.Item{Event: e})
	return p.send(ctx)
}

func (p *publisher) publishAll(ctx context.Context, inputs []input, options timeline.Options) error {
	p.progress = p.newProgress(inputs, "")
	defer func() {
		p.progress.erase()
		p.warnOfLate(p.skipped)
	}()
	feed := readEvents(ctx, inputs, options)
	defer feed.Close()
	live := slices.ContainsFunc(inputs, func(in input) bool { return !in.regular })
	// The first batch of a pipe waits a moment for more, so that a short input is all or nothing as a file is.
	var lingerUntil time.Time
	for {
		items, end := feed.Next()
		if !p.flags.retryGiven {
			p.retrying = live && end == nil
		}
		for _, item := range items {
			if err := p.take(ctx, item); err != nil {
				return err
			}
			p.progress.update(feed.BytesRead(), p.total.Accepted)
		}
		if lingerUntil.IsZero() {
			lingerUntil = time.Now().Add(200 * time.Millisecond)
		}
		switch {
		case errors.Is(end, io.EOF):
			return p.send(ctx)
		case end != nil:
			return end
		case live && !feed.Await(time.Until(lingerUntil)):
			if err := p.send(ctx); err != nil {
				return err
			}
		}
	}
}

func (p *publisher) take(ctx context.Context, item timeline.Item) error {
	switch {
	case item.Late != nil:
		p.skipped.Add(*item.Late)
		return nil
	case item.Event == nil:
		p.progress.erase()
		p.warn(item.At, item.Warning)
		return nil
	case p.flags.pace:
		if err := p.awaitTurn(ctx, item); err != nil {
			return err
		}
	}
	if p.add(item); len(p.events) >= p.flags.batch || p.bytes >= batchBytes {
		return p.send(ctx)
	}
	return nil
}

func (p *publisher) add(item timeline.Item) {
	e := item.Event
	e.Topic, e.Recipient = cmp.Or(p.flags.topic, e.Topic), cmp.Or(p.flags.recipient, e.Recipient)
	e.Publisher = cmp.Or(p.flags.publisher, e.Publisher)
	p.events, p.places, p.bytes = append(p.events, e), append(p.places, item.At), p.bytes+e.Size()
}

// awaitTurn times each event from the first, so that the delays of sending do not add up.
func (p *publisher) awaitTurn(ctx context.Context, item timeline.Item) error {
	recorded := item.Event.Time
	switch {
	case recorded.IsZero() && !p.warnedOfNoTime:
		p.warnedOfNoTime = true
		return p.take(ctx, timeline.Item{At: item.At, Warning: "this event has no time to pace by; name the attribute that holds it with --time-from"})
	case recorded.IsZero():
		return nil
	case p.firstRecorded.IsZero():
		p.firstRecorded, p.firstSent = recorded, p.clock.Now()
	}
	due := p.firstSent.Add(time.Duration(min(float64(recorded.Sub(p.firstRecorded))/p.flags.speed, math.MaxInt64/2)))
	if !due.After(p.clock.Now()) {
		return nil
	}
	if err := p.send(ctx); err != nil {
		return err
	}
	rung, stop := core.Alarm(p.clock, due.Sub(p.clock.Now()))
	defer stop()
	select {
	case <-rung:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (p *publisher) send(ctx context.Context) error {
	if len(p.events) == 0 {
		return nil
	}
	if err := p.persist(ctx, func() error { return p.attempt(ctx) }); err != nil {
		return err
	}
	p.events, p.places, p.bytes = nil, nil, 0
	return nil
}

// attempt leaves in the batch what the service did not accept, and gives a failure the place of the event that
// caused it, if one did.
func (p *publisher) attempt(ctx context.Context) error {
	result, err := p.client.Publish(ctx, p.events...)
	p.total.Accepted += result.Accepted
	p.total.Duplicates += result.Duplicates
	p.total.Dropped += result.Dropped
	if refused, ok := errors.AsType[*core.EventError](err); ok && refused.Index < len(p.places) {
		err = p.places[refused.Index].Locate(refused.Err)
	} else if len(p.places) == 1 && err != nil && ctx.Err() == nil && !isPassing(err) && !isUnconfirmed(err) {
		err = p.places[0].Locate(err)
	}
	if taken := min(result.Accepted, len(p.events)); taken > 0 {
		p.reached, p.events, p.places = p.places[taken-1], p.events[taken:], p.places[taken:]
	}
	if err == nil {
		p.unsure = 0
	} else if ctx.Err() != nil || isUnconfirmed(err) {
		p.unsure = len(p.events)
	}
	return err
}

// account says what became of the events, after a failure.
func (p *publisher) account() string {
	published := fmt.Sprintf("published %s, up to line %d of %s", counted(p.total.Accepted, "event"), p.reached.Line, p.reached.File)
	switch {
	case p.total.Accepted > 0 && p.unsure > 0:
		return published + ", and sent " + counted(p.unsure, "event") + " after that which the service did not confirm"
	case p.total.Accepted > 0:
		return published
	case p.unsure > 0:
		return "sent " + counted(p.unsure, "event") + ", which the service did not confirm"
	}
	return "no event was accepted" // not "published": a dispatcher that failed may have passed some on, and has said so
}
