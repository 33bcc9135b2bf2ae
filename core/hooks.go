package core

import (
	"context"
	"fmt"
)

// Ledger is a service that makes a transaction's writes last.
type Ledger interface {
	// Commit applies all of the writes or none, in order, and returns once they are safe.
	Commit(writes []Write) error
	// Scan visits the committed keys that have the prefix, in order. It may run beside Commit.
	Scan(prefix []byte, visit func(key, value []byte) error) error
}

// Write sets or deletes one key of the [Ledger].
type Write struct {
	Key, Value []byte
	Delete     bool
}

// Gate is a service that may hold back or refuse a publish before it is admitted. Enter is called outside the
// broker's order, so it may wait, and must be safe for concurrent use. The events have not been checked by the
// authorizer or the input filters, and must not be changed or kept. Injected events, and those that a
// [Transport] receives, pass no gate.
type Gate interface {
	Enter(ctx context.Context, from *Session, events []*Event) error
}

// Observer is a service that sees every event as it is ordered, those with a recipient too.
type Observer interface {
	Observe(tx *Tx, e *Event)
}

// Postbox is a service that takes the events that have a recipient. Without one they are refused.
type Postbox interface {
	// Post is given what the output filters have left of such an event, or a gap notice if one failed.
	// The notification's Subscription is the recipient.
	Post(tx *Tx, n Notification)
}

// Reconfigurer replaces the configuration of a running broker. Whoever built the broker from a
// configuration provides it, in [Options].
type Reconfigurer interface {
	// Configuration returns the running configuration, without its secrets.
	Configuration() []byte
	// Reconfigure runs the new configuration, or changes nothing and says why.
	Reconfigure(ctx context.Context, document []byte) error
}

// guard turns a panic in a component's code into an error.
func guard(who string, call func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = failure(who, cause)
		}
	}()
	return call()
}

// abort is the panic with which the core unwinds a component's code on purpose.
type abort struct{ err error }

func failure(who string, cause any) error {
	if deliberate, ok := cause.(abort); ok {
		return deliberate.err
	}
	return Errorf(CodeInternal, "%s panicked: %s", who, fmt.Sprint(cause))
}
