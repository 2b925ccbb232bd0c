package dibshttp

import (
	"context"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/dibs/dibs"
)

const (
	scrapeTimeout = 5 * time.Second // half of what Prometheus waits
	upHelp        = "Whether the database answered this scrape."
)

// A Collector is a [prometheus.Collector] of a registry's figures, and of the requests to each handler that has it in
// its [Options]. No label takes its value from a request, so a client can neither leak a name or a scope into the
// metrics nor make them grow.
type Collector struct {
	registry *dibs.Registry
	latency  *prometheus.HistogramVec
	problems *prometheus.CounterVec
}

// NewCollector returns a collector for a program to register. It reads the registry's own counts at each scrape, so
// they cost a check nothing more. A nil Registry shows as a database that is down.
func NewCollector(r *dibs.Registry) *Collector {
	return &Collector{
		registry: r,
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
}

// Handler serves the collector's metrics and those of the Go process, whatever the path. It asks for no token.
func (c *Collector) Handler() http.Handler {
	all := prometheus.NewRegistry()
	all.MustRegister(c, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	scrape := promhttp.HandlerFor(all, promhttp.HandlerOpts{})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header()["Cache-Control"] = noStore
		scrape.ServeHTTP(w, r)
	})
}

// Describe sends nothing, which is how a collector says that Collect describes its metrics.
func (*Collector) Describe(chan<- *prometheus.Desc) {}

// Collect sends the present figures.
func (c *Collector) Collect(out chan<- prometheus.Metric) {
	c.latency.Collect(out)
	c.problems.Collect(out)

	emit := func(kind prometheus.ValueType, name, help string, value float64, labels prometheus.Labels) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc("dibs_"+name, help, nil, labels), kind, value)
	}
	gauge := func(name, help string, value float64) { emit(prometheus.GaugeValue, name, help, value, nil) }
	counter := func(name, help string, n uint64) { emit(prometheus.CounterValue, name, help, float64(n), nil) }
	flag := map[bool]float64{true: 1}

	if c.registry == nil {
		gauge("database_up", upHelp, 0)
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	s, err := c.registry.Stats(ctx)
	gauge("database_up", upHelp, flag[err == nil])
	if err == nil {
		gauge("names", "Names in the database.", float64(s.Names))
		gauge("tickets_pending", "Tickets whose writes wait for the application's transaction.", float64(s.PendingTickets))
		gauge("tickets_oldest_seconds", "Age of the oldest pending ticket.", s.OldestTicket.Seconds())
		gauge("readers", "Nodes that answer from memory, and that writes wait for.", float64(s.Readers))
	}
	for source, n := range bySource(s.Checks) {
		emit(prometheus.CounterValue, "checks_total", "Checks, by what settled them.", float64(n),
			prometheus.Labels{"source": string(source)})
	}
	for _, space := range s.Spaces {
		label := prometheus.Labels{"space": space.Name}
		if err == nil {
			emit(prometheus.GaugeValue, "space_names", "Names in a space.", float64(space.Names), label)
		}
		emit(prometheus.CounterValue, "space_writes_total", "Writes to a space.", float64(space.Writes), label)
		for source, n := range bySource(space.Checks) {
			emit(prometheus.CounterValue, "space_checks_total", "Checks in a space, by what settled them.", float64(n),
				prometheus.Labels{"space": space.Name, "source": string(source)})
		}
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
	counter("filter_loads_total", "Times that the filter was loaded from a snapshot.", s.Filter.Loads)
	gauge("cache_entries", "Answers in the cache.", float64(s.CacheEntries))
	counter("queries_total", "Queries for the checks that memory could not settle.", s.Queries)
	counter("log_polls_total", "Polls of the change log.", s.Polls)
	gauge("log_lag_seconds", "Age of the last complete poll of the change log.", s.LogLag.Seconds())
	gauge("log_position", "The last entry of the change log that this node has applied.", float64(s.LogPosition))
	counter("lease_lapses_total", "Times that a check had to wait for a poll.", s.LeaseLapses)
}

func bySource(c dibs.CheckCounts) map[dibs.Source]uint64 {
	return map[dibs.Source]uint64{
		dibs.SourceRules: c.Rules, dibs.SourceFilter: c.Filter, dibs.SourceCache: c.Cache, dibs.SourceDatabase: c.Database,
	}
}
