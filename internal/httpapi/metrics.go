package httpapi

import (
	"context"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/dibs/dibs"
)

// No label takes its value from a request, so a client can neither leak a name into the metrics nor make them grow.
type metrics struct {
	latency  *prometheus.HistogramVec
	problems *prometheus.CounterVec
	handler  http.Handler
}

func newMetrics(registry *dibs.Registry) *metrics {
	m := &metrics{
		latency: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "dibs_http_request_duration_seconds",
			Help: "Time from a request's headers to its reply.",
			// From a check that the filter settles to a write that times out.
			Buckets: []float64{1e-5, 5e-5, 2.5e-4, 0.001, 0.005, 0.025, 0.05, 0.075, 0.1, 0.25, 1, 5},
		}, []string{"method", "path"}),
		problems: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "dibs_http_problems_total",
			Help: "Requests that were refused or failed.",
		}, []string{"reason"}),
	}
	all := prometheus.NewRegistry()
	all.MustRegister(m.latency, m.problems, statsCollector{registry},
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	m.handler = promhttp.HandlerFor(all, promhttp.HandlerOpts{})
	return m
}

// Metrics returns a handler of GET /metrics alone, which asks for no token. It is for an address of its own.
func (a *API) Metrics() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", a.metrics.handler)
	return mux
}

func (a *API) scrape(w http.ResponseWriter, r *http.Request, _ bool) error {
	w.Header()["Cache-Control"] = noStore
	a.metrics.handler.ServeHTTP(w, r)
	return nil
}

// A statsCollector reads the registry's own counts at each scrape, so they cost a check nothing more.
type statsCollector struct{ registry *dibs.Registry }

// Describe sends nothing, which is how a collector says that Collect describes its metrics.
func (statsCollector) Describe(chan<- *prometheus.Desc) {}

func (c statsCollector) Collect(out chan<- prometheus.Metric) {
	emit := func(kind prometheus.ValueType, name, help string, value float64, labels prometheus.Labels) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc("dibs_"+name, help, nil, labels), kind, value)
	}
	gauge := func(name, help string, value float64) { emit(prometheus.GaugeValue, name, help, value, nil) }
	counter := func(name, help string, n uint64) { emit(prometheus.CounterValue, name, help, float64(n), nil) }
	flag := map[bool]float64{true: 1}

	s, err := c.registry.Stats(context.Background())
	gauge("database_up", "Whether the database answered this scrape.", flag[err == nil])
	if err == nil {
		gauge("names", "Names in the database.", float64(s.Names))
	}
	for source, n := range map[dibs.Source]uint64{
		dibs.SourceRules:    s.Checks.Rules,
		dibs.SourceFilter:   s.Checks.Filter,
		dibs.SourceCache:    s.Checks.Cache,
		dibs.SourceDatabase: s.Checks.Database,
	} {
		emit(prometheus.CounterValue, "checks_total", "Checks, by what settled them.", float64(n),
			prometheus.Labels{"source": string(source)})
	}
	gauge("filter_ready", "Whether the filter is in use.", flag[s.Filter.Ready])
	gauge("filter_bytes", "Memory of the filter.", float64(s.Filter.Bytes))
	gauge("filter_capacity", "Keys that the filter is sized for.", float64(s.Filter.Capacity))
	gauge("filter_keys", "Keys in the filter, freed ones included.", float64(s.Filter.Keys))
	gauge("filter_fill_ratio", "Keys in the filter over its capacity.", s.Filter.Fill)
	gauge("filter_predicted_false_positive_rate", "The rate that the filter's load predicts.", s.Filter.PredictedRate)
	gauge("filter_measured_false_positive_rate", "The share of free names that the filter let through.", s.Filter.MeasuredRate)
	counter("filter_false_positives_total", "Free names that the filter let through.", s.Filter.FalsePositives)
	counter("filter_rebuilds_total", "Times that the filter was built from the database.", s.Filter.Rebuilds)
	gauge("cache_entries", "Answers in the cache.", float64(s.CacheEntries))
	counter("queries_total", "Queries for the checks that memory could not settle.", s.Queries)
	counter("log_polls_total", "Polls of the change log.", s.Polls)
	gauge("log_lag_seconds", "Age of the last complete poll of the change log.", s.LogLag.Seconds())
	gauge("log_position", "The last entry of the change log that this node has applied.", float64(s.LogPosition))
	counter("lease_lapses_total", "Times that a check had to wait for a poll.", s.LeaseLapses)
}
