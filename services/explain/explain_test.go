package explain_test

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/espalier-pubsub/espalier/adapters/content"
	"github.com/espalier-pubsub/espalier/adapters/httpapi"
	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/core/coretest"
	"github.com/espalier-pubsub/espalier/parser"
	"github.com/espalier-pubsub/espalier/plugins/notification/push"
	"github.com/espalier-pubsub/espalier/plugins/subscription/correlation"
	"github.com/espalier-pubsub/espalier/plugins/subscription/require"
	"github.com/espalier-pubsub/espalier/services/explain"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func unexplained() core.Plan {
	return core.Select(content.Dispatcher, require.Require, correlation.Then, correlation.Not, push.Push).
		Configure(httpapi.Listen, "address", "127.0.0.1:0")
}

// live is a service with the one subscription "unpaid".
type live struct {
	*testing.T
	clock        *coretest.Clock
	session      *core.Session
	subscription *core.Subscription
}

func startLive(t *testing.T, plan core.Plan) *live {
	l := &live{T: t, clock: coretest.NewClock(time.Unix(0, 0))}
	broker, err := core.Start(t.Context(), plan, core.Options{Clock: l.clock, Logger: slog.New(slog.DiscardHandler)})
	l.must(err)
	t.Cleanup(func() { l.must(broker.Close(context.Background())) })
	l.session = broker.Session(core.Client{})
	source, err := parser.Subscription("", []byte(`<subscribe name="unpaid">
	  <then within="1m"><require>placed</require><not><require>paid</require></not></then></subscribe>`), core.Limits{})
	l.must(err)
	l.subscription, err = l.session.Subscribe(t.Context(), source)
	l.must(err)
	return l
}

func (l *live) must(err error) {
	l.Helper()
	if err != nil {
		l.Fatal(err)
	}
}

func (l *live) publish(events string) {
	_, err := l.session.Publish(l.Context(), read(l.T, events)...)
	l.must(err)
}

type reply struct {
	*testing.T
	*bufio.Reader
	io.Closer
	status int
}

func (l *live) get(path, accept string) reply {
	listener, _ := core.Find[*httpapi.Listener](l.session.Broker())
	request, err := http.NewRequestWithContext(l.Context(), http.MethodGet, "http://"+listener.Addr().String()+"/v1/subscriptions/"+path, nil)
	l.must(err)
	request.Header.Set("Accept", accept)
	request.Close = true
	response, err := (&http.Client{Timeout: time.Minute}).Do(request)
	l.must(err)
	l.Cleanup(func() { response.Body.Close() })
	return reply{l.T, bufio.NewReader(response.Body), response.Body, response.StatusCode}
}

func (r reply) wantLine(parts ...string) {
	r.Helper()
	line, err := r.ReadString('\n')
	for _, part := range parts {
		if !strings.Contains(line, part) {
			r.Fatalf("status %d, %v: missing %s in %s", r.status, err, part, line)
		}
	}
}

func TestALiveTraceFollowsEventsAndTimersToTheEnd(t *testing.T) {
	l := startLive(t, unexplained().With(explain.Service))
	l.publish(`{"@id":"early","placed":1}`)
	lines, events, text := l.get("unpaid/trace", ""), l.get("unpaid/trace", "text/event-stream"), l.get("unpaid/trace?format=text", "")
	l.publish(`{"@id":"other"}`)
	l.clock.Advance(time.Minute)
	if n, err := l.subscription.Next(t.Context()); err != nil || n.Events[0].ID != "early" {
		t.Errorf("the subscriber got %v, %v", n, err)
	}
	l.subscription.Close()

	lines.wantLine(`{"ready":"unpaid"}`)
	lines.wantLine(`"event":{"@id":"other"`, `"verdict":"failed"`, `holds early`, `"deadline":"1970-01-01T00:01:00Z"`)
	lines.wantLine(`"time":"1970-01-01T00:01:00Z","tree"`, `"emitted":[{"events":["early"]}]`)
	lines.wantLine(`{"error":{"code":"closed","message":"the subscription has ended"`)
	events.wantLine(`data: {"ready":"unpaid"}`)
	if all, _ := io.ReadAll(text); !strings.Contains(string(all), "\n\ntimer 1970-01-01T00:01:00.000Z\n✓ then") {
		t.Errorf("the text is\n%s", all)
	}
}

func TestASlowReaderHoldsNobodyUpAndIsToldWhatItMissed(t *testing.T) {
	const steps = 3000 // of 10 KB, which is more than the sockets hold
	l := startLive(t, unexplained().Configure(explain.Service, "buffer", "64KiB"))
	stalled := l.get("unpaid/trace", "")
	for range steps {
		l.publish(`{"pad":"` + strings.Repeat("x", 10_000) + `"}`)
	}
	l.subscription.Close()
	next, lost := 1, 0
	for decoder := json.NewDecoder(stalled); decoder.More(); {
		var line struct{ Step, Gap int }
		l.must(decoder.Decode(&line))
		if next, lost = next+line.Gap, lost+line.Gap; line.Step != 0 {
			if line.Step != next {
				t.Fatalf("step %d came where %d was due", line.Step, next)
			}
			next++
		}
	}
	if lost == 0 || next != steps+1 {
		t.Errorf("%d steps are accounted for, %d of them lost", next-1, lost)
	}
}

func TestRefusals(t *testing.T) {
	l := startLive(t, unexplained().Configure(explain.Service, "watchers", "1"))
	l.get("unpayd/trace", "").wantLine(`"not-found"`, `did you mean \"unpaid\"`)
	l.get("unpaid/trace?format=yaml", "").wantLine("json or text")
	first := l.get("unpaid/trace", "")
	l.get("unpaid/trace", "").wantLine("no more than 1 traces", "watchers")
	first.Close()
	for deadline := time.Now().Add(time.Minute); l.get("unpaid/trace", "").status != http.StatusOK; {
		if time.Now().After(deadline) {
			t.Fatal("a reader that left still has its seat")
		}
	}
}

type noAdministrators struct{}

func (noAdministrators) Authorize(_ core.Principal, what core.Access) error {
	if what.Action == core.ActionAdminister {
		return core.Errorf(core.CodeDenied, "no")
	}
	return nil
}

func TestOnlyAdministratorsMayTrace(t *testing.T) {
	authorizer := core.Service{Name: "auth", New: func(*core.Setup) (any, error) { return noAdministrators{}, nil }}
	if got := startLive(t, unexplained().With(explain.Service, authorizer)).get("unpaid/trace", ""); got.status != http.StatusForbidden {
		t.Errorf("status %d", got.status)
	}
}

func TestRemovingTheServiceEndsItsTraces(t *testing.T) {
	l := startLive(t, unexplained().With(explain.Service))
	trace := l.get("unpaid/trace", "")
	trace.wantLine("ready")
	l.must(l.session.Broker().Apply(t.Context(), unexplained()))
	trace.wantLine("the explain service has stopped")
}
