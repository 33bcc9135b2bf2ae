package intebroker

import (
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/mailbox"
	"github.com/espalier-pubsub/espalier/services/named"
)

var queuePolicy = core.Policy{
	Tag:     "queue",
	Doc:     "Appends the notifications to an InteBroker queue, which is made if need be. Limits that are given replace the queue's own.",
	Example: `<queue name="billing"/>`,
	Params:  append(core.Params{core.String("name").Required().Doc("The queue.")}, limitParams...),
	Rules:   core.Rules{Needs: []string{"service:queues"}, Brings: named.Rules().Brings},
	New:     newFeed,
}

func newFeed(b *core.Build) (core.Delivery, error) {
	q, _ := core.Find[*queues](b)
	boxes, queue := q.boxes, b.String("name")
	authorize := func(core.Access) error { return nil } // it is standing, or is only being checked
	if session := b.Subscription().Session(); session != nil {
		authorize = session.Authorize
	}
	if err := checkName("queue", queue); err != nil {
		return core.Delivery{}, b.Errorf("name", "%w", err)
	}
	if err := authorize(useOf(queue)); err != nil {
		return core.Delivery{}, err
	}
	limits, err := limitsOf(b.Args, queue, authorize)
	if err != nil {
		return core.Delivery{}, err
	}
	name := queuePrefix + queue
	if boxes.Box(name) == nil {
		if err := boxes.CheckRoom(name, 1); err != nil {
			return core.Delivery{}, err
		}
	}
	var box *mailbox.Box
	reopen := func(tx *core.Tx) {
		var err error
		if box, err = open(tx, boxes, name, limits); err != nil {
			b.Fail(err)
		}
	}
	if !b.Replaying() {
		b.OnStart(func() { reopen(b.Tx()) })
	}
	return core.Delivery{Durable: b.Subscription().ID() != "", Sink: func(tx *core.Tx, n core.Notification) {
		if box.Append(tx, n) != nil { // the queue has been removed
			reopen(tx)
			_ = box.Append(tx, n)
		}
	}}, nil
}
