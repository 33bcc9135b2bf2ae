// Package metrics serves the broker's counters and gauges to Prometheus.
package metrics

import (
	"log/slog"
	"net/http"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/espalier-pubsub/espalier/core"
	"github.com/espalier-pubsub/espalier/services/web"
)

// Metrics is the service that answers GET /metrics.
var Metrics = core.Service{
	Name:    "metrics",
	Doc:     "Serves the figures of the broker, its components and the process at /metrics, for Prometheus.",
	Example: `<service use="metrics"/>`,
	Params:  core.Params{core.Bool("admin").Default("false").Doc("Whether only clients that may administer the service can read them.")},
	New: func(s *core.Setup) (any, error) {
		registry := prometheus.NewRegistry()
		registry.MustRegister(brokerCollector{s.Broker()},
			collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
		return router{admin: s.Bool("admin"), handler: promhttp.HandlerFor(registry, promhttp.HandlerOpts{
			ErrorHandling: promhttp.ContinueOnError, // one component's bad metric must not hide the others
			ErrorLog:      slog.NewLogLogger(s.Logger().Handler(), slog.LevelWarn),
		})}, nil
	},
}

type router struct {
	admin   bool
	handler http.Handler
}

// Routes implements [web.Router].
func (r router) Routes() []web.Route {
	return []web.Route{{Pattern: "GET /metrics", Admin: r.admin, Handle: func(w http.ResponseWriter, request *http.Request, _ *core.Session) error {
		r.handler.ServeHTTP(w, request)
		return nil
	}}}
}

type brokerCollector struct{ broker *core.Broker }

// Describe promises no metrics, because they come and go with the configuration.
func (brokerCollector) Describe(chan<- *prometheus.Desc) {}

// Collect implements [prometheus.Collector].
func (c brokerCollector) Collect(out chan<- prometheus.Metric) {
	helps := map[string]string{} // Prometheus takes only one for each name
	for _, m := range c.broker.Metrics() {
		if _, ok := helps[m.Name]; !ok {
			helps[m.Name] = m.Help
		}
		out <- convert(m, helps[m.Name])
	}
}

func convert(m core.Metric, help string) prometheus.Metric {
	var labels prometheus.Labels
	if m.Component != "" {
		labels = prometheus.Labels{"component": m.Component, "use": strconv.Itoa(m.Instance)} // "instance" is Prometheus's own
	}
	kind := prometheus.CounterValue
	if m.Gauge {
		kind = prometheus.GaugeValue
	}
	description := prometheus.NewDesc("espalier_"+m.Name, help, nil, labels)
	metric, err := prometheus.NewConstMetric(description, kind, m.Value)
	if err != nil {
		return prometheus.NewInvalidMetric(description, err)
	}
	return metric
}
