// Package durabletest runs a service with mailboxes on loopback and a fake clock. Its store outlasts a restart,
// and can be made to fail.
package durabletest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/espalier-pubsub/espalier"
	"github.com/espalier-pubsub/espalier/adapters/httpapi"
	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/servetest"
	"github.com/espalier-pubsub/espalier/plugins/notification/pull"
	"github.com/espalier-pubsub/espalier/services/allow"
	"github.com/espalier-pubsub/espalier/services/store"
)

// Pull selects <pull>, as part of a configuration's body.
const Pull = `<notification><plugin use="pull"/></notification>`

// Pulled returns a subscription with the policy <pull> and its attributes.
func Pulled(operator, attributes string) string {
	return `<subscribe>` + operator + `<notification><pull ` + attributes + `/></notification></subscribe>`
}

// Site is a running service.
type Site struct {
	*ct.Rig
	URL   string
	Store *Store

	t          testing.TB
	address    string
	components []core.Component
}

// Store is in memory, and is never closed.
type Store struct {
	store.Store
	Failing atomic.Bool
	Commits atomic.Int64
}

// Commit implements [core.Ledger].
func (s *Store) Commit(writes []core.Write) error {
	if s.Failing.Load() {
		return errors.New("the disk has failed")
	}
	s.Commits.Add(1)
	return s.Store.Commit(writes)
}

// Close implements [store.Store].
func (*Store) Close() error { return nil }

// Keys counts those that have the prefix.
func (s *Store) Keys(prefix string) (count int) {
	_ = s.Scan([]byte(prefix), func(_, _ []byte) error { count++; return nil }) // memory does not fail
	return count
}

// Start runs a configuration as [ct.Start] does, with a listener and a store besides the body.
func Start(t testing.TB, body string, components ...core.Component) *Site {
	t.Helper()
	s := &Site{Store: &Store{Store: store.NewMemory(1 << 30)}, t: t, address: "127.0.0.1:0"}
	lasting := store.Memory
	lasting.New = func(setup *core.Setup) (any, error) {
		return store.Serve(setup, 0, "memory", func() (store.Store, error) { return s.Store, nil }), nil
	}
	s.components = append([]core.Component{lasting, httpapi.Listen, allow.Allow, pull.Pull}, components...)
	s.run(body)
	return s
}

func (s *Site) whole(body string) string {
	return body + `<listen address="` + s.address + `"/><services><service use="store"/></services>`
}

func (s *Site) run(body string) {
	s.t.Helper()
	s.Rig = ct.Start(s.t, s.whole(body), s.components...)
	s.URL = core.FindAll[*httpapi.Listener](s.Broker())[0].URL()
}

// Change reloads the configuration with another body.
func (s *Site) Change(body string) error { return s.Rig.Change(s.whole(body)) }

// Restart closes the service, and starts another on its store and its port. The clock begins again.
func (s *Site) Restart(body string) {
	s.t.Helper()
	ct.Must(s.t, s.Broker().Close(context.Background()))
	s.address = strings.TrimPrefix(s.URL, "http://")
	s.run(body)
}

// Dial returns a client that lasts as long as the test.
func (s *Site) Dial() *espalier.Client {
	s.t.Helper()
	c, err := espalier.Dial(s.t.Context(), s.URL)
	ct.Must(s.t, err)
	s.t.Cleanup(func() { _ = c.Close() })
	return c
}

// EachClient runs a test twice, each time on a new site: with an embedded client and with a dialled one.
func EachClient(t *testing.T, start func(*testing.T) *Site, test func(t *testing.T, s *Site, connect func() *espalier.Client)) {
	t.Run("embedded", func(t *testing.T) {
		s := start(t)
		test(t, s, func() *espalier.Client { return espalier.Attach(s.Broker()) })
	})
	t.Run("dialled", func(t *testing.T) {
		s := start(t)
		test(t, s, s.Dial)
	})
}

