package intebroker

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/mailbox"
	"github.com/espalier-pubsub/espalier/services/store"
)

// dependant has the store remember that it has run while the topics were not in force.
var dependant = store.Dependant{Service: "queues", Prefix: "records/queues/"}

type storedTopic struct {
	queue, topic string
	who          core.Principal
	box          *mailbox.Box
}

// loadTopics puts the stored topics back in force, before the first client is served.
func (q *queues) loadTopics(ctx context.Context) error {
	q.changing.Lock()
	defer q.changing.Unlock()
	if !optionsOf(q.broker).loadTopics {
		return q.broker.Update(ctx, q.dropStoredTopics)
	}
	missed, err := dependant.Missed(q.store)
	var stored []storedTopic
	problems := []error{err, q.broker.Update(ctx, func(tx *core.Tx) (err error) {
		stored, err = q.storedTopics(tx)
		return err
	})}
	notices := map[*mailbox.Box]string{}
	for _, t := range stored {
		if err := q.bind(ctx, t.who, t.box, t.queue, t.topic); err != nil {
			q.log.Error("a queue's topic is not in force", "queue", t.queue, "topic", t.topic, "error", err)
			notices[t.box] = "the topic " + core.Quote(t.topic) + " is not in force: " + err.Error()
		} else if missed && notices[t.box] == "" {
			notices[t.box] = "the service has run without the pack intebroker"
		}
	}
	return errors.Join(append(problems, q.broker.Update(ctx, func(tx *core.Tx) error {
		for box, reason := range notices {
			_ = box.Append(tx, core.Notification{Gap: core.UnknownCount, Reason: reason}) // nothing can have removed it
		}
		if missed {
			dependant.Resume(tx)
		}
		return nil
	}))...)
}

func (q *queues) storedTopics(tx *core.Tx) (stored []storedTopic, err error) {
	for key, who := range q.table.Under("", "") {
		queue, topic, _ := strings.Cut(key, "\x00")
		box, failure := open(tx, q.boxes, queuePrefix+queue, nil) // a salvage may have lost it
		if err = cmp.Or(err, failure); failure == nil {
			stored = append(stored, storedTopic{queue, topic, core.Principal{Name: who.String()}, box})
		}
	}
	return stored, err
}

func (q *queues) dropStoredTopics(tx *core.Tx) error {
	keys := slices.Collect(maps.Keys(maps.Collect(q.table.Under("", ""))))
	edit := q.table.Edit()
	for _, key := range keys {
		edit.Delete(key)
	}
	if edit.Commit(tx); len(keys) > 0 {
		dependant.Resume(tx)
		q.log.Info("dropped the stored topics, because loadTopics is off", "topics", len(keys))
	}
	return nil
}
