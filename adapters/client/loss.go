package client

import (
	"cmp"
	"context"
)

// OnLoss has lost called when the present connection ends, unless ctx does first. It is for those who keep state at
// the service, which lasts only as long as a connection. If there is none now, it returns why.
func (c *Conn) OnLoss(ctx context.Context, lost func(cause error)) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	present := c.link
	if present == nil || c.ended != nil {
		return cmp.Or(c.ended, c.outage)
	}
	go func() {
		c.mu.Lock()
		for c.link == present && ctx.Err() == nil {
			c.awaitChange(ctx, nil)
		}
		cause := c.outage
		if c.mu.Unlock(); ctx.Err() == nil {
			lost(cause)
		}
	}()
	return nil
}
