package dibshttp

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http/httptest"
	"net/url"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/dibs/dibs"
	"github.com/dibs/dibs/internal/web"
)

func TestLifeOfAName(t *testing.T) {
	f := newFixture(t, Options{})
	for _, step := range []struct {
		request string
		status  int
		fields  string
	}{
		{`GET /v1/check?name=+Alice`, 200, `{"input":" Alice","name":"alice","available":true}`},
		{`GET /v1/lookup?name=alice`, 404, `{"reason":"not_found"}`},
		{`POST /v1/hold {"name":"Alice","owner":"session","seconds":60}`, 201, `{"name":"alice","state":"held"}`},
		{`POST /v1/hold {"name":"alice","owner":"session"}`, 200, `{"state":"held","changed":false}`},
		{`POST /v1/hold {"name":"alice","owner":"other"}`, 409, `{"reason":"taken"}`},
		{`GET /v1/check?name=a1ice`, 200, `{"available":false,"reason":"taken"}`},
		{`GET /v1/check?name=alice&owner=session`, 200, `{"available":true}`},
		{`GET /v1/lookup?name=alice`, 200, `{"owner":"session","state":"held"}`},
		{`POST /v1/claim {"name":"alice","owner":"7"}`, 409, `{"reason":"taken","status":409}`},
		{`POST /v1/claim {"name":"alice","owner":"7","held_by":"session"}`, 201, `{"owner":"7","state":"claimed"}`},
		{`POST /v1/claim {"name":"alice","owner":"7","held_by":null}`, 200, `{"changed":false}`},
		{`POST /v1/rename {"from":"alice","to":"x","owner":"7"}`, 422, `{"reason":"too_short","rule":"too_short","limit":3}`},
		{`POST /v1/claim {"name":"a b c","owner":"7"}`, 422, `{"rule":"space","allowed":"0-9 a-z - . _"}`},
		{`GET /v1/check?name=_bob&_=1712`, 200, `{"rule":"starts_with_separator","allowed":"- . _"}`},
		{`POST /v1/release {"name":"alice","force":true}`, 409, `{"reason":"not_owner"}`},
		{`POST /v1/release {"name":"alice","owner":"8","force":true}`, 409, `{"reason":"not_owner"}`},
		{`GET /v1/names?owner=8`, 200, `{"names":[]}`},
		{`GET /v1/history?name=nobody9`, 200, `{"events":[]}`},
		{`GET /v1/tickets`, 200, `{"tickets":[]}`},
		{`GET /v1/check?name=alice&space=nope`, 404, `{"reason":"no_space"}`},
		{`POST /v1/rename {"from":"alice","to":"alicia","owner":"8"}`, 409, `{"reason":"not_owner"}`},
		{`POST /v1/rename {"from":"nobody9","to":"alicia","owner":"7"}`, 404, `{"reason":"not_found"}`},
		{`POST /v1/rename {"from":"alice","to":"alicia","owner":"7"}`, 200, `{"name":"alicia","changed":true}`},
		{`POST /v1/rename {"from":"alice","to":"alicia","owner":"7"}`, 200, `{"name":"alicia","changed":false}`},
		{`GET /v1/lookup?name=alice`, 200, `{"owner":"7","state":"cooling"}`},
		{`POST /v1/release {"name":"alicia","owner":"8"}`, 409, `{"reason":"not_owner"}`},
		{`POST /v1/release {"name":"nobody9","owner":"7"}`, 404, `{"reason":"not_found"}`},
		{`POST /v1/release {"name":"alicia","owner":"7"}`, 200, `{"state":"cooling"}`},
		{`POST /v1/release {"name":"alicia","force":true}`, 200, `{"state":"free"}`},
		{`POST /v1/claim {"name":"admin","owner":"7"}`, 422, `{"reason":"reserved"}`},
		{`POST /v1/claim {"name":"admin","owner":"7","force":true}`, 201, `{"name":"admin"}`},
		{`POST /v1/hold {"name":"root","owner":"8","force":true}`, 201, `{"name":"root"}`},
		{`POST /v1/rename {"from":"admin","to":"staff","owner":"7","force":true}`, 200, `{"name":"staff"}`},
		{`POST /v1/forget {"owner":"7"}`, 200, `{"released":1}`},
		{`GET /v1/lookup?name=alice`, 200, `{"owner":"","state":"cooling"}`},
		{`POST /v1/check {"names":[]}`, 200, `{"results":[]}`},
		{`GET /v1/stats`, 200, `{}`},
		{`GET /healthz`, 200, `{"status":"ok"}`},
		{`GET /readyz`, 200, `{"status":"ok"}`},
		{`GET /openapi.json`, 200, `{"openapi":"3.0.3"}`},
		{`GET /v1/nothing`, 404, `{"reason":"no_endpoint"}`},
		{`POST /learn`, 404, `{"reason":"no_endpoint"}`},
		{`GET /v1/claim`, 405, `{"reason":"method_not_allowed"}`},
	} {
		f.call(step.request, withToken).want(step.status, step.fields).wantHeader("Cache-Control", "no-store")
	}
	f.call("PUT /v1/check").wantHeader("Allow", "GET, HEAD, POST")
}