// Request begins a request on a connection of its own. Headers are given as name, value, name, value.
func (s *Site) Request(method, path, body string, headers ...string) *http.Response {
	s.t.Helper()
	request, err := http.NewRequestWithContext(servetest.Context(s.t), method, s.URL+path, strings.NewReader(body))
	ct.Must(s.t, err)
	for request.Close = true; len(headers) > 0; headers = headers[2:] {
		request.Header.Set(headers[0], headers[1])
	}
	response, err := http.DefaultClient.Do(request)
	ct.Must(s.t, err)
	s.t.Cleanup(func() { _ = response.Body.Close() })
	return response
}

// Do returns the body of a reply, which must have the status and each of the phrases.
func (s *Site) Do(method, path, body string, status int, phrases ...string) string {
	s.t.Helper()
	response := s.Request(method, path, body)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if ct.Must(s.t, err); response.StatusCode != status {
		s.t.Fatalf("%s %s: got %d, want %d: %s", method, path, response.StatusCode, status, reply)
	}
	ct.Says(s.t, string(reply), phrases...)
	return string(reply)
}

// Put makes a named subscription.
func (s *Site) Put(name, document string) {
	s.t.Helper()
	s.Do(http.MethodPut, "/v1/subscriptions/"+name, document, http.StatusOK, `"state":"active"`)
}

// Line is one of a mailbox's JSON Lines.
type Line struct {
	Subscription, Cursor, Reason string
	Gap, Deliveries              int
	Unobserved                   bool
	Events                       []map[string]any
}

// Lines are those of one fetch.
type Lines []Line

// Parse reads JSON Lines.
func Parse(t testing.TB, text string) (lines Lines) {
	t.Helper()
	for line := range strings.Lines(text) {
		var l Line
		ct.Must(t, json.Unmarshal([]byte(line), &l))
		lines = append(lines, l)
	}
	return lines
}

// Fetch returns what waits at a path such as subscriptions/a/events?max=1.
func (s *Site) Fetch(path string) Lines {
	s.t.Helper()
	return Parse(s.t, s.Do(http.MethodGet, "/v1/"+path, "", http.StatusOK))
}

// Drain fetches and acknowledges what waits for a named subscription.
func (s *Site) Drain(name string) Lines {
	s.t.Helper()
	lines := s.Fetch("subscriptions/" + name + "/events")
	if len(lines) > 0 {
		s.Do(http.MethodPost, "/v1/subscriptions/"+name+"/ack", `{"cursor":"`+lines[len(lines)-1].Cursor+`"}`, http.StatusOK)
	}
	return lines
}

// String gives the ids of each notification joined by +, and gap(N) for each notice.
func (lines Lines) String() string {
	var words []string
	for _, l := range lines {
		var ids []string
		for _, e := range l.Events {
			ids = append(ids, fmt.Sprint(e["@id"]))
		}
		words = append(words, word(ids, int64(l.Gap)))
	}
	return strings.Join(words, " ")
}

func word(ids []string, gap int64) string {
	if gap != 0 {
		return fmt.Sprintf("gap(%d)", gap)
	}
	return strings.Join(ids, "+")
}

// Show is [Lines.String] for notifications.
func Show(notifications ...core.Notification) string {
	var words []string
	for _, n := range notifications {
		words = append(words, word(core.Match{Events: n.Events}.IDs(), n.Gap))
	}
	return strings.Join(words, " ")
}

// Next waits for so many notifications.
func Next(t testing.TB, from interface {
	Next(context.Context) (core.Notification, error)
}, count int,
) (notifications []core.Notification) {
	t.Helper()
	ctx := servetest.Context(t)
	for range count {
		n, err := from.Next(ctx)
		ct.Must(t, err)
		notifications = append(notifications, n)
	}
	return notifications
}

// Emit publishes an event for each word, with that as its id and as its attribute k.
func (s *Site) Emit(ids string) {
	s.t.Helper()
	var text strings.Builder
	for id := range strings.FieldsSeq(ids) {
		fmt.Fprintf(&text, `{"@id":%q,"k":%[1]q}`, id)
	}
	s.Publish(text.String())
}
