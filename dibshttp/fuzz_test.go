package dibshttp

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
	"unicode/utf8"
)

// Whatever the query and the body, the reply is one that openapi.json describes, and never a failure on our side.
func FuzzRequests(f *testing.F) {
	api := newFixtureWithRules(f, Options{}, "unicode")
	api.call(`POST /v1/spaces/add {"space":"t","scoped":true}`, withToken)
	var endpoints []string
	for _, rt := range api.endpoints() {
		if strings.HasPrefix(rt.path, "/v1/") {
			endpoints = append(endpoints, rt.method+" "+rt.path)
		}
	}
	for i := range endpoints {
		for _, text := range []string{
			"name=alice&suggest=3&owner=%ff", `{"names":["a","\u0000",null]}`, `{"name":"alice","owner":"1"}`,
			`{"name":"bob","owner":"\ud800","seconds":1e9,"force":true}`, `{"from":"alice","to":"émile","owner":"1"}`, `{"owner":"1"}`,
			"name=alice&space=t&scope=%00&after=1&limit=1", "owner=1&space=t&after=AA", `{"space":"t","scope":"x"}`,
			`{"name":"alice","owner":"1","space":"t","scope":"x","note":"n","ticket":"k"}`, `{"name":"alice","owner":"1","to_owner":"2"}`,
			`{"space":"u","rules":"min_length = 2"}`, `{"name":"carol"}`, `{"ticket":"k","commit":true}`,
		} {
			f.Add(uint8(i), text)
		}
	}
	f.Fuzz(func(t *testing.T, endpoint uint8, text string) {
		api.t = t
		r := newRequest(endpoints[int(endpoint)%len(endpoints)]+" "+text, withToken)
		if r.Method == http.MethodGet {
			r.URL.RawQuery = text
		}
		if a := api.do(r); a.Code >= 500 || a.fields == nil || !utf8.Valid(a.Body.Bytes()) {
			t.Errorf("%s = %d %s", a.to, a.Code, a.Body)
		}
	})
}

// Where the standard library reads a query without loss, parseQuery reads the same.
func FuzzQuery(f *testing.F) {
	f.Add("a+b%2F&scope=%ff")
	f.Fuzz(func(t *testing.T, s string) {
		values, err := url.ParseQuery("name=" + s)
		q, refused := parseQuery("name="+s, ^params(0))
		if err != nil || refused != nil {
			return
		}
		for i, key := range paramNames {
			if q[i] != values.Get(key) {
				t.Errorf("%s = %q, want %q", key, q[i], values.Get(key))
			}
		}
	})
}
