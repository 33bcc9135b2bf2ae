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
	total, window, stride uint64
	received              []atomic.Uint64
	advanced              chan struct{}
	fail                  func(error)
}

// newAudience narrows the window for many subscribers, so that all which is under way fits in a broker's buffers.
func newAudience(subscribers int, total float64, fail func(error)) *audience {
	a := &audience{
		total: max(1, uint64(total)), window: window, stride: stride,
		received: make([]atomic.Uint64, subscribers), advanced: make(chan struct{}, 1), fail: fail,
	}
	for a.window*uint64(subscribers) > 16*window && a.stride > 1 {
		a.window, a.stride = a.window/2, a.stride/2
	}
	return a
}

func (a *audience) endsStride(count uint64) bool { return count&(a.stride-1) == 0 }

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
		if next++; a.endsStride(next) || next == a.total {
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
		if err = send(sent); err == nil && a.endsStride(sent) && sent > a.window {
			err = a.await(ctx, sent-a.window)
		}
	}
	if err == nil {
		err = a.await(ctx, a.total)
	}
	return float64(a.total) / time.Since(began).Seconds(), err
}
