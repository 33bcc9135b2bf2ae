package stream

import (
	"context"
	"sync"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
)

const mostCalls, mostErrands = 64, 1024

// calls are the requests of one kind that a connection is waiting for. Each has a goroutine, since it may block.
type calls struct {
	session *core.Session
	what    string // in the plural
	most    int
	running sync.WaitGroup

	mu      sync.Mutex
	cancels map[uint64]context.CancelFunc
}

func protocolCalls(session *core.Session) calls {
	return calls{session: session, what: "protocol messages", most: mostCalls}
}

func mailboxCalls(session *core.Session) calls {
	return calls{session: session, what: "requests about mailboxes", most: mostErrands}
}

// start has answer called once, with the XML of the answer or with an error.
func (c *calls) start(ctx context.Context, id uint64, text []byte, answer func(xml []byte, err error)) {
	protocol, err := parser.Protocol("", text, c.session.Broker().Limits())
	if err == nil {
		err = c.run(ctx, id, func(ctx context.Context) {
			if answers, err := c.session.Send(ctx, protocol); err != nil {
				answer(nil, err)
			} else {
				answer(parser.AppendElement(nil, answers), nil)
			}
		})
	}
	if err != nil {
		answer(nil, err)
	}
}

// run starts work, or says why not.
func (c *calls) run(ctx context.Context, id uint64, work func(context.Context)) error {
	ctx, err := c.enter(ctx, id)
	if err == nil {
		c.running.Go(func() {
			defer c.leave(id)
			work(ctx)
		})
	}
	return err
}

func (c *calls) enter(ctx context.Context, id uint64) (context.Context, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.cancels[id] != nil:
		return nil, channelInUse(id)
	case len(c.cancels) >= c.most:
		return nil, core.Errorf(core.CodeOverflow, "%d %s are waiting for answers on this connection, which is the limit", c.most, c.what)
	case c.cancels == nil:
		c.cancels = map[uint64]context.CancelFunc{}
	}
	ctx, c.cancels[id] = context.WithCancel(ctx)
	return ctx, nil
}

func (c *calls) leave(id uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cancels[id]()
	delete(c.cancels, id)
}

func (c *calls) cancel(id uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if cancel := c.cancels[id]; cancel != nil {
		cancel()
	}
}

// finish cancels the calls and waits for their answers. None may be started meanwhile.
func (c *calls) finish() {
	c.mu.Lock()
	for _, cancel := range c.cancels {
		cancel()
	}
	c.mu.Unlock()
	c.running.Wait()
}

func channelInUse(channel uint64) error {
	return core.Errorf(core.CodeConflict, "the channel %d is in use", channel)
}
