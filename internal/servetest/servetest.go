// Package servetest runs a small service on loopback, for the tests of the listener and its clients.
package servetest

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier/adapters/content"
	"github.com/espalier-pubsub/espalier/adapters/httpapi"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/plugins/notification/push"
	"github.com/espalier-pubsub/espalier/plugins/subscription/filter"
	"github.com/espalier-pubsub/espalier/plugins/subscription/require"
	"github.com/espalier-pubsub/espalier/plugins/subscription/topic"
)

// All is the subscription to every event.
const All = "<filter/>"

// Plan selects filter, require, topic and push; an input filter that refuses the events that have the attribute
// "refuse" and drops those that have "drop"; and a protocol <echo text=""/>.
func Plan() core.Plan {
	return core.Select(content.Dispatcher, filter.Filter, require.Require, topic.Topic, push.Push, picky, echo)
}

var picky = core.InputFilter{Name: "picky", New: func(*core.Setup) (core.Admit, error) {
	return func(_ *core.Tx, e *core.Event) (*core.Event, error) {
		if e.Has("refuse") {
			return nil, core.Errorf(core.CodeRejected, "it asked for it")
		} else if e.Has("drop") {
			return nil, nil
		}
		return e, nil
	}, nil
}}

var echo = core.Protocol{Tag: "echo", Params: core.Params{core.String("text")}, Handle: func(r *core.Request) (*core.Element, error) {
	return core.NewElement("echoed", "text", r.String("text")), nil
}}

// Service is a broker that listens.
type Service struct {
	*core.Broker
	Address, URL string
}

// Start runs the plan with a listener on a free port until the test ends. Listen holds more of the
// listener's parameters, as name, value, name, value.
func Start(t testing.TB, plan core.Plan, listen ...string) Service {
	t.Helper()
	return StartAt(t, "127.0.0.1:0", plan, listen...)
}

// StartAt is Start on a given address. The service's own Address is on loopback even so.
func StartAt(t testing.TB, address string, plan core.Plan, listen ...string) Service {
	t.Helper()
	plan = plan.Configure(httpapi.Listen, append([]string{"address", address}, listen...)...)
	broker, err := core.Start(t.Context(), plan, core.Options{Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	return Of(t, broker)
}

// Of returns the service of a broker that has a listener, and closes it when the test ends.
func Of(t testing.TB, broker *core.Broker) Service {
	t.Cleanup(func() {
		if err := broker.Close(context.Background()); err != nil {
			t.Errorf("closing the service: %v", err)
		}
	})
	listener, _ := core.Find[*httpapi.Listener](broker)
	address := fmt.Sprintf("127.0.0.1:%d", listener.Addr().(*net.TCPAddr).Port)
	return Service{broker, address, "http://" + address}
}

// Publish publishes from inside the service.
func (s Service) Publish(t testing.TB, events ...*core.Event) {
	t.Helper()
	if _, err := s.Session(core.Client{}).Publish(t.Context(), events...); err != nil {
		t.Fatal(err)
	}
}

// AwaitSubscriptions returns once exactly so many are in force.
func (s Service) AwaitSubscriptions(t testing.TB, n int) {
	t.Helper()
	Await(t, fmt.Sprint(n, " subscriptions"), func() bool { return len(s.Subscriptions()) == n })
}

// Numbered returns an event with the attribute n, and a body of a size.
func Numbered(n, size int) *core.Event {
	e := &core.Event{Fields: []core.Field{{Name: "n", Value: core.IntValue(int64(n))}}}
	if size > 0 {
		e.Body = bytes.Repeat([]byte("x"), size)
	}
	return e
}

// patience bounds every wait, so that a test fails where it would hang.
const patience = 90 * time.Second

// Context returns one that ends with the test, or when it has taken far too long.
func Context(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

// Await returns once the condition holds.
func Await(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for ctx, ticks := Context(t), time.Tick(time.Millisecond); !holds(); <-ticks {
		if ctx.Err() != nil {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// Program returns the path of a program that a test needs. Without it the test is skipped, or fails if CI=true.
func Program(t testing.TB, name string) string {
	t.Helper()
	if testing.Short() {
		t.Skipf("-short leaves out %s", name)
	}
	path, err := exec.LookPath(name)
	if err != nil {
		path, err = exec.LookPath("/usr/sbin/" + name)
	}
	if err != nil && os.Getenv("CI") == "true" {
		t.Fatalf("CI needs %s", name)
	} else if err != nil {
		t.Skipf("%s is not installed", name)
	}
	return path
}