func TestDeadlines(t *testing.T) {
	f := newFixture(t, Options{})
	wantIn := func(a answer, field string, period time.Duration) {
		t.Helper()
		at, err := time.Parse(time.RFC3339, fmt.Sprint(a.fields[field]))
		if err != nil || (time.Until(at)-period).Abs() > time.Minute {
			t.Errorf("%s: %s = %v, want %v from now", a.to, field, a.fields[field], period)
		}
	}
	wantIn(f.call(`POST /v1/hold {"name":"alice","owner":"1"}`, withToken), "until", 15*time.Minute)
	wantIn(f.call(`POST /v1/hold {"name":"alice","owner":"1","seconds":7200}`, withToken), "until", 2*time.Hour)
	f.call(`POST /v1/claim {"name":"alice","owner":"1"}`, withToken)
	wantIn(f.call(`POST /v1/release {"name":"alice","owner":"1"}`, withToken), "free_at", 30*24*time.Hour)

	f = newFixtureWithRules(t, Options{}, "gmail")
	f.call(`POST /v1/claim {"name":"alice.b","owner":"1"}`, withToken)
	f.call(`POST /v1/release {"name":"aliceb","owner":"1"}`, withToken).want(200, `{"free_at":null}`)
	f.call(`GET /v1/lookup?name=aliceb`, withToken).want(200, `{"free_at":null}`)
}

func TestSuggestionsAndBatches(t *testing.T) {
	f := newFixture(t, Options{})
	f.call(`POST /v1/claim {"name":"alice","owner":"1"}`, withToken)
	if got, _ := f.call("GET /v1/check?name=alice&suggest=10").fields["suggestions"].([]any); len(got) != 10 {
		t.Errorf("suggestions = %v, want 10", got)
	}

	batch := func(n int) string {
		return `POST /v1/check {"names":["alice","x"` + strings.Repeat(`,"bob"`, n-2) + `]}`
	}
	var got struct{ Results []dibs.Result }
	err := json.Unmarshal(f.call(batch(1000), withToken).Body.Bytes(), &got)
	if r := got.Results; err != nil || len(r) != 1000 || r[0].Reason != "taken" || r[1].Reason != "too_short" || !r[999].Available {
		t.Errorf("batch = %.200v, %v", fmt.Sprint(r), err)
	}
	f.call(batch(1001), withToken).want(413, `{"reason":"too_large","limit":1000}`)
}

func TestAnyNameGetsAReasonAndItsClaimTheSame(t *testing.T) {
	f := newFixture(t, Options{})
	for name, inJSON := range map[string]string{
		"":                        "",
		"ab\x00c":                 `ab\u0000c`,
		"ab\xffc":                 "ab\xffc",
		"ab\xed\xa0\x80":          `ab\ud800`,
		"<script>":                "<script>",
		strings.Repeat("a", 3000): strings.Repeat("a", 3000),
		strings.Repeat("😀", 3000): strings.Repeat(`\ud83d\ude00`, 3000),
	} {
		check := f.call("GET /v1/check?name="+url.QueryEscape(name)).want(200, `{"available":false,"source":"rules"}`)
		f.call(`POST /v1/claim {"owner":"1","name":"`+inJSON+`"}`, withToken).want(422, fmt.Sprintf(`{"reason":%q}`, check.fields["reason"]))
	}
	f.call("GET /v1/check?name=100%").want(200, `{"input":"100%","reason":"bad_character"}`)
	f.call("GET /v1/check?name=ab;cd").want(200, `{"input":"ab;cd","reason":"bad_character"}`)
}

