package main

import (
	"context"
	"encoding/binary"
	"fmt"
	"sync/atomic"
	"time"
)

// audience checks that every subscriber gets every message, whole and in order.
type audience struct {
	total    uint64
	received [fanoutSubscribers]atomic.Uint64
	advanced chan struct{}
	fail     func(error)
}

func newAudience(total float64, fail func(error)) *audience {
	return &audience{total: uint64(total), advanced: make(chan struct{}, 1), fail: fail}
}

// expectOnly is for a round with fewer subscribers than usual.
func (a *audience) expectOnly(subscribers int) {
	for absent := subscribers; absent < len(a.received); absent++ {
		a.received[absent].Store(a.total)
	}
}

func (a *audience) receiver(subscriber int) func(payload []byte) {
	count := a.counter(subscriber)
	return func(payload []byte) {
		if len(payload) != payloadSize {
			count(0, false)
			return
		}
		count(binary.LittleEndian.Uint64(payload), true)
	}
}

func (a *audience) counter(subscriber int) func(number uint64, whole bool) {
	var next uint64
	return func(number uint64, whole bool) {
		if !whole || number != next {
			a.fail(fmt.Errorf("subscriber %d did not get message %d whole and in its turn", subscriber, next))
			return
		}
		if next++; next%stride == 0 || next == a.total {
			a.received[subscriber].Store(next)
			select {
			case a.advanced <- struct{}{}:
			default:
			}
		}
	}
}

// await returns once every subscriber has received a number of messages.
func (a *audience) await(ctx context.Context, count uint64) error {
	for i := range a.received {
		for a.received[i].Load() < count && ctx.Err() == nil {
			select {
			case <-a.advanced:
			case <-ctx.Done():
			}
		}
	}
	return context.Cause(ctx)
}

// play sends all the messages, keeping to the window, and returns the rate at which they arrived.
func (a *audience) play(ctx context.Context, send func(number uint64) error) (rate float64, err error) {
	began := time.Now()
	for sent := uint64(0); sent < a.total && err == nil; sent++ {
		if err = send(sent); err == nil && sent%stride == 0 && sent > window {
			err = a.await(ctx, sent-window)
		}
	}
	if err == nil {
		err = a.await(ctx, a.total)
	}
	return float64(a.total) / time.Since(began).Seconds(), err
}
