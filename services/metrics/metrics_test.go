package metrics_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/filters/dedupe"
	"github.com/espalier-pubsub/espalier/filters/performance"
	"github.com/espalier-pubsub/espalier/filters/ratelimit"
	ct "github.com/espalier-pubsub/espalier/internal/configtest"
	"github.com/espalier-pubsub/espalier/services/metrics"
	"github.com/espalier-pubsub/espalier/services/web"
)

const service = `<services><service use="metrics"/></services>`

func route(r *ct.Rig) web.Route {
	router, _ := core.Find[web.Router](r.Broker())
	return router.Routes()[0]
}

func scrape(t *testing.T, r *ct.Rig) string {
	t.Helper()
	w := httptest.NewRecorder()
	ct.Must(t, route(r).Handle(w, httptest.NewRequest(http.MethodGet, "/metrics", nil), r.Session))
	ct.Equal(t, w.Code, http.StatusOK)
	return w.Body.String()
}

func TestTheBrokerItsComponentsAndTheProcessAreShown(t *testing.T) {
	r := ct.Start(t, service+`<inputFilters><filter use="performance"/><filter use="ratelimit" rate="9"/><filter use="dedupe"/>
	  <filter use="performance"/></inputFilters><outputFilters><filter use="performance"/></outputFilters>`,
		metrics.Metrics, performance.Input, performance.Output, dedupe.Dedupe, ratelimit.RateLimit)
	r.Subscribe(`<filter/>`)
	r.Publish(`{"@id":"a"} {"@id":"a"} {"@id":"b"}`)
	page := scrape(t, r)
	ct.Says(t, page, "\nespalier_events_total 2\n", "# TYPE espalier_events_total counter\n", "# TYPE espalier_subscriptions gauge\n",
		`espalier_input_events_total{component="performance",use="0"} 3`, `espalier_input_events_total{component="performance",use="1"} 2`,
		`espalier_keys{component="dedupe",use="0"} 2`, `espalier_keys{component="ratelimit",use="0"} 1`, "\ngo_goroutines ")
	problems, err := promlint.New(strings.NewReader(page)).Lint()
	ct.Must(t, err)
	for _, p := range problems {
		t.Errorf("%s: %s", p.Metric, p.Text)
	}
}

func TestMetricsComeAndGoWithTheirComponents(t *testing.T) {
	r := ct.Start(t, service, metrics.Metrics, dedupe.Dedupe)
	ct.Must(t, r.Change(service+`<inputFilters><filter use="dedupe"/></inputFilters>`))
	ct.Says(t, scrape(t, r), `component="dedupe"`, "\nespalier_generation 2\n")
	ct.Must(t, r.Change(service))
	ct.Equal(t, strings.Contains(scrape(t, r), "dedupe"), false)
}

func TestOneBadMetricHidesNoOther(t *testing.T) {
	clumsy := core.Service{Name: "clumsy", New: func(s *core.Setup) (any, error) {
		s.Counter("not UTF-8 \xff", "")
		s.Counter("fine_total", "Text with\na line end.").Add(4)
		return nil, nil
	}}
	r := ct.Start(t, service+`<services><service use="clumsy"/></services>`, metrics.Metrics, clumsy)
	ct.Says(t, scrape(t, r), `espalier_fine_total{component="clumsy",use="0"} 4`, `Text with\na line end.`, "espalier_events_total 0")
	ct.Says(t, r.Log.String(), "not UTF-8")
}

func TestTheRouteCanBeKeptToAdministrators(t *testing.T) {
	r := ct.Start(t, service, metrics.Metrics)
	ct.Equal(t, route(r).Admin, false)
	ct.Must(t, r.Change(`<services><service use="metrics" admin="true"/></services>`))
	ct.Equal(t, route(r).Admin, true)
}
