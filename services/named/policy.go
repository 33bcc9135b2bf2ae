package named

import (
	"context"
	"errors"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/mailbox"
)

// DeadLetterParams returns the parameters that [DeadLetter] reads.
func DeadLetterParams() core.Params {
	return core.Params{
		core.Int("maxDeliveries").Positive().Doc("How often the delivery of a notification may fail before it moves to the dead-letter queue."),
		core.String("deadLetter").Doc("The queue that gets such notifications, each with the reason."),
	}
}

// MailboxParams returns the parameters that [Delivery] reads.
func MailboxParams() core.Params {
	return append(core.Params{
		core.Int("maxCount").Positive().Doc("How many notifications may wait. Past it the oldest go, with a gap notice."),
		core.Size("maxBytes").Positive().Doc("How much may wait. Past it the oldest go, with a gap notice."),
		core.Duration("maxAge").Positive().Doc("How long a notification may wait before it goes, with a gap notice."),
	}, DeadLetterParams()...)
}

// DeadLetter returns the [mailbox.Options] MaxDeliveries and DeadLetter of a policy, if the subscriber may
// feed that queue.
func DeadLetter(b *core.Build) (maxDeliveries int, box string, err error) {
	queue := b.String("deadLetter")
	switch {
	case b.Has("maxDeliveries") != b.Has("deadLetter"):
		return 0, "", b.Errorf("", "maxDeliveries and deadLetter must be given together")
	case !b.Has("deadLetter"):
		return 0, "", nil
	}
	if err := checkName("queue", queue); err != nil {
		return 0, "", b.Errorf("deadLetter", "%w", err)
	}
	if session := b.Subscription().Session(); session != nil {
		err = session.Authorize(queueAccess(queue))
	}
	return b.Int("maxDeliveries"), queuePrefix + queue, err
}

// Consumer reads a subscription's mailbox until ctx ends or the mailbox is removed. It goes on after the
// subscription has failed, so that it can pass the news on.
type Consumer func(ctx context.Context, broker *core.Broker, box *mailbox.Box)

// keeper fills the mailbox of one subscription.
type keeper struct {
	*Registry
	build   *core.Build
	options mailbox.Options
	consume Consumer

	passing bool
	box     *mailbox.Box
}

// Delivery is what a policy with [MailboxParams] and [Rules] makes of a subscription: its notifications wait
// in its own mailbox. That of a named one is durable; that of a session's goes when the subscription does.
// Without a consumer, clients read it.
func Delivery(b *core.Build, consume Consumer) (core.Delivery, error) {
	k := &keeper{build: b, consume: consume, passing: b.Subscription().ID() == ""}
	k.options = mailbox.Options{MaxCount: int64(b.Int("maxCount")), MaxBytes: int64(b.Int("maxBytes")), MaxAge: b.Duration("maxAge")}
	var err error
	if k.options.MaxDeliveries, k.options.DeadLetter, err = DeadLetter(b); err != nil || b.Replaying() {
		return core.Delivery{}, err
	}
	if session := b.Subscription().Session(); session != nil && !k.passing && purposeOf(session) == forClient {
		return core.Delivery{}, b.Errorf("", "a named subscription with this policy must outlast its connection: "+
			"make it with PUT /v1/subscriptions/NAME, <named> or Client.Register, or leave the name out")
	}
	var found bool
	if k.Registry, found = core.Find[*Registry](b); !found {
		return core.Delivery{}, core.Errorf(core.CodeMissingNeed, "the service %q is not running", serviceName)
	}
	b.OnStart(func() { k.open(b.Tx()) })
	b.OnStop(k.stop)
	return core.Delivery{Sink: k.keep, Durable: !k.passing}, nil
}

// open is called again if the making of the mailbox was rolled back.
func (k *keeper) open(tx *core.Tx) {
	name := namedPrefix + k.build.Subscription().ID()
	if k.passing {
		name = passingPrefix + k.build.Subscription().ID()
	}
	box, err := k.mailboxes.Open(tx, name, k.options)
	if err != nil {
		k.build.Fail(err)
	}
	k.box = box
	if k.dismissConsumer(name); k.consume != nil && k.life.Err() == nil {
		ctx, dismiss := context.WithCancel(k.life)
		k.consumers[name] = dismiss
		k.workers.Go(func() { k.consume(ctx, k.broker, box) })
	}
}

func (r *Registry) dismissConsumer(box string) {
	if dismiss := r.consumers[box]; dismiss != nil {
		dismiss()
		delete(r.consumers, box)
	}
}

func (k *keeper) keep(tx *core.Tx, n core.Notification) {
	if k.box != nil && k.box.Append(tx, n) == nil || k.build.Subscription().Err() != nil {
		return
	}
	k.open(tx)
	if err := k.box.Append(tx, n); err != nil {
		k.build.Fail(err)
	}
}

func (k *keeper) stop() {
	if k.box == nil {
		return
	}
	if k.passing || errors.Is(k.build.Subscription().Err(), core.ErrClosed) {
		k.dismissConsumer(k.box.Name())
	}
	if k.passing {
		k.mu.Lock()
		k.unwanted = append(k.unwanted, k.box)
		k.mu.Unlock()
		k.call()
	}
}
