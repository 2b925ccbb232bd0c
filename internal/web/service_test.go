package web_test

import (
	"log/slog"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/dibs/dibs"
	"github.com/dibs/dibs/internal/browsertest"
	"github.com/dibs/dibs/internal/httpapi"
)

// startService runs the real API, under a path prefix, over a new database in
// which alice is taken. It returns the base URL.
func startService(t *testing.T, o httpapi.Options) (string, *dibs.Registry) {
	t.Helper()
	o.Logger, o.Tokens = slog.New(slog.DiscardHandler), new(httpapi.Tokens)
	registry, err := dibs.Open(t.Context(), dibs.Config{DB: filepath.Join(t.TempDir(), "dibs.db"), Logger: o.Logger})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { registry.Close() })
	if _, err := registry.Claim(t.Context(), dibs.ClaimRequest{Name: "alice", Owner: "1"}); err != nil {
		t.Fatal(err)
	}
	return serve(t, http.StripPrefix(prefix, httpapi.New(registry, o))) + prefix, registry
}

func TestOnlyAllowedOriginsCanCheck(t *testing.T) {
	page := &site{lang: "en", script: `type="module"`, input: `value="Alice"`}
	allowed, other := serve(t, page), serve(t, page)
	origins, err := httpapi.ParseOrigins([]string{allowed})
	if err != nil {
		t.Fatal(err)
	}
	page.service, _ = startService(t, httpapi.Options{Origins: origins})

	tab := browsertest.Open(t, allowed)
	tab.Expect(state, "taken")
	tab.Click(".dibs-suggestion")
	tab.Expect(state, "available")
	for name, want := range map[string]string{"al": "at least 3 characters", "a\u200bbc": "U+200B", "r00t": "reserved"} {
		tab.Eval(`$("#name").value = "` + name + `"; $("dibs-field").check()`)
		tab.ExpectText("dibs-field", want)
	}

	tab.Go(other)
	tab.Expect(`[`+state+`, $("form").checkValidity()]`, "unknown,true")
}

func TestRateLimitLetsTheFormThrough(t *testing.T) {
	page := &site{lang: "en", input: `value="alice"`}
	origin := serve(t, page)
	origins, err := httpapi.ParseOrigins([]string{origin})
	if err != nil {
		t.Fatal(err)
	}
	page.service, _ = startService(t, httpapi.Options{Origins: origins, CheckRate: 0.001, CheckBurst: 5})

	tab := browsertest.Open(t, origin)
	tab.Expect(state, "taken")
	tab.Eval(`{
		addEventListener("dibs-error", (event) => window.failure = event.detail.status);
		addEventListener("dibs-check", (event) => event.target.check());
		$("dibs-field").check();
	}`)
	tab.Expect(`[window.failure, $("form").checkValidity()]`, "429,true")
}

func TestDemoClaimsAndRacesByKeyboard(t *testing.T) {
	base, registry := startService(t, httpapi.Options{Demo: true})
	tab := browsertest.Open(t, base+"/")
	tab.Type("#name", "robin")
	tab.Expect(message, "robin is available.")
	tab.Keys("\r")
	tab.ExpectText("#claimed", "robin is yours")
	tab.Expect(state, "idle")
	tab.Screenshot("home-claimed", "body")
	tab.Keys("robin")
	tab.Expect(state, "taken")

	// Past the button, the suggestions and the examples.
	stops, _ := strconv.Atoi(tab.Eval(`$$("#signup button").length`))
	tab.Keys(strings.Repeat("\t", stops+1) + " ")
	tab.Expect(`$$(".racer .badge").map((badge) => badge.textContent).sort()`, "201 Got it,409 Taken")
	tab.ExpectText("#race-result", tab.Eval(`$(".racer:has([data-tone=good]) b").textContent`))
	name := tab.Eval(`$("#race-result code").textContent`)
	if record, err := registry.Lookup(t.Context(), name); err != nil || !strings.HasPrefix(record.Owner, "visitor-") {
		t.Errorf("after the race, %s is %+v, %v", name, record, err)
	}
	tab.Screenshot("home-raced", "body")
	tab.Audit("html")
}
