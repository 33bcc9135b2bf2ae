package knownow_test

import (
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/parser"
	"github.com/espalier-pubsub/espalier/plugins/knownow/internal/kntest"
	"github.com/espalier-pubsub/espalier/services/store"
)

var (
	must   = configtest.Must
	says   = configtest.Says
	values = kntest.Values
)

func equal[V comparable](t configtest.T, got, want V) {
	t.Helper()
	configtest.Equal(t, got, want)
}

func service(params string) string {
	return `<services><service use="knownow" ` + params + `/></services>`
}

func start(t *testing.T, params string, known ...core.Component) *kntest.Router {
	t.Helper()
	return kntest.Start(t, kntest.Options{Body: service(params), Known: known})
}

func folder(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		must(t, os.WriteFile(path, []byte(text), 0o600))
	}
	return dir
}

// subscribe is a subscriber that knows nothing of KnowNow.
func subscribe(t *testing.T, r *kntest.Router, user, document string) *core.Subscription {
	t.Helper()
	source, err := parser.Subscription("", []byte(document), core.Limits{})
	must(t, err)
	s, err := r.Broker().Session(core.Client{Principal: core.Principal{Name: user}}).Subscribe(t.Context(), source)
	must(t, err)
	return s
}

// publish is a publisher that knows nothing of KnowNow.
func publish(t *testing.T, r *kntest.Router, user string, events ...*core.Event) error {
	_, err := r.Broker().Session(core.Client{Principal: core.Principal{Name: user}}).Publish(t.Context(), events...)
	return err
}

func event(topic, body string) *core.Event { return &core.Event{Topic: topic, Body: []byte(body)} }

// lasting is a store that outlasts brokers, and whose commits can fail.
type lasting struct {
	store.Store
	broken atomic.Bool
}

func newLasting() *lasting { return &lasting{Store: store.NewMemory(1 << 40)} }

func (*lasting) Close() error { return nil }

func (l *lasting) Commit(writes []core.Write) error {
	if l.broken.Load() {
		return os.ErrInvalid
	}
	return l.Store.Commit(writes)
}

func (l *lasting) component() core.Component {
	return core.Service{Name: "store", New: func(*core.Setup) (any, error) { return l, nil }}
}

func (l *lasting) keys(t *testing.T, prefix string) (count int) {
	must(t, l.Scan([]byte(prefix), func(_, _ []byte) error { count++; return nil }))
	return count
}
