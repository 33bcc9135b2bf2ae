package intebroker

import (
	"context"
	"slices"
	"strings"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/mailbox"
)

// An auditor is a universal subscriber: its mailbox gets every event as it was ordered, with no regard to
// recipients, permissions or output filters. So it stands apart from the queues, for administrators alone.
const (
	auditorCollection = "auditors"
	auditorPrefix     = "auditor/"
)

func (q *queues) findAuditors() (boxes []*mailbox.Box) {
	for _, stats := range q.boxes.List(auditorPrefix) {
		boxes = append(boxes, q.boxes.Box(stats.Name))
	}
	return boxes
}

func (q *queues) copyToAuditors(tx *core.Tx, e *core.Event) {
	events := []*core.Event{e}
	for _, box := range q.auditors {
		name := strings.TrimPrefix(box.Name(), auditorPrefix)
		_ = box.Append(tx, core.Notification{Subscription: name, Events: events}) // a listed one is not removed
	}
}

func (q *queues) auditor(name string) (*mailbox.Box, error) {
	if box := q.boxes.Box(auditorPrefix + name); box != nil {
		return box, nil
	}
	return nil, core.Errorf(core.CodeNotFound, "there is no auditor %s", core.Quote(name))
}

func (q *queues) setAuditors(tx *core.Tx, boxes []*mailbox.Box) {
	before := q.auditors
	q.auditors = boxes
	tx.OnRollback(func() { q.auditors = before })
}

// addAuditor reports whether it is new.
func (q *queues) addAuditor(ctx context.Context, name string, limits *mailbox.Options) (made bool, err error) {
	err = q.broker.Update(ctx, func(tx *core.Tx) error {
		tx.Barrier()
		isNew := q.boxes.Box(auditorPrefix+name) == nil
		box, err := open(tx, q.boxes, auditorPrefix+name, limits)
		if made = isNew && err == nil; made {
			q.setAuditors(tx, append(slices.Clone(q.auditors), box))
		}
		return err
	})
	return made, err
}

func (q *queues) removeAuditor(ctx context.Context, name string) error {
	return q.broker.Update(ctx, func(tx *core.Tx) error {
		box, err := q.auditor(name)
		if err == nil {
			box.Remove(tx)
			q.setAuditors(tx, slices.DeleteFunc(slices.Clone(q.auditors), func(other *mailbox.Box) bool { return other == box }))
		}
		return err
	})
}