func TestInvalidRequestsNameTheCause(t *testing.T) {
	f := newFixture(t, Options{})
	for request, cause := range map[string]string{
		`GET /v1/check`:                                                             "“name” is missing",
		`GET /v1/lookup?username=alice`:                                             "no parameter “username”",
		`GET /v1/check?name=alice&scop=1`:                                           "no parameter “scop”",
		`GET /v1/check?name=alice&scope=1`:                                          "scope",
		`GET /v1/check?name=alice&space=a&space=b`:                                  "twice",
		`GET /v1/history?name=alice&limit=1001`:                                     "0 to 1000",
		`GET /v1/names`:                                                             "owner",
		`POST /v1/claim?scope=1 {"name":"alice","owner":"1"}`:                       "no parameter “scope”",
		`POST /v1/claim {"name":"alice","owner":"1","scope":7}`:                     "a string in “scope”",
		`POST /v1/hold {"name":"alice","owner":"1","ticket":"t"}`:                   `unknown field "ticket"`,
		`POST /v1/claim {"name":"alice","owner":"1","actor":"boss"}`:                `unknown field "actor"`,
		`POST /v1/erase {}`:                                                         "scope",
		`POST /v1/spaces/drop {}`:                                                   "“space” is missing",
		`POST /v1/spaces/set {"space":"default"}`:                                   "“public” is missing",
		`POST /v1/spaces/add {"space":"a","rules":"openapi.json"}`:                  "a preset's name",
		`POST /v1/spaces/add {"space":"a","rules":"deny_files = ['openapi.json']"}`: "deny_files",
		`POST /v1/tickets/decide {"ticket":"t"}`:                                    "“commit” is missing",
		`GET /v1/check?name=a&name=b`:                                               "twice",
		`GET /v1/check?name=alice&suggest=many`:                                     "0 to 10",
		`GET /v1/check?name=alice&suggest=11`:                                       "10",
		`GET /v1/check?name=alice&suggest=-1`:                                       "10",
		`POST /v1/check {}`:                                                         "“names” is missing",
		`POST /v1/check {"names":"alice"}`:                                          "an array of strings in “names”",
		`POST /v1/check {"names":[1]}`:                                              "a string in “names”",
		`POST /v1/claim`:                                                            "empty",
		`POST /v1/claim name=alice`:                                                 "not valid JSON",
		`POST /v1/claim {"name":"alice"`:                                            "ends too soon",
		`POST /v1/claim []`:                                                         "JSON object",
		`POST /v1/claim {"name":"alice","owner":"1"}{}`:                             "more than one",
		`POST /v1/claim {"name":"alice","owner":"1"}x`:                              "not valid JSON",
		`POST /v1/claim {"owner":"1"}`:                                              "“name” is missing",
		`POST /v1/claim {"name":"alice","owner":""}`:                                "owner",
		`POST /v1/claim {"name":"alice","owner":7}`:                                 "a string in “owner”",
		`POST /v1/claim {"name":"alice","owner":"1","heldBy":"2"}`:                  `unknown field "heldBy"`,
		`POST /v1/hold {"name":"alice","owner":"1","seconds":0}`:                    "1 to 604800",
		`POST /v1/hold {"name":"alice","owner":"1","seconds":1.5}`:                  "a whole number in “seconds”",
		`POST /v1/hold {"name":"bob","owner":"1","seconds":18446744134}`:            "1 to 604800",
		`POST /v1/release {"name":"alice"}`:                                         "owner",
		`POST /v1/rename {"to":"alice","owner":"1"}`:                                "“from” is missing",
		`POST /v1/rename {"from":"alice","owner":"1"}`:                              "“to” is missing",
		`POST /v1/forget {}`:                                                        "owner",
		`POST /v1/hold {"name":"bob","owner":"` + strings.Repeat("x", 257) + `"}`:   "256",
	} {
		a := f.call(request, withToken).want(400, `{"reason":"invalid_request"}`).wantHeader("Content-Type", "application/problem+json")
		if detail := fmt.Sprint(a.fields["detail"]); !strings.Contains(detail, cause) {
			t.Errorf("%s: detail = %q, want %q in it", request, detail, cause)
		}
	}
	f.call("GET /v1/check?name=alice").want(200, `{"available":true}`)
}

func TestMalformedOwnersAreNotMerged(t *testing.T) {
	f := newFixture(t, Options{})
	claim := func(owner string) answer {
		return f.call(`POST /v1/claim {"name":"alice","owner":"`+owner+`"}`, withToken)
	}
	claim(`a\ufffd`).want(201, `{}`)
	claim("a\ufffd").want(200, `{}`)
	for _, owner := range []string{"a\xff", "\\u0061\xfe", `a\ud800`, `a\uDC00`, `\ud800\ud800\udc00`, `\\\ud800`} {
		claim(owner).want(400, `{"reason":"invalid_request"}`)
	}
	for _, owner := range []string{`\ufffd\ud83d\ude00`, `\ufffd\\ud800`} {
		claim(owner).want(409, `{"reason":"taken"}`)
	}
}

