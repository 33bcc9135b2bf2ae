package main

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"
)

// latency is fanout at a steady rate. A delay counts from when its message was due, so a stall is charged to every
// message that it holds up.
var latency = workload{
	name: "latency", unit: "microseconds from when a send is due to its receipt, at the 99th percentile", cost: true,
	parts: latencyParts,
	prepare: func(ctx context.Context, lab *lab) ([]side, error) {
		espalierURL, natsAddress, err := lab.startBoth(ctx, espalierServer, natsServer)
		return []side{latencySide(us, espalierBroker(espalierURL)), latencySide(natsPeer, natsBroker(natsAddress))}, err
	},
}

const (
	latencyPeriod = time.Second / 5000
	// A host may stop both sides for tens of milliseconds. Among so many messages, one such stall is not the percentile.
	latencyMessages = 50_000
	latencyParts    = 10
)

func latencySide(name string, b broker) side {
	var rounds [][]time.Duration
	return side{
		name: name,
		round: func(ctx context.Context, scale float64) (float64, error) {
			delays, err := timeDeliveries(ctx, b, latencyMessages*scale)
			if err != nil {
				return 0, err
			}
			rounds = append(rounds, delays)
			return percentile(delays, 99), nil
		},
		pooled: func() (float64, map[string]float64) {
			all := slices.Concat(rounds[latencyParts:]...)
			return percentile(all, 99), map[string]float64{"p50": percentile(all, 50), "p90": percentile(all, 90), "p99.9": percentile(all, 99.9)}
		},
	}
}

// percentile is in microseconds, by nearest rank. It sorts the delays.
func percentile(delays []time.Duration, percent float64) float64 {
	slices.Sort(delays)
	return float64(delays[int(math.Ceil(float64(len(delays))*percent/100))-1]) / float64(time.Microsecond)
}

// timeDeliveries returns a delay for each message at each subscriber.
func timeDeliveries(ctx context.Context, b broker, messages float64) ([]time.Duration, error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	a, epoch := newAudience(fanoutSubscribers, messages, fail), time.Now()
	var arrivals [fanoutSubscribers][]time.Duration // since the epoch
	send, stop, err := a.connect(ctx, b, func(subscriber int) func([]byte) {
		arrivals[subscriber] = make([]time.Duration, 0, a.total)
		check := a.receiver(subscriber)
		return func(payload []byte) {
			arrivals[subscriber] = append(arrivals[subscriber], time.Since(epoch))
			check(payload)
		}
	})
	if err != nil {
		return nil, err
	}
	defer stop()
	began, err := pace(ctx, latencyPeriod, a.total, send)
	if err == nil {
		err = a.await(ctx, a.total)
	}
	if err != nil {
		return nil, err
	}
	var delays []time.Duration
	for _, times := range arrivals {
		for number, arrival := range times {
			delays = append(delays, arrival-began.Sub(epoch)-time.Duration(number+1)*latencyPeriod)
		}
	}
	return delays, nil
}

// pace sends message n once n+1 periods have passed since it began, and catches up when it is behind.
func pace(ctx context.Context, period time.Duration, total uint64, send func(number uint64) error) (began time.Time, err error) {
	began = time.Now()
	wait, stop, err := newMetronome(period)
	if err != nil {
		return began, err
	}
	defer stop()
	for sent := uint64(0); sent < total && err == nil && ctx.Err() == nil; {
		if time.Since(began) < time.Duration(sent+1)*period {
			err = wait()
		} else {
			err = send(sent)
			sent++
		}
	}
	return began, cmp.Or(context.Cause(ctx), err)
}
