package stream

import (
	"context"
	"sync"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/parser"
)

const mostCalls = 64

// calls are the protocol messages that one connection is waiting for. Each has a goroutine, since a protocol
// may block.
type calls struct {
	session *core.Session
	running sync.WaitGroup

	mu      sync.Mutex
	cancels map[uint64]context.CancelFunc
}

// start has answer called once, with the XML of the answer or with an error.
func (c *calls) start(ctx context.Context, id uint64, text []byte, answer func(xml []byte, err error)) {
	protocol, err := parser.Protocol("", text, c.session.Broker().Limits())
	if err == nil {
		ctx, err = c.enter(ctx, id)
	}
	if err != nil {
		answer(nil, err)
		return
	}
	c.running.Go(func() {
		defer c.leave(id)
		if answers, err := c.session.Send(ctx, protocol); err != nil {
			answer(nil, err)
		} else {
			answer(parser.AppendElement(nil, answers), nil)
		}
	})
}

func (c *calls) enter(ctx context.Context, id uint64) (context.Context, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.cancels[id] != nil:
		return nil, channelInUse(id)
	case len(c.cancels) >= mostCalls:
		return nil, core.Errorf(core.CodeOverflow, "%d protocol messages are waiting for answers on this connection, which is the limit", mostCalls)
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
