package pulse_test

import (
	"bufio"
	"encoding/json"
	"math"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/espalier-pubsub/espalier/adapters/httpapi"
	"github.com/espalier-pubsub/espalier/core"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/internal/servetest"
	"github.com/espalier-pubsub/espalier/services/pulse"
)

func configuration(parameters, others string) string {
	return `<listen address="127.0.0.1:0"/><services><service use="pulse" ` + parameters + `/>` + others + `</services>`
}

func start(t *testing.T, body string, extra ...core.Component) *ct.Rig {
	rig := ct.Start(t, body, append(extra, httpapi.Listen, pulse.Service)...)
	rig.Clock.AwaitAlarms(t, 1)
	return rig
}

type reader struct {
	t      *testing.T
	status int
	lines  *bufio.Scanner
}

func open(t *testing.T, rig *ct.Rig, header http.Header) reader {
	listener, _ := core.Find[*httpapi.Listener](rig.Broker())
	request, err := http.NewRequestWithContext(servetest.Context(t), http.MethodGet, listener.URL()+pulse.Path, nil)
	ct.Must(t, err)
	request.Header = header
	response, err := http.DefaultClient.Do(request) //nolint:bodyclose // the test's context ends it
	ct.Must(t, err)
	return reader{t, response.StatusCode, bufio.NewScanner(response.Body)}
}

func (r reader) line() string {
	r.t.Helper()
	for r.lines.Scan() {
		if r.lines.Text() != "" {
			return r.lines.Text()
		}
	}
	r.t.Fatalf("the stream ended: %v", r.lines.Err())
	return ""
}

func (r reader) next() (p pulse.Pulse) {
	r.t.Helper()
	ct.Must(r.t, json.Unmarshal([]byte(r.line()), &p))
	return p
}

func pass(t *testing.T, rig *ct.Rig, d time.Duration) {
	rig.Clock.AwaitAlarms(t, 1)
	rig.Clock.Advance(d)
}

func TestPulsesCarryCountsAndRatesAndAreNoEvents(t *testing.T) {
	rig := start(t, configuration(``, ``))
	all, pulses := rig.Subscribe(`<filter/>`), open(t, rig, nil)
	first := pulses.next()
	ct.Equal(t, first.Number, 1)
	ct.Equal(t, first.Every, 5)
	ct.Equal(t, first.Node, rig.Broker().Node())
	ct.Equal(t, first.Time.Equal(rig.Clock.Now()), true)
	ct.Equal(t, 0 < first.Memory.Heap && first.Memory.Heap < first.Memory.Total, true)

	rig.Publish(strings.Repeat(`{"a":1}`+"\n", 20))
	pass(t, rig, 5*time.Second)
	ct.Equal(t, pulses.next().Rate, pulse.Rate{Now: 4, Peak: 4, Mean: 4})
	rig.Publish(strings.Repeat(`{"a":1}`+"\n", 5))
	pass(t, rig, 5*time.Second)
	third := pulses.next()
	ct.Equal(t, third.Rate, pulse.Rate{Now: 1, Peak: 4, Mean: 2.5})
	ct.Equal(t, third.Uptime, 10)
	ct.Equal(t, third.Broker["events_total"], 25)
	ct.Equal(t, third.Broker["subscriptions"], 1)
	ct.Equal(t, len(ct.Received(t, all)), 25)
}

type identity struct{}

func (identity) Identity() (name, role string) { return "ORDERS", "standby" }

func TestAnyComponentsMetricsAreInThePulse(t *testing.T) {
	stock := core.Service{Name: "stock", Params: core.Params{core.Int("n")}, Rules: core.Rules{Multiple: true}, New: func(s *core.Setup) (any, error) {
		s.Counter("boxes_total", "Boxes.").Add(s.Int("n"))
		s.Gauge("ratio", "Nothing over nothing.", math.NaN)
		return identity{}, nil
	}}
	rig := start(t, configuration(``, `<service use="stock" n="3"/><service use="stock" n="4"/>`), stock)
	ct.Says(t, open(t, rig, nil).line(), `"components":{"listen":{"large_requests_bytes":0,`,
		`},"stock":{"boxes_total":3},"stock#2":{"boxes_total":4}}`, `"name":"ORDERS","role":"standby"`)
}

func TestABrokerThatHangsShowsNoOldPulse(t *testing.T) {
	var hang atomic.Bool
	hung, released := make(chan struct{}), make(chan struct{})
	stuck := core.Service{Name: "stuck", New: func(s *core.Setup) (any, error) {
		s.Gauge("stuck", "Holds the engine.", func() float64 {
			if hang.Swap(false) {
				close(hung)
				<-released
			}
			return 0
		})
		return struct{}{}, nil
	}}
	rig := start(t, configuration(``, `<service use="stuck"/>`), stuck)
	hang.Store(true)
	pass(t, rig, time.Minute)
	<-hung
	pulses := open(t, rig, nil)
	close(released)
	ct.Equal(t, pulses.next().Number, 2)
}

func TestHistoryOutlastsAReconfigurationAndStreamsSayWhyTheyEnd(t *testing.T) {
	rig := start(t, configuration(``, ``))
	rig.Publish(strings.Repeat(`{"a":1}`+"\n", 10))
	pass(t, rig, 5*time.Second)
	pass(t, rig, time.Millisecond)
	old := open(t, rig, nil)
	ct.Equal(t, old.next().Number, 2)
	rig.Publish(`{"a":1}`)

	ct.Must(t, rig.Change(configuration(`every="1s"`, ``)))
	ct.Says(t, old.line(), `"error"`, "reconfigured")
	renewed := open(t, rig, nil)
	p := renewed.next()
	ct.Equal(t, p.Number, 3)
	ct.Equal(t, p.Every, 1)
	ct.Equal(t, p.Rate.Peak, 2)

	ct.Must(t, rig.Broker().Close(t.Context()))
	ct.Says(t, renewed.line(), `"error"`, "shutting down")
}

func TestPulsesCanBeKeptForAdministrators(t *testing.T) {
	proxied := http.Header{"X-Forwarded-For": {"192.0.2.1"}}
	ct.Equal(t, open(t, start(t, configuration(``, ``)), proxied).status, http.StatusOK)
	ct.Equal(t, open(t, start(t, configuration(`admin="true"`, ``)), proxied).status, http.StatusForbidden)
}

func TestTheIntervalHasBounds(t *testing.T) {
	for _, every := range []string{"5", "2d"} {
		err := ct.Check(t, `<services><service use="pulse" every="`+every+`"/></services>`, pulse.Service)
		ct.Refused(t, err, core.CodeBadValue, "test.xml:2:32: ", "from 100ms to 24h")
	}
}
