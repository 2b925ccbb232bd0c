package httpapi

import (
	"encoding/json"
	"net/url"
	"strings"
	"testing"
	"unicode/utf8"
)

// Whatever the query and the body, the reply is one that openapi.json describes, and never a failure on our side.
func FuzzRequests(f *testing.F) {
	endpoints := []string{"GET /v1/check", "GET /v1/lookup", "POST /v1/check", "POST /v1/hold", "POST /v1/claim",
		"POST /v1/release", "POST /v1/rename", "POST /v1/forget"}
	for i := range endpoints {
		for _, text := range []string{
			"name=alice&suggest=3&owner=%ff", `{"names":["a","\u0000",null]}`, `{"name":"alice","owner":"1"}`,
			`{"name":"bob","owner":"\ud800","seconds":1e9,"force":true}`, `{"from":"alice","to":"émile","owner":"1"}`, `{"owner":"1"}`,
		} {
			f.Add(uint8(i), text)
		}
	}
	api := newFixtureWithRules(f, Options{}, "unicode")
	f.Fuzz(func(t *testing.T, endpoint uint8, text string) {
		api.t = t
		r := newRequest(endpoints[int(endpoint)%len(endpoints)]+" "+text, withToken)
		r.URL.RawQuery = text
		if a := api.do(r); a.Code >= 500 || a.fields == nil || !utf8.Valid(a.Body.Bytes()) {
			t.Errorf("%s = %d %s", a.to, a.Code, a.Body)
		}
	})
}

// Where the standard library reads an input without loss, the decoders here read the same.
func FuzzDecodersAgreeWithTheLibrary(f *testing.F) {
	for _, seed := range []string{"a+b%2F&x", `a\n\ud83d\ude00`, `\ufffd\\ud800`, `\udc00`, "\xff", "\\t\xff"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, s string) {
		if values, err := url.ParseQuery("name=" + s); err == nil && len(values["name"]) == 1 {
			if q, err := parseQuery("name=" + s); err != nil || q.name != values.Get("name") {
				t.Errorf("parseQuery = %q, %v, want %q", q.name, err, values.Get("name"))
			}
		}

		var want string
		var got text
		quoted := []byte(`"` + s + `"`)
		if json.Unmarshal(quoted, &want) != nil {
			return
		}
		if err := json.Unmarshal(quoted, &got); err != nil || string([]rune(string(got))) != want {
			t.Errorf("text = %q, %v, want %q", got, err, want)
		}
		sentReplacement := strings.Contains(s, "\ufffd") || strings.Contains(strings.ToLower(s), `\ufffd`)
		if !sentReplacement && strings.Contains(string(got), "\ufffd") {
			t.Errorf("text = %q, with a U+FFFD that was not sent", got)
		}
	})
}
