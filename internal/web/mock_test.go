package web_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/dibs/dibs/internal/browsertest"
	"github.com/dibs/dibs/internal/web"
)

func TestMain(m *testing.M) { browsertest.Main(m) }

// prefix is where the tests mount the pages: any absolute URL in them misses it.
const prefix = "/behind/a/proxy"

// markup would run, and set window.hacked, if a page took it for HTML.
const markup = `<img src=x onerror="hacked=1">`

// replies are the mock's check objects. Any other name is available, and so is every name in the scope "empty".
var replies = map[string]map[string]any{
	"alice":  {"reason": "taken", "source": "database", "suggestions": []string{"alice7", "alice.b", "the.alice"}},
	"maria":  {"reason": "taken", "source": "cache"},
	"slow":   {"reason": "taken", "source": "database"},
	"admin":  {"reason": "reserved"},
	"al":     {"reason": "too_short", "limit": 3},
	"long":   {"reason": "too_long", "limit": 30},
	"a@b":    {"reason": "bad_character", "character": "U+0040"},
	"a b":    {"reason": "bad_character", "character": "U+0020"},
	"hidden": {"reason": "bad_character", "character": "U+200B"},
	"twin":   {"reason": "bad_character", "character": "U+0430"},
	"a..b":   {"reason": "bad_shape", "message": "Separators cannot stand together."},
	"mixed":  {"reason": "mixed_scripts"},
	"future": {"reason": "not_yet_invented", "message": markup},
	"markup": {"reason": "taken", "suggestions": []string{markup}},
}

// outages breaks chosen paths of a handler.
type outages struct {
	next   http.Handler
	broken sync.Map // from a path to a status, or to hang
}

// hang is the outage in which a request is carried out, and its reply never comes.
const hang = 0

func (o *outages) set(path string, status int) { o.broken.Store(path, status) }
func (o *outages) end()                        { o.broken.Clear() }

func (o *outages) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch status, found := o.broken.Load(r.URL.Path); {
	case !found:
		o.next.ServeHTTP(w, r)
	case status == hang:
		o.next.ServeHTTP(httptest.NewRecorder(), r)
		<-r.Context().Done()
	default:
		w.WriteHeader(status.(int))
	}
}

// mock serves the real pages over an API whose replies a test controls.
type mock struct {
	*httptest.Server
	*outages
	base    string
	release chan struct{} // the reply for "slow" waits until this is closed
}

func newMock(t *testing.T, o web.Options) *mock {
	m := &mock{release: make(chan struct{})}
	mux := http.NewServeMux()
	mux.Handle("/", web.Handler(o))
	mux.HandleFunc("GET /v1/check", m.check)
	m.outages = &outages{next: mux}
	m.Server = httptest.NewServer(http.StripPrefix(prefix, m.outages))
	m.base = m.URL + prefix
	t.Cleanup(m.Close)
	return m
}

func (m *mock) check(w http.ResponseWriter, r *http.Request) {
	name := r.FormValue("name")
	w.Header().Set("Access-Control-Allow-Origin", "*")
	switch name {
	case "429":
		w.WriteHeader(http.StatusTooManyRequests)
		return
	case "503":
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	case "portal":
		fmt.Fprint(w, `{"hello":"not a check"}`)
		return
	case "slow":
		select {
		case <-m.release:
		case <-r.Context().Done():
			return
		}
	}
	check := map[string]any{"input": name, "name": strings.ToLower(name), "available": true, "source": "filter"}
	reply := replies[strings.ToLower(name)]
	if r.FormValue("scope") == "empty" {
		reply = nil
	}
	for key, value := range reply {
		check["available"] = false
		check[key] = value
	}
	if check["available"] == false && check["source"] == "filter" {
		check["source"] = "rules"
	}
	_ = json.NewEncoder(w).Encode(check)
}

// site is somebody's sign-up page, on an origin of its own and under a strict policy.
type site struct {
	service    string // the base URL of dibs
	lang       string
	script     string // attributes of <script>
	field      string // attributes of <dibs-field>
	input      string // attributes of <input>
	stylesheet string
}

func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/site.css" {
		w.Header().Set("Content-Type", "text/css")
		fmt.Fprint(w, s.stylesheet)
		return
	}
	w.Header().Set("Content-Security-Policy", fmt.Sprintf(
		"default-src 'self'; script-src %s/; connect-src %[1]s/; require-trusted-types-for 'script'", s.service))
	fmt.Fprintf(w, `<!doctype html><html lang=%q><meta charset="utf-8"><title>Sign up</title>
		<link rel="stylesheet" href="site.css"><script src="%s/dibs-field.js" %s></script>
		<main><h1>Sign up</h1><form action="sent"><label for="name">Name</label>
		<dibs-field endpoint="%[2]s" %[4]s><input id="name" name="name" %s></dibs-field>
		<button id="send">Send</button></form></main>`, s.lang, s.service, s.script, s.field, s.input)
}

func serve(t *testing.T, h http.Handler) string {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return server.URL
}
