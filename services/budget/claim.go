package budget

import "time"

const (
	// allowance is the memory that a request may take before it is large.
	allowance = 1 << 20
	// step is the least that is taken from the pool at a time.
	step = 256 << 10
)

// Client is the connection behind a [Claim]. It is asked nothing about a small request.
type Client interface {
	// Account returns the same account each time.
	Account() *Account
	// Excuse is called before a wait for memory, which must not count as the client's slowness.
	Excuse()
}

// Claim is the memory of one request at a time. It is for one goroutine.
type Claim struct {
	Client      Client
	used, taken int
	waited      time.Duration
}

// Grow charges for more memory. If the request is large it may wait, and then fail as [IsRefusal] tells.
func (c *Claim) Grow(bytes int) error {
	if c.used += bytes; c.used <= allowance+c.taken {
		return nil
	}
	return c.takeMore()
}

func (c *Claim) takeMore() error {
	more := max(c.used-allowance-c.taken, step)
	err := c.Client.Account().take(more, &c.waited, c.Client.Excuse)
	if err == nil {
		c.taken += more
	}
	return err
}

// Transfer reads from the client or writes to it. If the request is large, the client may be cut off meanwhile.
// It charges nothing.
func (c *Claim) Transfer(readOrWrite func([]byte) (int, error), p []byte) (int, error) {
	if c.taken == 0 {
		return readOrWrite(p)
	}
	account := c.Client.Account()
	if reason := account.setTransferring(true); reason != nil {
		return 0, reason
	}
	n, err := readOrWrite(p)
	if reason := account.setTransferring(false); reason != nil {
		return 0, reason
	}
	return n, err
}

// HandOver ends the request but for its memory, and returns how much is to be given to [Account.Release].
func (c *Claim) HandOver() (taken int) {
	taken, c.used, c.taken, c.waited = c.taken, 0, 0, 0
	return taken
}

// Release ends the request.
func (c *Claim) Release() {
	if taken := c.HandOver(); taken > 0 {
		c.Client.Account().Release(taken)
	}
}