func TestWithoutTheDatabase(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows does not let an open file be replaced")
	}
	f := newFixture(t, Options{Origins: must(ParseOrigins([]string{"*"}))})
	if err := errors.Join(os.WriteFile(f.db+".new", nil, 0o600), os.Rename(f.db+".new", f.db)); err != nil {
		t.Fatal(err)
	}
	f.call(`POST /v1/claim {"name":"secretname","owner":"1"}`, withToken).want(503, `{"reason":"unavailable"}`)
	eventually(t, func() bool { return f.call("GET /readyz").Code == 503 })
	eventually(t, func() bool { return f.call("GET /v1/check?name=secretname").Code == 503 })
	f.call("GET /v1/check?name=secretname").wantHeader("Access-Control-Allow-Origin", "*").wantHeader("Retry-After", "1")
	f.call("GET /healthz").want(200, `{}`)
	if metrics := f.call("GET /metrics", withToken).Body.String(); !strings.Contains(metrics, "dibs_database_up 0") {
		t.Errorf("the metrics do not show the outage:\n%s", metrics)
	}
	if log := f.log.String(); strings.Count(log, "requests are failing") == 0 || strings.Contains(log, "secretname") {
		t.Errorf("log = %s, want the failure without the name", log)
	}
}

func TestMetrics(t *testing.T) {
	f := newFixture(t, Options{})
	f.call("GET /v1/check?name=secret!name")
	f.call("GET /v1/secretpath")
	f.call(`POST /v1/spaces/add {"space":"teams","scoped":true}`, withToken)
	f.call(`POST /v1/claim {"space":"teams","scope":"secretscope","name":"secretname","owner":"secretowner"}`, withToken)
	program, embedded := prometheus.NewPedanticRegistry(), httptest.NewRecorder()
	program.MustRegister(f.options.Collector)
	promhttp.HandlerFor(program, promhttp.HandlerOpts{}).ServeHTTP(embedded, newRequest("GET /metrics"))
	own := httptest.NewRecorder()
	f.options.Collector.Handler().ServeHTTP(own, newRequest("GET /metrics"))
	for _, text := range []string{own.Body.String(), embedded.Body.String(), f.call("GET /metrics", withToken).Body.String()} {
		for _, want := range []string{
			`dibs_checks_total{source="rules"} 1`, `dibs_http_problems_total{reason="no_endpoint"} 1`,
			`dibs_http_request_duration_seconds_count{method="GET",path="/v1/check"} 1`, "dibs_database_up 1",
			"dibs_filter_predicted_false_positive_rate ", "dibs_filter_measured_false_positive_rate ", "dibs_filter_fill_ratio ",
			"dibs_log_lag_seconds ", "dibs_lease_lapses_total ", "dibs_filter_rebuilds_total ", "dibs_filter_loads_total ",
			"dibs_tickets_pending 0", "dibs_tickets_oldest_seconds 0", "dibs_readers ", "dibs_names 1", `dibs_space_names{space="teams"} 1`,
			`dibs_space_checks_total{source="rules",space="default"} 1`, `dibs_space_writes_total{space="teams"} 1`,
		} {
			if !strings.Contains(text, "\n"+want) {
				t.Errorf("the metrics lack %s", want)
			}
		}
		if strings.Contains(text, "secret") || strings.Contains(text, testToken) {
			t.Error("the metrics hold text from a request")
		}
	}
}

func TestOpenAPIDescribesEveryEndpointAndNoOther(t *testing.T) {
	if err := spec().Validate(t.Context()); err != nil {
		t.Fatal(err)
	}
	f := newFixture(t, Options{Pages: web.Handler(web.Options{})})
	for _, rt := range f.endpoints() {
		item := spec().Paths.Value(rt.path)
		if item == nil || item.GetOperation(rt.method) == nil {
			t.Fatalf("openapi.json lacks %s %s", rt.method, rt.path)
		}
		var described params
		for _, p := range item.GetOperation(rt.method).Parameters {
			described |= 1 << slices.Index(paramNames[:], p.Value.Name)
		}
		if described != rt.params {
			t.Errorf("openapi.json gives %s the parameters %07b, want %07b", rt.path, described, rt.params)
		}
	}
	for path, item := range spec().Paths.Map() {
		for method, operation := range item.Operations() {
			a := f.call(method + " " + path + "?name=alice")
			if open := operation.Security != nil; open && a.Code != 200 || !open && a.Code != 401 {
				t.Errorf("%s %s without the token = %d", method, path, a.Code)
			}
		}
	}
}
