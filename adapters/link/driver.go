// Package link joins Espalier to other brokers. A [Driver] speaks one protocol; this package makes of it a
// dispatcher ([Dispatcher]) and a bridge ([Bridge]), and does all that is the same for every protocol: which
// filters to ask for, topic mapping, payloads, echoes, the mailbox of what waits to go out, credentials, TLS,
// reconnection, gap notices, metrics and the console.
package link

import (
	"context"
	"iter"

	"github.com/espalier-pubsub/espalier/core"
)

// Driver describes a protocol. Its broker selects messages either by topic, and the driver gives Topics, or by
// content, and the driver gives Filter.
type Driver struct {
	Name       string // of its dispatcher
	Broker     string // what people call the other side, such as "a NATS server"
	ExampleURL string
	// Schemes and TLSSchemes are those of its URLs, each with its default port.
	Schemes, TLSSchemes map[string]int
	// Params are its own. A bridge has those of all its drivers, so their names should not collide.
	Params core.Params
	// Namespace, if set, names the one of them that chooses a part of the broker with topics of its own.
	Namespace string

	Topics *Topics
	// Filter returns a filter in the broker's language that at least every event which meets the constraints
	// passes. Given none, it returns the filter that everything passes. A broker that filters on content carries
	// attributes, so its messages have an Event in place of Topic and Payload.
	Filter func(constraints []core.Constraint) string
	// CheckFilter, if set, reports what is wrong with such a filter when a user gives one as a bridge's remote.
	CheckFilter func(filter string) error

	// Upstream says that the broker is an Espalier service whose order ours follows. [Conn.Send] is then given each
	// publish whole and with its caller's context, and delivers what passes the filters, in its place and with its
	// mark, before it returns. Its errors leave the connection open. Such a driver has a Filter, and is no bridge.
	Upstream bool
	// CompleteURL, if set, turns what a user wrote into a URL.
	CompleteURL func(written string) string

	// New checks the driver's parameters. It must not connect.
	New func(args *core.Args, to Endpoint) (Dial, error)
}

// Dial makes one connection, which must not reconnect by itself. The context bounds only the dialling.
type Dial func(ctx context.Context, host Host) (Conn, error)

// Conn is a connection to the other broker. Subscribe and Unsubscribe are called one at a time, and beside
// them Send is called concurrently. Each must return when its context ends.
type Conn interface {
	// Subscribe returns once the broker has the filter, or with an error from [Refusal] if it will not take it.
	// A message that passes several filters should be delivered once. Topic filters overlap only while one is
	// replacing others.
	Subscribe(ctx context.Context, filter string) error
	Unsubscribe(ctx context.Context, filter string) error
	// Send sends the messages in order, and returns once the broker has confirmed them as far as its protocol
	// can. It sets Refused in each that can never be sent, and goes on. After an error the connection is closed.
	Send(ctx context.Context, messages []Message) error
	// CarriesMarks reports whether [Message.Mark] reaches subscribers. If not, the link knows the echo of a
	// message by its topic and payload, so the broker must send that echo.
	CarriesMarks() bool
	// Close must make the connection's goroutines end. It is called once.
	Close()
}

// Host is the link as one of its connections sees it. It may be used before [Dial] returns.
type Host interface {
	// Deliver hands over messages in order, one call at a time, and takes their payloads and events. If it
	// returns nil, each is safe here or refused for good, and the driver acknowledges them. Otherwise the
	// connection is being closed.
	Deliver(messages []Message) error
	// Missed reports messages that will not be delivered: a count, or [core.UnknownCount].
	Missed(count int64, reason string)
	// Fail reports that the connection is of no more use. The link closes it and dials again.
	Fail(err error)
}

// Message is what a link sends or receives.
type Message struct {
	Topic       string // as the other broker writes it
	Payload     []byte
	ContentType string      // if the protocol has a place for it
	Event       *core.Event // for a driver with a Filter; one that is being sent must not be changed
	// Mark tells copies and echoes of a message from other messages. It is printable ASCII, travels beside the
	// payload under the name [MarkHeader], and is empty in what native clients send.
	Mark     string
	Retained bool  // it is the replay of an old message, which the broker gives to each new subscriber
	Refused  error // why it cannot be sent or, in one that was received, why the driver cannot read it
}

// MarkHeader names the header, property or attribute that holds [Message.Mark].
const MarkHeader = "Espalier-Mark"

// Refusal returns the error for something that the other broker will not do, though the connection is sound.
func Refusal(format string, args ...any) error { return core.Errorf(core.CodeDenied, format, args...) }

// mostInBatch is how many messages are delivered or sent together.
const mostInBatch = 256

// Batches yields what waits in a channel, for a driver to deliver together, until that or done is closed.
// Each batch is valid until the next.
func Batches[T any](done <-chan struct{}, waiting <-chan T) iter.Seq[[]T] {
	return func(yield func([]T) bool) {
		batch := make([]T, 0, mostInBatch)
		for {
			select {
			case first, open := <-waiting:
				if !open {
					return
				}
				batch = append(batch[:0], first)
			case <-done:
				return
			}
			for range min(len(waiting), mostInBatch-1) {
				batch = append(batch, <-waiting)
			}
			if !yield(batch) {
				return
			}
			clear(batch)
		}
	}
}
