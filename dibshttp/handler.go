// Package dibshttp serves a [dibs.Registry] over HTTP, and calls one that is served.
//
// A program that embeds dibs gives its sign-up form the checks and the field's script with
//
//	mux.Handle("/dibs/", dibshttp.New(registry, dibshttp.Options{}))
//
// A program that calls dibs serve uses a [Client] as it would a Registry.
package dibshttp

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/dibs/dibs"
	"github.com/dibs/dibs/internal/wire"
)

// The limit on anonymous checks, unless [Options] give another. It is above what anybody types.
const (
	DefaultCheckRate  = 10
	DefaultCheckBurst = 60
)

// Options configure [New]. The zero value serves only anonymous checks, at a limited rate, and the field's script.
type Options struct {
	// Tokens turn on the rest of the API, for those who have one, with /healthz, /readyz and /openapi.json for all.
	Tokens *Tokens
	// Origins are the other sites whose pages may check names.
	Origins Origins
	// Proxies say who a client is. Behind a proxy that is not listed, all clients share one rate limit.
	Proxies Proxies

	// A client without a token may check CheckBurst names at once, then CheckRate a second. Zero is the default, and a
	// rate of math.Inf(1) is no limit.
	CheckRate  float64
	CheckBurst int

	// Pages, if not nil, answers each GET that is for no endpoint.
	Pages http.Handler
	// Demo lets those pages, opened on this machine, claim without a token. It is for a throwaway database.
	Demo bool

	// Collector, if not nil, is where the handler counts its requests, and what /metrics shows.
	Collector *Collector
	// Logger gets failures, and at the debug level each request, but never a name. Nil means slog.Default().
	Logger *slog.Logger
}

// Each request in hand weighs 1, and 1 more for each loadUnitBytes of its body, so maxLoad bounds memory too.
const (
	maxLoad       = 8192
	loadUnitBytes = 16 << 10
)

type handler struct {
	registry *dibs.Registry
	options  Options
	log      *slog.Logger
	routes   map[string]map[string]*route // by path, without its first slash, and then method
	limiter  *limiter
	epoch    time.Time // time.Since reads one clock, where time.Now reads two
	load     atomic.Int64

	proxyHint  rate.Sometimes
	failureLog *rate.Limiter
}

// New returns the handler of the API that docs/reference.md describes. To mount it under a prefix, give it a
// [http.ServeMux] pattern like "/dibs/", or wrap it in [http.StripPrefix].
//
// With a nil Registry it is alive and not ready: whatever needs the database is 503.
func New(r *dibs.Registry, o Options) http.Handler {
	if o.Collector == nil {
		o.Collector = NewCollector(r)
	}
	h := &handler{
		registry:   r,
		options:    o,
		log:        cmp.Or(o.Logger, slog.Default()),
		routes:     map[string]map[string]*route{},
		limiter:    newLimiter(cmp.Or(o.CheckRate, DefaultCheckRate), cmp.Or(o.CheckBurst, DefaultCheckBurst)),
		epoch:      time.Now(),
		proxyHint:  rate.Sometimes{First: 1},
		failureLog: rate.NewLimiter(1, 20),
	}
	for _, rt := range h.endpoints() {
		rt.latency = o.Collector.latency.WithLabelValues(rt.method, rt.path)
		path := rt.path[1:]
		if h.routes[path] == nil {
			h.routes[path] = map[string]*route{}
		}
		h.routes[path][rt.method] = rt
		if rt.method == http.MethodGet {
			h.routes[path][http.MethodHead] = rt
		}
	}
	return h
}

// A call is one request on its way through the handler.
type call struct {
	w     http.ResponseWriter
	r     *http.Request
	ctx   context.Context
	token *token // nil without one
	query query
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if id := requestID(r); id != nil {
		w.Header()[requestIDHeader] = id
	}
	path := h.pathOf(r)
	rt := h.routes[path][r.Method]
	if rt == nil {
		h.unrouted(w, r, path)
		return
	}
	start := time.Since(h.epoch)
	err := h.serve(rt, w, r)
	if err != nil {
		h.fail(w, r, rt.path, err)
	}
	took := time.Since(h.epoch) - start
	rt.latency.Observe(took.Seconds())
	if h.log.Enabled(r.Context(), slog.LevelDebug) {
		h.logRequest(r, rt.path, took, err)
	}
}

