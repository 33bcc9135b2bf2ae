package main

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"strings"
	"testing"
)

// toyQueues answers the publishes only when the window is full, and has one fault.
type toyQueues struct {
	fault  string
	queues [fanoutSubscribers]chan []byte
}

const toyMessages = 3 * inFlight

func (b *toyQueues) makeQueues(context.Context) (func() error, error) {
	for i := range b.queues {
		b.queues[i] = make(chan []byte, toyMessages)
	}
	return func() error { return nil }, nil
}

func (b *toyQueues) consume(ctx context.Context, subscriber int, messages uint64, ready func(), receive func([]byte)) error {
	ready()
	for range messages {
		select {
		case payload := <-b.queues[subscriber]:
			receive(payload)
		case <-ctx.Done():
			return nil
		}
	}
	if b.fault == "acknowledgement" {
		return errors.New("no acknowledgement")
	}
	return nil
}

func (b *toyQueues) publisher(_ context.Context, answered func(error)) (func([]byte) error, func(), error) {
	return func(payload []byte) error {
		number := binary.LittleEndian.Uint64(payload)
		for i, queue := range b.queues {
			if b.fault != "subscriber 1" || i != 1 || number != 100 {
				queue <- slices.Clone(payload)
			}
		}
		for left := inFlight; left > 0 && number%inFlight == inFlight-1; left-- {
			if b.fault == "publish" && number == toyMessages-1 && left == 1 {
				answered(errors.New("the last publish failed"))
			} else {
				answered(nil)
			}
		}
		return nil
	}, func() {}, nil
}

func TestDurableFailsUnlessAllIsAnsweredDeliveredAndAcknowledged(t *testing.T) {
	if rate, err := durableRound(new(toyQueues), toyMessages)(t.Context(), 1); err != nil || rate <= 0 {
		t.Fatal(rate, err)
	}
	for _, fault := range []string{"publish", "subscriber 1", "acknowledgement"} {
		if _, err := durableRound(&toyQueues{fault: fault}, toyMessages)(t.Context(), 1); err == nil || !strings.Contains(err.Error(), fault) {
			t.Errorf("%s: got %v", fault, err)
		}
	}
}
