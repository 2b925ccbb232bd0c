package dibshttp

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"log/slog"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"

	"github.com/dibs/dibs"
)

const (
	testToken = "test-token"
	withToken = "Authorization: Bearer " + testToken
)

// A fixture is a handler over a new SQLite database. Every reply that it gives is checked against openapi.json.
type fixture struct {
	*handler
	t         testing.TB
	db, appDB string
	log       *bytes.Buffer // of the handler alone, which logs only while it answers
}

func newFixture(t testing.TB, o Options) *fixture { return newFixtureWithRules(t, o, "") }

func newFixtureWithRules(t testing.TB, o Options, rules string) *fixture {
	t.Helper()
	f := &fixture{t: t, db: filepath.Join(t.TempDir(), "test.db"), log: new(bytes.Buffer)}
	f.appDB = filepath.Join(filepath.Dir(f.db), "app.db")
	if err := os.WriteFile(f.appDB, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	registry, err := dibs.Open(t.Context(), dibs.Config{DB: f.db, AppDB: f.appDB, Rules: rules, Create: true, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { registry.Close() })
	o.Tokens, o.Logger = new(Tokens), slog.New(slog.NewTextHandler(f.log, nil))
	if _, err := o.Tokens.Set(testToken + " name=tester"); err != nil {
		t.Fatal(err)
	}
	o.CheckRate = cmp.Or(o.CheckRate, math.Inf(1))
	f.handler = New(registry, o).(*handler)
	return f
}

// newRequest makes a request from a line like "POST /v1/claim {...}". The headers Host and Peer set those fields.
func newRequest(line string, headers ...string) *http.Request {
	method, rest, _ := strings.Cut(line, " ")
	target, body, _ := strings.Cut(rest, " ")
	r := httptest.NewRequest(method, target, strings.NewReader(body))
	for _, header := range headers {
		switch key, value, _ := strings.Cut(header, ": "); key {
		case "Host":
			r.Host = value
		case "Peer":
			r.RemoteAddr = value
		default:
			r.Header.Add(key, value)
		}
	}
	return r
}

type answer struct {
	*httptest.ResponseRecorder
	t      testing.TB
	to     string
	fields map[string]any
}

func (f *fixture) call(line string, headers ...string) answer {
	f.t.Helper()
	return f.do(newRequest(line, headers...))
}

func (f *fixture) do(r *http.Request) answer {
	f.t.Helper()
	a := answer{ResponseRecorder: httptest.NewRecorder(), t: f.t, to: r.Method + " " + r.URL.Path}
	f.ServeHTTP(a.ResponseRecorder, r)
	_ = json.Unmarshal(a.Body.Bytes(), &a.fields) // not every reply is JSON
	if err := conforms(r, a.ResponseRecorder); err != nil {
		f.t.Errorf("%s: the reply is not as openapi.json says: %v", a.to, err)
	}
	return a
}

// want checks the status, and the fields of the JSON object given.
func (a answer) want(status int, object string) answer {
	a.t.Helper()
	var fields map[string]json.RawMessage
	if err := json.Unmarshal([]byte(object), &fields); err != nil {
		a.t.Fatal(err)
	}
	ok := a.Code == status
	for key, want := range fields {
		value, present := a.fields[key]
		got, _ := json.Marshal(value)
		ok = ok && present && bytes.Equal(got, want)
	}
	if !ok {
		a.t.Errorf("%s = %d %.300s, want %d %s", a.to, a.Code, a.Body, status, object)
	}
	return a
}

func (a answer) wantHeader(key, value string) answer {
	a.t.Helper()
	if got := a.Header().Get(key); got != value {
		a.t.Errorf("%s: %s = %q, want %q", a.to, key, got, value)
	}
	return a
}

var spec = sync.OnceValue(func() *openapi3.T {
	doc, err := openapi3.NewLoader().LoadFromData(openAPI)
	if err != nil {
		panic(err)
	}
	return doc
})

func conforms(r *http.Request, w *httptest.ResponseRecorder) error {
	item := spec().Paths.Value(r.URL.Path)
	if item == nil || item.Operations()[r.Method] == nil {
		return nil
	}
	route := &routers.Route{Spec: spec(), Path: r.URL.Path, PathItem: item, Method: r.Method, Operation: item.Operations()[r.Method]}
	return openapi3filter.ValidateResponse(r.Context(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: &openapi3filter.RequestValidationInput{Request: r, Route: route},
		Status:                 w.Code,
		Header:                 w.Header(),
		Body:                   io.NopCloser(bytes.NewReader(w.Body.Bytes())),
		Options:                &openapi3filter.Options{IncludeResponseStatus: true},
	})
}

func eventually(t *testing.T, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the condition never held")
		}
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
