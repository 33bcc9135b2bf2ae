package intebroker

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
	"github.com/espalier-pubsub/espalier/services/mailbox"
)

// subscriber is a queue that has topics.
type subscriber struct {
	name     string
	box      *mailbox.Box
	topics   map[string]*binding
	lastStep uint64 // of the last event that a topic put in; guarded by the broker
}

// binding is one topic of a subscriber. It has a subscription, or else a refusal.
type binding struct {
	session      *core.Session
	subscription *core.Subscription
	refusal      error
}

// fault says why the topic is not in force, if it is not.
func (b *binding) fault() error {
	if b.refusal != nil {
		return b.refusal
	}
	return b.subscription.Err()
}

// take gives the queue one copy of an event, however many of its patterns match.
func (s *subscriber) take(tx *core.Tx, n core.Notification) {
	if len(n.Events) > 0 {
		step := n.Events[0].Arrival().Step
		if step == s.lastStep && step != 0 {
			return
		}
		s.lastStep = step
	}
	n.Subscription = s.name
	_ = s.box.Append(tx, n) // fails only between the queue's removal and the end of its subscriptions
}

// In the table, the key of a topic is its queue, a zero byte and the topic. The value is the principal's name.
func tableKey(queue, topic string) string { return queue + "\x00" + topic }

const longestTopic = 4096

// checkTopic returns the topic in the form in which it is kept.
func checkTopic(topic string) (string, error) {
	key := core.TopicKey(topic)
	if key == "" || len(key) > longestTopic || !utf8.ValidString(key) {
		return "", core.Errorf(core.CodeBadValue, "a topic must be 1 to %d bytes of UTF-8 after its leading slash, and %s is not", longestTopic, core.Quote(topic))
	}
	_, err := core.TopicPattern(topic)
	return key, err
}

// subscriptionID is readable where the broker's rule for names lets it be.
func subscriptionID(queue, topic string) string {
	id := queuePrefix + url.PathEscape(queue) + "/" + topic
	if len(id) <= longestName && !strings.ContainsFunc(id, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return id
	}
	sum := sha256.Sum256([]byte(id))
	return queuePrefix + hex.EncodeToString(sum[:16])
}

func (q *queues) mayHave(who core.Principal, queue, topic string) error {
	return q.broker.CheckAccess(who, core.Access{Action: core.ActionSubscribe, Name: subscriptionID(queue, topic), Topic: topic})
}

// subscribe reports whether anything changed. The topic is stored before it is put in force, and a publish
// that follows the answer finds it so.
func (q *queues) subscribe(ctx context.Context, who core.Principal, queue, topic string) (bool, error) {
	q.changing.Lock()
	defer q.changing.Unlock()
	if s := q.topics[queue]; s != nil && s.topics[topic] != nil && s.topics[topic].fault() == nil {
		return false, nil
	}
	if err := q.mayHave(who, queue, topic); err != nil {
		return false, err
	}
	ctx = context.WithoutCancel(ctx) // or a client that hangs up would leave the table and the broker at odds
	var box *mailbox.Box
	err := q.broker.Update(ctx, func(tx *core.Tx) (err error) {
		edit := q.table.Edit()
		defer edit.Discard()
		edit.Put(tableKey(queue, topic), core.StringValue(who.Name))
		if err = edit.Overflow(); err == nil {
			box, err = open(tx, q.boxes, queuePrefix+queue, nil)
		}
		if err == nil {
			edit.Commit(tx)
			dependant.Declare(tx)
		}
		return err
	})
	if err != nil {
		return false, err
	}
	if err := q.bind(ctx, who, box, queue, topic); err != nil {
		return false, errors.Join(err, q.forget(ctx, queue, []string{topic}, nil))
	}
	return true, nil
}

// bind puts a stored topic in force. If that fails, the topic is listed with its fault.
func (q *queues) bind(ctx context.Context, who core.Principal, box *mailbox.Box, queue, topic string) error {
	s := q.topics[queue]
	if s == nil {
		s = &subscriber{name: queue, box: box, topics: map[string]*binding{}}
	}
	root := core.NewElement("subscription").Add(core.NewElement("topic", "pattern", "/"+topic))
	source := core.Source{Name: subscriptionID(queue, topic), Root: root, Text: parser.AppendElement(nil, root), Sink: s.take}
	b := &binding{session: q.broker.Session(core.Client{Principal: who})}
	if b.refusal = q.mayHave(who, queue, topic); b.refusal == nil {
		b.subscription, b.refusal = b.session.Subscribe(ctx, source)
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if s.topics[topic] == nil {
		q.bound++
	}
	q.topics[queue], s.topics[topic] = s, b
	return b.refusal
}

// removeTopics takes some topics from a queue or, given none, all. It returns how many it had of them.
func (q *queues) removeTopics(ctx context.Context, queue string, topics ...string) (int64, error) {
	q.changing.Lock()
	defer q.changing.Unlock()
	if _, err := q.queue(queue); err != nil {
		return 0, err
	}
	had := q.topicsOf(queue)
	if len(topics) > 0 {
		had = slices.DeleteFunc(had, func(topic string) bool { return !slices.Contains(topics, topic) })
	}
	return int64(len(had)), q.forget(ctx, queue, had, nil)
}

// remove deletes a queue with its topics, unless allowed refuses to lose what it holds.
func (q *queues) remove(ctx context.Context, queue string, allowed func(mailbox.Stats) error) error {
	q.changing.Lock()
	defer q.changing.Unlock()
	return q.forget(ctx, queue, q.topicsOf(queue), func(tx *core.Tx) error {
		box, err := q.queue(queue)
		if err == nil {
			err = allowed(box.Stats())
		}
		if err == nil {
			box.Remove(tx)
		}
		return err
	})
}

// forget deletes topics, in one commit with whatever first does. They stay in force until that is safe.
func (q *queues) forget(ctx context.Context, queue string, topics []string, first func(*core.Tx) error) error {
	err := q.broker.Update(context.WithoutCancel(ctx), func(tx *core.Tx) error {
		if first != nil {
			if err := first(tx); err != nil {
				return err
			}
		}
		edit := q.table.Edit()
		for _, topic := range topics {
			edit.Delete(tableKey(queue, topic))
		}
		edit.Commit(tx)
		return nil
	})
	if err == nil {
		q.release(queue, topics)
	}
	return err
}

func (q *queues) release(queue string, topics []string) {
	for _, topic := range topics {
		s := q.topics[queue]
		s.topics[topic].session.Close()
		q.mu.Lock()
		q.bound--
		if delete(s.topics, topic); len(s.topics) == 0 {
			delete(q.topics, queue)
		}
		q.mu.Unlock()
	}
}

// topicsOf is for a caller that holds either lock.
func (q *queues) topicsOf(queue string) []string {
	if s := q.topics[queue]; s != nil {
		return slices.Sorted(maps.Keys(s.topics))
	}
	return nil
}
