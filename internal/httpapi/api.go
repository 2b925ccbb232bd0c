// Package httpapi serves a [dibs.Registry] over HTTP, behind its guards: the token, the limit on anonymous checks, and
// the limits on size, time and load.
package httpapi

import (
	"cmp"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"

	"github.com/dibs/dibs"
	"github.com/dibs/dibs/internal/web"
)

// Options configures an [API]. With the zero value nobody can write, and anonymous checks have no limit.
type Options struct {
	Tokens  *Tokens
	Origins Origins // other sites whose pages may check names
	Proxies Proxies

	// A client without the token may check CheckBurst names at once, then CheckRate a second. A zero rate is no limit.
	CheckRate  float64
	CheckBurst int

	// Demo lets the service's own page, opened on this machine, claim without the token.
	Demo bool

	Logger *slog.Logger // nil is slog.Default()
}

// An API is the handler of every endpoint and page. It is safe for any goroutines.
type API struct {
	registry *dibs.Registry
	options  Options
	log      *slog.Logger
	routes   map[string]map[string]*route // by path, then method
	check    *route                       // GET /v1/check, which skips the maps
	pages    http.Handler
	limiter  *limiter
	metrics  *metrics
	epoch    time.Time // time.Since reads one clock, where time.Now reads two
	load     atomic.Int64

	proxyHint  rate.Sometimes
	failureLog rate.Sometimes
}

// access says who may call an endpoint.
type access uint8

const (
	tokenOnly access = iota
	limited          // anybody, at a limited rate without the token
	demoPage         // the token, or the demo's own page
	public           // anybody, even under overload
)

// A handler writes a successful reply, or writes nothing and returns the error.
type handler func(w http.ResponseWriter, r *http.Request, hasToken bool) error

type route struct {
	method, path string
	access       access
	maxBody      int64
	handle       handler
	latency      prometheus.Observer
}

const checkPath = "/v1/check"

// New returns the API of registry.
func New(registry *dibs.Registry, o Options) *API {
	a := &API{
		registry:   registry,
		options:    o,
		log:        cmp.Or(o.Logger, slog.Default()),
		routes:     map[string]map[string]*route{},
		pages:      web.Handler(web.Options{Demo: o.Demo}),
		limiter:    newLimiter(o.CheckRate, o.CheckBurst),
		metrics:    newMetrics(registry),
		epoch:      time.Now(),
		proxyHint:  rate.Sometimes{First: 1},
		failureLog: rate.Sometimes{Interval: 5 * time.Second},
	}
	const get, post = http.MethodGet, http.MethodPost
	for _, rt := range []*route{
		{method: get, path: checkPath, access: limited, handle: a.checkOne},
		{method: post, path: checkPath, maxBody: maxBatchBytes, handle: a.checkBatch},
		{method: post, path: "/v1/hold", maxBody: maxBodyBytes, handle: a.hold},
		{method: post, path: "/v1/claim", access: demoPage, maxBody: maxBodyBytes, handle: a.claim},
		{method: post, path: "/v1/release", maxBody: maxBodyBytes, handle: a.release},
		{method: post, path: "/v1/rename", maxBody: maxBodyBytes, handle: a.rename},
		{method: post, path: "/v1/forget", maxBody: maxBodyBytes, handle: a.forget},
		{method: get, path: "/v1/lookup", handle: a.lookup},
		{method: get, path: "/v1/stats", handle: a.stats},
		{method: get, path: "/metrics", handle: a.scrape},
		{method: get, path: "/healthz", access: public, handle: alive},
		{method: get, path: "/readyz", access: public, handle: a.ready},
		{method: get, path: "/openapi.json", access: public, handle: describe},
	} {
		rt.latency = a.metrics.latency.WithLabelValues(rt.method, rt.path)
		if a.routes[rt.path] == nil {
			a.routes[rt.path] = map[string]*route{}
		}
		a.routes[rt.path][rt.method] = rt
		if rt.method == get {
			a.routes[rt.path][http.MethodHead] = rt
		}
	}
	a.check = a.routes[checkPath][get]
	return a
}

func (a *API) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	rt := a.check
	if r.URL.Path != checkPath || r.Method != http.MethodGet {
		if rt = a.routes[r.URL.Path][r.Method]; rt == nil {
			a.unrouted(w, r)
			return
		}
	}
	start := time.Since(a.epoch)
	if err := a.serve(rt, w, r); err != nil {
		a.fail(w, r, err)
	}
	rt.latency.Observe((time.Since(a.epoch) - start).Seconds())
}

// serve passes r through the guards of its route.
func (a *API) serve(rt *route, w http.ResponseWriter, r *http.Request) error {
	if rt.access == public {
		return rt.handle(w, r, false)
	}
	token, hasToken := bearerToken(r)
	switch {
	case hasToken:
		if !a.options.Tokens.accept(token) {
			return errUnauthorized.because("The token is wrong.")
		}
	case rt.access == limited:
		a.options.Origins.share(w, r)
		if err := a.throttle(w, r); err != nil {
			return err
		}
	case rt.access != demoPage || !a.options.Demo || !fromOwnPage(r):
		return errUnauthorized
	}

	weight := int64(1)
	if rt.maxBody > 0 {
		size, err := limitBody(w, r, rt.maxBody)
		if err != nil {
			return err
		}
		weight += size / loadUnitBytes
	}
	defer a.load.Add(-weight)
	if a.load.Add(weight) > maxLoad {
		return errOverloaded
	}
	return rt.handle(w, r, hasToken)
}

// unrouted answers a request that is for no endpoint.
func (a *API) unrouted(w http.ResponseWriter, r *http.Request) {
	methods, known := a.routes[r.URL.Path]
	switch {
	case r.URL.Path == checkPath && r.Method == http.MethodOptions:
		// No header is allowed, so a browser sends neither a token nor JSON from another site.
		a.options.Origins.share(w, r)
		w.Header().Set("Access-Control-Allow-Methods", http.MethodGet)
		w.WriteHeader(http.StatusNoContent)
	case known:
		w.Header().Set("Allow", strings.Join(slices.Sorted(maps.Keys(methods)), ", "))
		a.fail(w, r, errMethod)
	case strings.HasPrefix(r.URL.Path, "/v1/") || r.Method != http.MethodGet && r.Method != http.MethodHead:
		a.fail(w, r, errNoEndpoint)
	default:
		a.pages.ServeHTTP(w, r)
	}
}
