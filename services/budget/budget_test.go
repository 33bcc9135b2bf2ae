package budget

import (
	"context"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/services/web"
)

const limit, timeout = 4 << 20, 30 * time.Second

type client struct {
	Claim
	account *Account
	cut     chan struct{}
}

func (c *client) Account() *Account { return c.account }

func (*client) Excuse() {}

// dawdle is a read that takes a time, unless the client is cut off.
func (c *client) dawdle(d time.Duration) error {
	_, err := c.Transfer(func([]byte) (int, error) {
		select {
		case <-time.After(d):
		case <-c.cut:
		}
		return 0, nil
	}, nil)
	return err
}

func newPool() *Pool { return &Pool{limit: func() int { return limit }, refused: new(core.Counter)} }

func (p *Pool) connect(ctx context.Context) *client {
	c := &client{cut: make(chan struct{})}
	c.Client = c
	c.account = Open(WithPool(ctx, func() *Pool { return p }, timeout), nil, func(error) { close(c.cut) })
	return c
}

func (p *Pool) holds() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.held
}

func TestASmallRequestNeedsNoAccount(t *testing.T) {
	var c Claim // its client is nil
	for range 3 {
		ct.Must(t, c.Grow(allowance))
		c.Release()
	}
}

func TestAnyMixOfRequestsFinishesWithinTheLimitAndOneRequest(t *testing.T) {
	const largest, piece = 3 * limit, 100_000
	for seed := range uint64(20) {
		synctest.Test(t, func(t *testing.T) {
			pool := newPool()
			var requests sync.WaitGroup
			for i := range uint64(12) {
				requests.Go(func() {
					random, c := rand.New(rand.NewPCG(seed, i)), pool.connect(t.Context())
					defer c.Release()
					for range random.IntN(largest / piece) {
						time.Sleep(time.Duration(random.IntN(1000)))
						if err := c.Grow(piece); err != nil || pool.holds() >= limit+largest {
							t.Errorf("seed %d: %d bytes are held, and the error is %v", seed, pool.holds(), err)
							return
						}
					}
				})
			}
			requests.Wait()
			ct.Equal(t, pool.holds(), 0)
		})
	}
}

func TestAWaitEndsInARefusalAndTheServicesOwnWorkIsNotCutOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool, began := newPool(), time.Now()
		working, late := pool.connect(t.Context()), pool.connect(t.Context())
		ct.Must(t, working.Grow(2*limit))
		err := late.Grow(2 * allowance)
		ct.Refused(t, err, core.CodeOverflow, "4MiB (<limits requests>)")
		ct.Equal(t, IsRefusal(err), true)
		ct.Equal(t, time.Since(began), timeout)
		ct.Must(t, working.dawdle(0))
		working.Release()
	})
}

func TestASlowClientIsCutOffOnlyWhenOthersWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := newPool()
		slow, next := pool.connect(t.Context()), pool.connect(t.Context())
		ct.Must(t, slow.Grow(2*limit))
		ct.Must(t, slow.dawdle(time.Hour+time.Millisecond))
		slow.Release()

		ct.Must(t, slow.Grow(2*limit))
		var cutOff error
		go func() {
			for cutOff == nil { // a trickle, of which no one read is long
				cutOff = slow.dawdle(70 * time.Millisecond)
			}
			slow.Release()
		}()
		began := time.Now()
		ct.Must(t, next.Grow(2*limit))
		ct.Equal(t, time.Since(began), timeout/3)
		ct.Refused(t, cutOff, web.CodeTimeout, "10s", "<limits requests>")
		next.Release()
	})
}

func TestAConnectionsEarlierRequestsDoNotCountAsItsStalling(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := newPool()
		steady, next := pool.connect(t.Context()), pool.connect(t.Context())
		var waiter sync.WaitGroup
		unhandled := 0 // each request comes while the one before it is handled, so something is always held
		for i := range 20 {
			ct.Must(t, steady.Grow(2*limit))
			if i == 15 {
				waiter.Go(func() { _ = next.Grow(2 * limit); next.Release() })
			}
			ct.Must(t, steady.dawdle(time.Second+time.Millisecond))
			steady.account.Release(unhandled)
			unhandled = steady.HandOver()
		}
		steady.account.Close()
		waiter.Wait()
	})
}
