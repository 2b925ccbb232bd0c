package dibshttp

import (
	_ "embed" // for openapi.json
	"net/http"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/dibs/dibs/internal/field"
	"github.com/dibs/dibs/internal/wire"
)

// guests says who may call an endpoint without a token.
type guests uint8

const (
	nobody   guests = iota
	anybody         // at a limited rate
	demoPage        // the demo's own page
)

// A route is an endpoint, with what guards it.
type route struct {
	method, path string
	right        right // any of these; with noRight it has no guard at all, and answers even under overload
	guests       guests
	allSpaces    bool   // it is closed to a token for some spaces
	params       params // that its query may have
	maxBody      int64  // zero is maxBodyBytes
	// handle writes a successful reply, or writes nothing and returns the error.
	handle  func(call) error
	latency prometheus.Observer
}

func (h *handler) endpoints() []*route {
	const get, post = http.MethodGet, http.MethodPost
	const place, page = 1<<pSpace | 1<<pScope, 1<<pAfter | 1<<pLimit
	const name = place | 1<<pName
	anonymous := []*route{
		{method: get, path: "/v1/check", right: canCheck, guests: anybody, params: name | 1<<pOwner | 1<<pSuggest, handle: h.check},
		{method: get, path: "/dibs-field.js", handle: serveWith(field.Handler())},
	}
	if h.options.Tokens == nil {
		return anonymous
	}
	return append(anonymous, []*route{
		{method: post, path: "/v1/check", right: canCheck, maxBody: maxBatchBytes, handle: h.checkBatch},
		{method: get, path: "/v1/suggest", right: canCheck, params: name | 1<<pSuggest, handle: h.suggest},

		{method: get, path: "/v1/lookup", right: canRead, params: name, handle: h.lookup},
		{method: get, path: "/v1/resolve", right: canRead, params: name, handle: h.resolve},
		{method: get, path: "/v1/history", right: canRead, params: name | page, handle: h.history},
		{method: get, path: "/v1/names", right: canRead, params: place | 1<<pOwner | page, handle: h.names},
		{method: get, path: "/v1/rules", right: canRead, params: 1 << pSpace, handle: h.rules},
		{method: get, path: "/v1/space", right: canRead, params: 1 << pSpace, handle: h.spaceInfo},
		{method: get, path: "/v1/stats", right: canRead, allSpaces: true, handle: h.stats},
		{method: get, path: "/metrics", right: canRead, allSpaces: true, handle: serveWith(h.options.Collector.Handler())},

		{method: post, path: "/v1/hold", right: canWrite | canAdmin, handle: h.hold},
		{method: post, path: "/v1/claim", right: canWrite | canAdmin, guests: demoPage, handle: h.claim},
		{method: post, path: "/v1/release", right: canWrite | canAdmin, handle: h.release},
		{method: post, path: "/v1/rename", right: canWrite | canAdmin, handle: h.rename},
		{method: post, path: "/v1/forget", right: canWrite, handle: h.forget},

		{method: post, path: "/v1/transfer", right: canAdmin, handle: h.transfer},
		{method: post, path: "/v1/reserve", right: canAdmin, handle: h.reserve},
		{method: post, path: "/v1/unreserve", right: canAdmin, handle: h.unreserve},
		{method: post, path: "/v1/erase", right: canAdmin, handle: h.erase},
		{method: get, path: "/v1/spaces", right: canAdmin, handle: h.spaces},
		{method: post, path: "/v1/spaces/add", right: canAdmin, maxBody: maxRulesBytes, handle: h.addSpace},
		{method: post, path: "/v1/spaces/set", right: canAdmin, handle: h.setSpace},
		{method: post, path: "/v1/spaces/drop", right: canAdmin, handle: h.dropSpace},
		{method: get, path: "/v1/tickets", right: canAdmin, allSpaces: true, handle: h.tickets},
		{method: post, path: "/v1/tickets/decide", right: canAdmin, allSpaces: true, handle: h.decideTicket},

		{method: get, path: "/healthz", handle: alive},
		{method: get, path: "/readyz", handle: h.ready},
		{method: get, path: "/openapi.json", handle: describe},
	}...)
}

func serveWith(next http.Handler) func(call) error {
	return func(c call) error {
		next.ServeHTTP(c.w, c.r)
		return nil
	}
}

//go:embed openapi.json
var openAPI []byte

func describe(c call) error {
	send(c.w, http.StatusOK, jsonType, openAPI)
	return nil
}

func alive(c call) error { return c.answer(wire.OK, nil) }
