package intebroker

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/plugins/intebroker/control"
	"github.com/espalier-pubsub/espalier/services/inbox"
	"github.com/espalier-pubsub/espalier/services/mailbox"
)

// Collections implements [inbox.Keeper].
func (q *queues) Collections() []inbox.Collection {
	opener := func(find func(name string) (*mailbox.Box, error)) func(inbox.Visit) (inbox.Box, error) {
		return mailbox.Offer(func(v inbox.Visit) (*mailbox.Box, error) {
			box, err := find(v.Name)
			if err == nil && v.Reads {
				q.readers.enter(box.Name(), &v)
			}
			return box, err
		})
	}
	return []inbox.Collection{
		{Name: inbox.Queues, Access: useOf, Open: opener(q.queue)},
		{Name: auditorCollection, Access: func(string) core.Access { return administration }, Open: opener(q.auditor)},
	}
}

// readers knows the open streams and waiting fetches of each mailbox, oldest first.
type readers struct {
	mu    sync.Mutex
	byBox map[string][]*inbox.Visit
}

func (r *readers) enter(box string, v *inbox.Visit) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.byBox[box] = append(r.byBox[box], v)
	context.AfterFunc(v.Context, func() { r.leave(box, v) })
}

func (r *readers) leave(box string, v *inbox.Visit) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byBox[box] = slices.DeleteFunc(r.byBox[box], func(other *inbox.Visit) bool { return other == v }); len(r.byBox[box]) == 0 {
		delete(r.byBox, box)
	}
}

// present returns those that have not ended, which leave does not learn at once.
func (r *readers) present(box string) []*inbox.Visit {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.byBox[box]), ended)
}

func ended(v *inbox.Visit) bool { return v.Context.Err() != nil }

// count returns how many of the mailboxes with a prefix are being read.
func (r *readers) count(prefix string) (boxes int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for box, visits := range r.byBox {
		if strings.HasPrefix(box, prefix) && slices.ContainsFunc(visits, func(v *inbox.Visit) bool { return !ended(v) }) {
			boxes++
		}
	}
	return boxes
}

func (r *readers) disconnect(box string) (count int64) {
	for _, v := range r.present(box) {
		v.End(core.Errorf(control.CodeDisconnected, "an administrator has disconnected the reader of %s", core.Quote(v.Name)))
		count++
	}
	return count
}
