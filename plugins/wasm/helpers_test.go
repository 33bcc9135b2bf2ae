package wasm

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/espalier-pubsub/espalier/adapters/content"
	"github.com/espalier-pubsub/espalier/config"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/core/coretest"
	"github.com/espalier-pubsub/espalier/internal/wasmtest"
	"github.com/espalier-pubsub/espalier/parser"
	"github.com/espalier-pubsub/espalier/plugins/notification/push"
	leaves "github.com/espalier-pubsub/espalier/plugins/subscription/filter"
)

var (
	folder string  // of the configurations and their modules
	probed *module // kept, so that it is compiled once
)

func TestMain(m *testing.M) {
	var err error
	if folder, err = os.MkdirTemp("", "wasm"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(folder)
	_ = flag.Set("rapid.seed", "1")
	m.Run()
}

// probe returns the tag that loads testdata/probe, with more attributes and children.
func probe(t testing.TB, attrs, children string) string {
	if probed == nil {
		file := filepath.Join(folder, "probe.wasm")
		wasmtest.Build(t, "testdata/probe", file)
		code, err := os.ReadFile(file)
		must(t, err)
		probed, err = loadModule(code, limits{32 << 20, time.Minute})
		must(t, err)
	}
	return `<pack use="wasm" file="probe.wasm" ` + attrs + `>` + children + `</pack>`
}

// saved returns the tag that loads the code from a file with the name.
func saved(t testing.TB, name string, code []byte, attrs, children string) string {
	must(t, os.WriteFile(filepath.Join(folder, name), code, 0o600))
	return `<pack use="wasm" file="` + name + `" ` + attrs + `>` + children + `</pack>`
}

func must(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err error, words ...string) {
	t.Helper()
	for _, w := range words {
		if err == nil || !strings.Contains(err.Error(), w) {
			t.Errorf("got the error %v\nwant one with %q", err, w)
		}
	}
}

// service is a running broker with a fake clock.
type service struct {
	*config.Running
	t       testing.TB
	clock   *coretest.Clock
	session *core.Session
}

func architecture(tags string) []byte {
	// The broker's own bound on work is raised, so that on a busy machine the module's limits still come first.
	return []byte(`<architecture><pack use="basics"/><limits evaluation="1m"/>` + "\n" + tags + "</architecture>")
}

func tryStart(t testing.TB, tags string, more ...core.Component) (*service, error) {
	basics := core.Pack{Name: "basics", Members: append([]core.Component{content.Dispatcher, leaves.Filter, push.Push}, more...)}
	known, err := core.NewRegistry(basics, Wasm, Uploads)
	must(t, err)
	clock := coretest.NewClock(time.Date(2026, 1, 5, 0, 0, 0, 0, time.UTC))
	running, err := config.Start(t.Context(), filepath.Join(folder, "config.xml"), architecture(tags), known, config.Options{Clock: clock, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return nil, err
	}
	t.Cleanup(func() { _ = running.Broker().Close(context.Background()) })
	who := core.Principal{Name: "reader", Groups: []string{"red", "blue"}}
	return &service{running, t, clock, running.Broker().Session(core.Client{Principal: who})}, nil
}

func start(t testing.TB, tags string, more ...core.Component) *service {
	t.Helper()
	s, err := tryStart(t, tags, more...)
	must(t, err)
	return s
}

func source(t testing.TB, document string) core.Source {
	t.Helper()
	source, err := parser.Subscription("sub.xml", []byte(document), core.DefaultLimits())
	must(t, err)
	return source
}

func (s *service) trySubscribe(document string) (*core.Subscription, error) {
	return s.session.Subscribe(s.t.Context(), source(s.t, document))
}

func (s *service) subscribe(document string) *core.Subscription {
	s.t.Helper()
	subscription, err := s.trySubscribe(document)
	must(s.t, err)
	return subscription
}

func (s *service) tryPublish(pairs ...string) error {
	e, err := parser.Pairs(pairs)
	must(s.t, err)
	_, err = s.session.Publish(s.t.Context(), e)
	return err
}

func (s *service) publish(pairs ...string) {
	s.t.Helper()
	must(s.t, s.tryPublish(pairs...))
}

func (s *service) limitEvaluation(limit time.Duration) {
	plan := s.Broker().Plan()
	plan.Limits.Evaluation = limit
	must(s.t, s.Broker().Apply(s.t.Context(), plan))
}

// held returns the bytes that all instances hold.
func (s *service) held() int {
	metrics := s.Broker().Metrics()
	return int(metrics[slices.IndexFunc(metrics, func(m core.Metric) bool { return m.Name == "wasm_memory_bytes" })].Value)
}

func take(s *core.Subscription) ([]core.Notification, error) {
	return s.Take(make([]core.Notification, 0, 100))
}

// received writes out the attributes of all that waits, with a bar between notifications.
func received(s *core.Subscription) string {
	notifications, err := take(s)
	if err != nil {
		return "ended: " + err.Error()
	}
	var all []string
	for _, n := range notifications {
		var words []string
		if n.Gap != 0 {
			words = append(words, "gap: "+n.Reason)
		}
		for _, e := range n.Events {
			e.Walk(func(name string, v core.Value) { words = append(words, fmt.Sprint(name, "=", v)) })
		}
		all = append(all, strings.Join(words, " "))
	}
	return strings.Join(all, " | ")
}

func wantReceived(t testing.TB, s *core.Subscription, want string) {
	t.Helper()
	if got := received(s); got != want {
		t.Errorf("%s received %q\nwant %q", s.ID(), got, want)
	}
}
