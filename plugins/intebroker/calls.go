package intebroker

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/plugins/intebroker/control"
	"github.com/espalier-pubsub/espalier/services/mailbox"
)

// call is one use of a command.
type call struct {
	*core.Request
	*queues
}

func done(count int64, err error, format string, args ...any) (control.Answer, error) {
	if err != nil {
		return control.Answer{}, err
	}
	return control.Answer{Done: &control.Done{Count: count, Message: fmt.Sprintf(format, args...)}}, nil
}

// either is [done] for a command that changes one thing or finds it so already.
func either(changed bool, err error, ifChanged, ifNot string, args ...any) (control.Answer, error) {
	if changed {
		return done(1, err, ifChanged, args...)
	}
	return done(0, err, ifNot, args...)
}

func counted(n int64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func (c call) quoted(param string) string { return core.Quote(c.String(param)) }

func (c call) administers() bool { return c.Session.Authorize(administration) == nil }

func (c call) readable() []control.Queue {
	who := c.Session.Client().Principal
	return slices.DeleteFunc(c.list(queuePrefix, c.administers()), func(row control.Queue) bool { return !c.broker.Allows(who, useOf(row.Name)) })
}

func (c call) allQueues() (control.Answer, error) { return control.Answer{Queues: c.readable()}, nil }

func (c call) allTopics() (control.Answer, error) {
	return control.Answer{Topics: c.listTopics(c.readable())}, nil
}

func (c call) allPublishers() (control.Answer, error) {
	return control.Answer{Publishers: c.publishers.list()}, nil
}

func (c call) allAuditors() (control.Answer, error) {
	return control.Answer{Queues: c.list(auditorPrefix, true)}, nil
}

func (c call) sumUp() (control.Answer, error) {
	status, err := c.status(c.Context)
	return control.Answer{Status: &status}, err
}

func (c call) show() (control.Answer, error) {
	box, err := c.queue(c.String("queue"))
	if err != nil {
		return control.Answer{}, err
	}
	rows := []control.Queue{c.describe(queuePrefix, box.Stats(), c.administers())}
	return control.Answer{Queues: rows, Topics: c.listTopics(rows)}, nil
}

func (c call) declareQueue() (control.Answer, error) {
	limits, err := limitsOf(c.Args, c.String("queue"), c.Session.Authorize)
	if err != nil {
		return control.Answer{}, err
	}
	made, err := c.declare(c.Context, c.String("queue"), limits)
	if limits != nil && !made {
		return done(1, err, "set the limits of the queue %s", c.quoted("queue"))
	}
	return either(made, err, "made the queue %s", "the queue %s exists already", c.quoted("queue"))
}

func (c call) addTopic() (control.Answer, error) {
	topic, err := checkTopic(c.String("topic"))
	if err != nil {
		return control.Answer{}, c.Errorf("topic", "%w", err)
	}
	added, err := c.subscribe(c.Context, c.Session.Client().Principal, c.String("queue"), topic)
	return either(added, err, "subscribed %s to %s", "%s is subscribed to %s already", c.quoted("queue"), core.Quote(topic))
}

func (c call) removeTopic() (control.Answer, error) {
	topic := core.TopicKey(c.String("topic"))
	removed, err := c.removeTopics(c.Context, c.String("queue"), topic)
	return either(removed > 0, err, "unsubscribed %s from %s", "%s was not subscribed to %s", c.quoted("queue"), core.Quote(topic))
}

func (c call) unsubscribe() (control.Answer, error) {
	removed, err := c.removeTopics(c.Context, c.String("queue"))
	return done(removed, err, "unsubscribed %s from %s", c.quoted("queue"), counted(removed, "topic"))
}

func (c call) removeQueue() (control.Answer, error) {
	refusal := c.Session.Authorize(administration)
	err := c.remove(c.Context, c.String("queue"), func(stats mailbox.Stats) error {
		if stats.Count == 0 || refusal == nil {
			return nil
		}
		return core.Errorf(core.CodeOf(refusal), "the queue holds %s, so only an administrator may delete it: %w", counted(stats.Count, "notification"), refusal)
	})
	return done(1, err, "deleted the queue %s", c.quoted("queue"))
}

func (c call) flushQueue() (control.Answer, error) {
	dropped, err := c.flush(c.Context, c.String("queue"))
	return done(dropped, err, "flushed %s from %s", counted(dropped, "notification"), c.quoted("queue"))
}

func (c call) disconnect() (control.Answer, error) {
	box, err := c.queue(c.String("queue"))
	if err != nil {
		return control.Answer{}, err
	}
	ended := c.readers.disconnect(box.Name())
	return done(ended, nil, "disconnected %s of %s", counted(ended, "reader"), c.quoted("queue"))
}

func (c call) pause() (control.Answer, error) {
	wait := optionsOf(c.broker).pauseWait
	if c.Has("wait") {
		wait = c.Duration("wait")
	}
	effect := "a publish waits up to " + wait.String()
	if wait == 0 {
		effect = "a publish is refused"
	}
	return either(c.valve.shut(wait), nil, "paused the publishers: %s", "publishers are paused already; from now on %s", effect)
}

func (c call) resume() (control.Answer, error) {
	return either(c.valve.open(), nil, "resumed the publishers", "publishers were not paused")
}

// shutdown closes the broker from a goroutine of its own, because closing waits for this request.
func (c call) shutdown() (control.Answer, error) {
	go func() {
		const patience = time.Minute
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		if err := c.broker.Close(ctx); err != nil {
			c.log.Error("the service did not stop cleanly", "error", err)
		}
	}()
	return done(1, nil, "shutting down")
}

func (c call) audit() (control.Answer, error) {
	made, err := c.addAuditor(c.Context, c.String("auditor"), retentionOf(c.Args))
	return either(made, err, "added the auditor %s", "the auditor %s exists already", c.quoted("auditor"))
}

func (c call) dismissAuditor() (control.Answer, error) {
	return done(1, c.removeAuditor(c.Context, c.String("auditor")), "deleted the auditor %s", c.quoted("auditor"))
}
