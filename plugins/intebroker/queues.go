package intebroker

import (
	"context"
	"log/slog"
	"sync"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/inbox"
	"github.com/espalier-pubsub/espalier/services/mailbox"
	"github.com/espalier-pubsub/espalier/services/records"
	"github.com/espalier-pubsub/espalier/services/store"
)

var queuesService = core.Service{
	Name:    "queues",
	Doc:     "Keeps the queues of the pack intebroker, which selects it, with their topics, and serves them over HTTP and in the console.",
	Example: `<service use="queues" memory="64MiB"/>`,
	Params:  core.Params{records.MemoryParam.Doc("How much the table of the queues' topics may hold.")},
	Rules:   core.Rules{Needs: []string{"service:mailbox", "topic"}},
	New:     newQueues,
}

// queuePrefix begins the name of a queue's mailbox, and the name by which the authorizer knows the queue.
const queuePrefix = "queue/"

var administration = core.Access{Action: core.ActionAdminister, Name: "intebroker"}

func useOf(queue string) core.Access {
	return core.Access{Action: core.ActionConsume, Name: queuePrefix + queue}
}

type queues struct {
	broker *core.Broker
	boxes  *mailbox.Registry
	store  store.Store
	log    *slog.Logger

	valve      valve
	publishers *roster
	readers    readers

	changing sync.Mutex // is held throughout a change of topics, which takes several steps
	table    *records.Table
	mu       sync.Mutex
	topics   map[string]*subscriber // by queue; changed only with both locks held
	bound    int                    // how many topics they have in all

	// These are guarded by the broker.
	auditors                  []*mailbox.Box
	published, publishedBytes int64
}

func newQueues(s *core.Setup) (any, error) {
	boxes, ok := core.Find[*mailbox.Registry](s)
	if !ok {
		return nil, errNoMailboxes
	}
	q := &queues{
		broker: s.Broker(), boxes: boxes, log: s.Logger(), publishers: newRoster(s.Logger()),
		readers: readers{byBox: map[string][]*inbox.Visit{}}, topics: map[string]*subscriber{},
	}
	q.store, _ = core.Find[store.Store](s) // the mailboxes have found it
	s.OnStart(func(context.Context) error {
		if _, running := core.Find[*queues](q.broker); running {
			return core.Errorf(core.CodeConflict, "running queues cannot be changed without a restart")
		}
		q.auditors = q.findAuditors()
		return nil
	})
	q.table = records.Open(s, "queues", nil)
	s.OnForce(q.loadTopics)
	s.OnStop(func(context.Context) error { q.stop(); return nil })
	q.declareMetrics(s)
	return q, nil
}

// stop also runs when a new configuration drops the pack while the broker goes on.
func (q *queues) stop() {
	q.valve.open()
	q.changing.Lock()
	defer q.changing.Unlock()
	for queue := range q.topics {
		q.release(queue, q.topicsOf(queue))
	}
}

// Enter implements [core.Gate].
func (q *queues) Enter(ctx context.Context, from *core.Session, events []*core.Event) error {
	q.publishers.meet(from, events)
	return q.valve.pass(ctx, from, events)
}

// Observe implements [core.Observer].
func (q *queues) Observe(tx *core.Tx, e *core.Event) {
	q.published, q.publishedBytes = q.published+1, q.publishedBytes+int64(e.Size())
	if e.Publisher != "" {
		q.publishers.count(e)
	}
	if len(q.auditors) > 0 {
		q.copyToAuditors(tx, e)
	}
}

// Post implements [core.Postbox].
func (q *queues) Post(tx *core.Tx, n core.Notification) {
	box, err := open(tx, q.boxes, queuePrefix+n.Subscription, nil)
	if err == nil {
		err = box.Append(tx, n)
	}
	if err != nil { // another has taken the last room since the event was admitted
		tx.Prepare(func() error { return err })
	}
}

// open makes a mailbox if need be. With no limits given, one that exists keeps its own.
func open(tx *core.Tx, boxes *mailbox.Registry, name string, limits *mailbox.Options) (*mailbox.Box, error) {
	if limits != nil {
		return boxes.Open(tx, name, *limits)
	}
	if box := boxes.Box(name); box != nil {
		return box, nil
	}
	return boxes.Open(tx, name, mailbox.Options{})
}

// queue returns the mailbox of a queue that must exist.
func (q *queues) queue(name string) (*mailbox.Box, error) {
	if box := q.boxes.Box(queuePrefix + name); box != nil {
		return box, nil
	}
	return nil, core.Errorf(core.CodeNotFound, "there is no queue %s; subscribing it to a topic, or declaring it, makes one", core.Quote(name))
}

// declare reports whether the queue is new.
func (q *queues) declare(ctx context.Context, name string, limits *mailbox.Options) (made bool, err error) {
	err = q.broker.Update(ctx, func(tx *core.Tx) error {
		tx.Barrier() // its making may be on the way to the disk
		made = q.boxes.Box(queuePrefix+name) == nil
		_, err := open(tx, q.boxes, queuePrefix+name, limits)
		return err
	})
	return made, err
}

func (q *queues) flush(ctx context.Context, name string) (dropped int64, err error) {
	err = q.broker.Update(ctx, func(tx *core.Tx) error {
		box, err := q.queue(name)
		if err == nil {
			dropped, err = box.Flush(tx)
		}
		return err
	})
	return dropped, err
}