// pathOf returns r's path under the handler's prefix.
func (h *handler) pathOf(r *http.Request) string {
	path := strings.TrimPrefix(r.URL.Path, "/")
	if h.routes[path] != nil {
		return path
	}
	_, pattern, _ := strings.Cut(r.Pattern, "/")
	folders, rest := strings.Split(pattern, "/"), path
	for _, want := range folders[:len(folders)-1] {
		folder, after, found := strings.Cut(rest, "/")
		if !found || folder != want && !strings.HasPrefix(want, "{") {
			return path // the prefix has been stripped already
		}
		rest = after
	}
	return rest
}

// serve passes r through the guards of its route.
func (h *handler) serve(rt *route, w http.ResponseWriter, r *http.Request) (err error) {
	// net/http ends the context of a client that has only closed its sending side, and still awaits the reply. The
	// registry bounds its own waits.
	c := call{w: w, r: r, ctx: context.WithoutCancel(r.Context())}
	if rt.right == noRight {
		return rt.handle(c)
	}
	if h.registry == nil {
		return errStarting
	}
	if c.token, err = h.admit(rt, w, r); err != nil {
		return err
	}
	if c.query, err = parseQuery(r.URL.RawQuery, rt.params); err != nil {
		return err
	}

	weight := int64(1)
	if r.Method == http.MethodPost {
		size, err := limitBody(w, r, cmp.Or(rt.maxBody, maxBodyBytes))
		if err != nil {
			return err
		}
		weight += size / loadUnitBytes
	}
	load := h.load.Add(weight)
	defer h.load.Add(-weight)
	if load > maxLoad {
		return wire.ErrOverloaded
	}
	return rt.handle(c)
}

// admit returns the request's token, or nil for a request that needs none.
func (h *handler) admit(rt *route, w http.ResponseWriter, r *http.Request) (*token, error) {
	secret, given := bearerToken(r)
	switch {
	case given:
		t := h.options.Tokens.find(secret)
		if t == nil {
			return nil, wire.ErrUnauthorized.Because("The token is wrong.")
		}
		if rt.allSpaces && t.spaces != nil {
			return nil, wire.ErrForbidden.Because("This covers all spaces, and the token is only for some.")
		}
		return t, t.need(rt.right)
	case rt.guests == anybody:
		h.options.Origins.share(w, r)
		return nil, h.throttle(w, r)
	case rt.guests == demoPage && h.options.Demo && fromOwnPage(r):
		return nil, nil
	}
	return nil, wire.ErrUnauthorized
}

// in returns a scope of a space, if the call's token is for that space.
func (h *handler) in(c *call, p wire.Place) (dibs.Space, error) {
	return h.registry.In(string(p.Space), string(p.Scope)), c.token.needSpace(string(p.Space))
}

// unrouted answers a request that is for no endpoint.
func (h *handler) unrouted(w http.ResponseWriter, r *http.Request, path string) {
	methods, known := h.routes[path]
	switch {
	case path == "v1/check" && r.Method == http.MethodOptions:
		// No header is allowed, so a browser sends neither a token nor JSON from another site.
		h.options.Origins.share(w, r)
		w.Header().Set("Access-Control-Allow-Methods", http.MethodGet)
		w.WriteHeader(http.StatusNoContent)
	case known:
		w.Header().Set("Allow", strings.Join(slices.Sorted(maps.Keys(methods)), ", "))
		h.fail(w, r, path, wire.ErrMethod)
	case h.options.Pages == nil || strings.HasPrefix(path, "v1/") || r.Method != http.MethodGet && r.Method != http.MethodHead:
		h.fail(w, r, "", wire.ErrNoEndpoint)
	default:
		h.options.Pages.ServeHTTP(w, r)
	}
}
