// Package elvin links Espalier to an Elvin router, over version 4.0 of the client protocol on TCP with XDR, and
// without keys.
package elvin

import (
	"context"
	"errors"

	"github.com/espalier-pubsub/espalier/adapters/flat"
	"github.com/espalier-pubsub/espalier/adapters/link"
	"github.com/espalier-pubsub/espalier/core"
)

const broker = "an Elvin router"

// Driver speaks Elvin 4.
var Driver = link.Driver{
	Name:       "elvin",
	Broker:     broker,
	ExampleURL: "elvin://127.0.0.1:2917",
	Schemes:    map[string]int{"elvin": 2917},
	Params: core.Params{
		core.String("everything").Doc("For Elvin: an expression that all of the native clients' notifications pass, for a router that refuses to be asked for everything."),
		flat.PlainOnlyParam,
	},
	Filter: expressionFor,
	New:    newDial,
}

// Dispatcher is the dispatcher "elvin".
var Dispatcher = link.Dispatcher(Driver)

// conn is a session with what has been subscribed to in it.
type conn struct {
	*session
	everything    string
	plainOnly     bool
	limits        limits
	idle          uint64 // a subscription that nothing passes
	subscriptions map[string]uint64
}

func newDial(args *core.Args, to link.Endpoint) (link.Dial, error) {
	everything, plainOnly := alwaysTrue, args.Bool("plainOnly")
	if args.Has("everything") {
		everything = "(" + args.String("everything") + ") || require(" + flat.Mark + ")"
	}
	return func(ctx context.Context, host link.Host) (link.Conn, error) {
		socket, err := to.Connect(ctx)
		if err != nil {
			return nil, err
		}
		c := &conn{session: newSession(socket, host, to), everything: everything, plainOnly: plainOnly, subscriptions: map[string]uint64{}}
		if err := c.greet(ctx); err != nil {
			c.abandon()
			return nil, err
		}
		c.keepAlive(c.settle)
		return c, nil
	}, flat.CheckEndpoint(args, to, broker)
}

func (c *conn) greet(ctx context.Context) error {
	const major, minor, noKeys = 4, 0, 0
	c.limits = wishedLimits()
	reply, err := c.ask(ctx, connRqst, connRply, func(f frame) frame {
		return f.word(major).word(minor).attributes(c.limits.options()).word(noKeys).word(noKeys)
	})
	if err != nil {
		return err
	}
	if c.limits.lowerTo(reply.attributes()); reply.fault != nil {
		return reply.fault
	}
	c.idle, err = c.add(ctx, "require("+flat.Prefix+"never)")
	return err
}

func (c *conn) add(ctx context.Context, expression string) (id uint64, err error) {
	reply, err := c.ask(ctx, subAddRqst, subRply, func(f frame) frame { return f.text(expression).insecure(1) })
	if err != nil {
		return 0, err
	}
	id = reply.hyper()
	return id, reply.fault
}

// settle returns once the router has dealt with all that was sent before. Notifications are not acknowledged and
// TestConn need not be answered, so it changes nothing about a subscription, which must be.
func (c *conn) settle(ctx context.Context) error {
	_, err := c.ask(ctx, subModRqst, subRply, func(f frame) frame { return f.hyper(c.idle).text("").insecure(2) })
	if refused(err) {
		return nil // "nothing to do" is an answer too
	}
	return err
}

func refused(err error) bool { return core.CodeOf(err) == core.CodeDenied }

// Subscribe implements [link.Conn].
func (c *conn) Subscribe(ctx context.Context, filter string) error {
	expression := filter
	if filter == alwaysTrue {
		expression = c.everything
	}
	id, err := c.add(ctx, expression)
	if refused(err) && expression == alwaysTrue {
		return link.Refusal("%w; to ask this router for everything, give the parameter everything an expression that its clients' notifications pass", err)
	}
	if err == nil {
		c.subscriptions[filter] = id
	}
	return err
}

// Unsubscribe implements [link.Conn].
func (c *conn) Unsubscribe(ctx context.Context, filter string) error {
	id, ok := c.subscriptions[filter]
	if !ok {
		return errors.New("there is no such subscription")
	}
	_, err := c.ask(ctx, subDelRqst, subRply, func(f frame) frame { return f.hyper(id) })
	if err == nil {
		delete(c.subscriptions, filter)
	}
	return err
}

// Send implements [link.Conn].
func (c *conn) Send(ctx context.Context, messages []link.Message) error {
	const mostAtOnce = 1 << 20
	var frames []byte
	for i := range messages {
		var f []byte
		f, messages[i].Refused = c.emission(&messages[i])
		if frames = append(frames, f...); len(frames) >= mostAtOnce || i == len(messages)-1 {
			if err := c.write(ctx, frames); err != nil {
				return err
			}
			frames = frames[:0]
		}
	}
	return c.settle(ctx)
}

func (c *conn) emission(m *link.Message) ([]byte, error) {
	const matchesRoom = 256 // for the ids of subscriptions, which the router adds in delivering
	attributes, err := dialect.Write(m, c.plainOnly)
	if err != nil {
		return nil, err
	}
	f := newFrame(notifyEmit).attributes(attributes).insecure(1).sealed()
	if err := c.limits.check(attributes, len(f)+matchesRoom); err != nil {
		return nil, err
	}
	return f, nil
}

// CarriesMarks implements [link.Conn].
func (c *conn) CarriesMarks() bool { return true }
