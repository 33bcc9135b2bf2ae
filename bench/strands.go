package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/espalier-pubsub/espalier"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/plugins/intebroker/control"
)

// strands are the kinds of traffic in the soak. Each returns once all that it sent has arrived.
var strands = []struct {
	name string
	rate time.Duration // how many a second
	play func(ctx context.Context, url string, b beat) error
}{
	{"live messages", 1000, playLive},
	{"durable messages", 500, playDurable},
	{"correlated orders", 100, playOrders},
	{"KnowNow events", 100, playKnowNow},
	{"passing clients", 10, playVisits},
}

// beat says how often a strand acts, and how many times.
type beat struct {
	period time.Duration
	total  uint64
	fail   func(error)
}

func (b beat) keep(ctx context.Context, act func(number uint64) error) error {
	_, err := pace(ctx, b.period, b.total, act)
	return err
}

func playLive(ctx context.Context, url string, b beat) error {
	a := newAudience(fanoutSubscribers, float64(b.total), b.fail)
	send, stop, err := a.connect(ctx, espalierBroker(url), a.receiver)
	if err != nil {
		return err
	}
	defer stop()
	return steps(func() error { return b.keep(ctx, send) }, func() error { return a.await(ctx, a.total) })
}

// pacedQueues holds each publish back until it is due.
type pacedQueues struct {
	queueBroker
	period time.Duration
}

func (q pacedQueues) publisher(ctx context.Context, answered func(error)) (func([]byte) error, func(), error) {
	send, stop, err := q.queueBroker.publisher(ctx, answered)
	began := time.Now()
	return func(payload []byte) error {
		due := began.Add(time.Duration(binary.LittleEndian.Uint64(payload)+1) * q.period)
		if err := pause(ctx, time.Until(due)); err != nil {
			return err
		}
		return send(payload)
	}, stop, err
}

func playDurable(ctx context.Context, url string, b beat) error {
	_, err := durableRound(pacedQueues{espalierQueues(url), b.period}, int(b.total))(ctx, 1)
	return err
}

const paidOrders = `<then by="order" within="5s"><filter><EQ name="state" value="placed"/></filter><filter><EQ name="state" value="paid"/></filter></then>`

// playOrders places two orders under new keys and pays for one, so the other's run must expire.
func playOrders(ctx context.Context, url string, b beat) error {
	a := newAudience(1, float64(b.total), b.fail)
	count := a.counter(0)
	stop, err := espalierBroker(url).listen(ctx, paidOrders, func(e *core.Event) {
		key, isNumber := e.Get("order").Int()
		count(uint64(key), isNumber)
	}, b.fail)
	if err != nil {
		return err
	}
	defer stop()
	client, err := espalier.Dial(ctx, url)
	if err != nil {
		return err
	}
	defer client.Close()
	order := func(key int64, state string) *core.Event {
		return &core.Event{Fields: []core.Field{{Name: "order", Value: core.IntValue(key)}, {Name: "state", Value: core.StringValue(state)}}}
	}
	return steps(func() error {
		return b.keep(ctx, func(number uint64) error {
			key := int64(number)
			return client.Submit(ctx, order(key, "placed"), order(-1-key, "placed"), order(key, "paid"))
		})
	}, func() error { return a.await(ctx, a.total) })
}

func playKnowNow(ctx context.Context, url string, b beat) error {
	client := &http.Client{Transport: new(http.Transport)}
	defer client.CloseIdleConnections()
	url += "/kn"
	journal, tunnel, err := openJournal(ctx, client, url, "soak")
	if err != nil {
		return err
	}
	defer tunnel.Close()
	read := make(chan error, 1)
	go func() { read <- readTunnel(tunnel, int(b.total)) }()
	return steps(
		func() error { return command(ctx, client, url, "do_method=route&kn_from=/chat&kn_to="+journal) },
		func() error {
			return b.keep(ctx, func(uint64) error { return command(ctx, client, url, "kn_expires=%2B20&"+notifyForm("/chat")) })
		},
		func() error { return <-read },
	)
}

// playVisits has each client leave a subscription and a tunnel behind as it hangs up, and use a queue of its own.
func playVisits(ctx context.Context, url string, b beat) error {
	web := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	return b.keep(ctx, func(number uint64) error {
		name := fmt.Sprint("visitor", number)
		client, err := espalier.Dial(ctx, url)
		if err != nil {
			return err
		}
		defer client.Close()
		_, tunnel, err := openJournal(ctx, web, url+"/kn", name)
		if err != nil {
			return err
		}
		defer tunnel.Close()
		_, err = client.Subscribe(ctx, quoteFilter)
		return errors.Join(err, control.New(client).Subscribe(ctx, name, ordersTopic), control.New(client).Remove(ctx, name))
	})
}
