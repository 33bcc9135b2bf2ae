// Package poll is the protocol <poll>, which has a session's pull subscriptions delivered at intervals.
package poll

import (
	"context"
	"strconv"
	"sync"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/mailbox"
	"github.com/espalier-pubsub/espalier/services/named"
)

// Poll is the protocol <poll>.
var Poll = core.Protocol{
	Tag:     "poll",
	Doc:     "Has what waits for the session's pull subscriptions delivered at intervals.",
	Example: `<poll command="start" pollInterval="2s"/>`,
	Params: core.Params{
		core.Choice("command", "start", "stop", "pause", "resume").Required().Doc("What to do. Notifications go on gathering while polling is stopped or paused."),
		core.Duration("pollInterval").Positive().Doc("The time between deliveries, at least 10ms. A start without one means a second."),
		core.String("since").Doc("A time: what was gathered before it is passed over."),
	},
	Rules:  named.Rules(),
	Handle: handle,
}

const (
	stopped = "stopped"
	running = "running"
	paused  = "paused"

	usualInterval, shortestInterval = time.Second, 10 * time.Millisecond
)

// poller is the polling of one session.
type poller struct {
	session *core.Session

	mu        sync.Mutex // held through a delivery, so that none follows the answer to a stop or a pause
	state     string
	interval  time.Duration
	since     time.Time
	alarms    int // how many have been set; only the last may deliver
	stopAlarm func()
}

type pollerKey struct{}

func pollerOf(session *core.Session) *poller {
	fresh := &poller{session: session, state: stopped, stopAlarm: func() {}}
	p := session.Value(pollerKey{}, func() any { return fresh }).(*poller)
	if p == fresh {
		session.OnClose(func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.enter(stopped)
		})
	}
	return p
}

func handle(r *core.Request) (*core.Element, error) {
	if r.Has("pollInterval") && r.Duration("pollInterval") < shortestInterval {
		return nil, r.Errorf("pollInterval", "the pollInterval must be at least %s", shortestInterval)
	}
	var since time.Time
	if r.Has("since") {
		var err error
		if since, err = core.ParseTime(r.String("since")); err != nil {
			return nil, r.Errorf("since", "since: %w", err)
		}
	}
	p := pollerOf(r.Session)
	p.mu.Lock()
	defer p.mu.Unlock()
	command := r.String("command")
	if command == "start" {
		p.interval, p.since = usualInterval, time.Time{}
	}
	if r.Has("pollInterval") {
		p.interval = r.Duration("pollInterval")
	}
	if r.Has("since") {
		p.since = since
	}
	switch {
	case command == "start", command == "resume" && p.state == paused:
		p.enter(running)
	case command == "pause" && p.state == running:
		p.enter(paused)
	case command == "stop":
		p.enter(stopped)
	}
	answer := core.NewElement("polling", "state", p.state)
	if p.state != stopped {
		answer.Attrs = append(answer.Attrs, core.Attr{Name: "pollInterval", Value: strconv.FormatInt(p.interval.Milliseconds(), 10)})
	}
	return answer, nil
}

func (p *poller) enter(state string) {
	p.stopAlarm()
	p.state, p.alarms, p.stopAlarm = state, p.alarms+1, func() {}
	if alarm := p.alarms; state == running {
		p.stopAlarm = p.session.Broker().Clock().AfterFunc(p.interval, func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			if alarm == p.alarms {
				p.deliverAll()
				p.enter(running)
			}
		})
	}
}

func (p *poller) deliverAll() {
	registry, err := named.Find(p.session)
	if err != nil {
		return // nor is there a subscription that pulls
	}
	for _, sub := range p.session.Subscriptions() {
		box := registry.SessionMailbox(sub)
		if box == nil {
			continue
		}
		// A mailbox that has a consumer, such as a webhook, is not ours to deliver.
		if err := p.deliver(context.Background(), sub, box); err != nil && core.CodeOf(err) != core.CodeConflict && sub.Err() == nil {
			p.session.Broker().Logger().Warn("a poll failed; the next one tries again", "subscription", sub.ID(), "error", err)
		}
	}
}

// deliver hands over what had gathered when it began, as far as the outbox has room.
func (p *poller) deliver(ctx context.Context, sub *core.Subscription, box *mailbox.Box) error {
	reader, err := box.Read(core.Cursor{})
	if err != nil {
		return err
	}
	defer reader.Close()
	const mostAtOnce = 1024
	for left := box.Stats().Count + 1; left > 0; { // with the notice of a loss
		items, err := reader.Take(ctx, int(min(left, mostAtOnce)))
		if err != nil || len(items) == 0 {
			return err
		}
		handed := 0
		err = p.session.Broker().Update(ctx, func(tx *core.Tx) error {
			for handed < len(items) && (p.passesOver(items[handed]) || sub.Hand(tx, items[handed].Notification)) {
				handed++
			}
			return nil
		})
		if err == nil && handed > 0 {
			err = box.Ack(ctx, items[handed-1].Cursor)
		}
		if left -= int64(handed); err != nil || handed < len(items) {
			return err
		}
	}
	return nil
}

func (p *poller) passesOver(item mailbox.Item) bool {
	return item.Gap == 0 && item.Appended.Before(p.since)
}
