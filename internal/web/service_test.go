package web_test

import (
	"cmp"
	"fmt"
	"log/slog"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/dibs/dibs"
	"github.com/dibs/dibs/dibshttp"
	"github.com/dibs/dibs/internal/browsertest"
	"github.com/dibs/dibs/internal/web"
)

// service is the real API, under a path prefix, over a new database in which alice is taken.
type service struct {
	*outages
	base     string
	registry *dibs.Registry
}

func startService(t *testing.T, rules string, o dibshttp.Options) service {
	t.Helper()
	o.Logger, o.Tokens = slog.New(slog.DiscardHandler), new(dibshttp.Tokens)
	o.Pages, o.CheckRate = web.Handler(web.Options{Demo: o.Demo}), cmp.Or(o.CheckRate, math.Inf(1))
	registry, err := dibs.Open(t.Context(), dibs.Config{DB: filepath.Join(t.TempDir(), "dibs.db"), Rules: rules, Logger: o.Logger})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { registry.Close() })
	if _, err := registry.Claim(t.Context(), dibs.ClaimRequest{Name: "alice", Owner: "1"}); err != nil {
		t.Fatal(err)
	}
	api := &outages{next: dibshttp.New(registry, o)}
	return service{api, serve(t, http.StripPrefix(prefix, api)) + prefix, registry}
}

func TestOnlyAllowedOriginsCanCheck(t *testing.T) {
	page := &site{lang: "en", script: `type="module"`, input: `value="Alice"`}
	allowed, other := serve(t, page), serve(t, page)
	origins, err := dibshttp.ParseOrigins([]string{allowed})
	if err != nil {
		t.Fatal(err)
	}
	page.service = startService(t, "default", dibshttp.Options{Origins: origins}).base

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
	origins, err := dibshttp.ParseOrigins([]string{origin})
	if err != nil {
		t.Fatal(err)
	}
	page.service = startService(t, "default", dibshttp.Options{Origins: origins, CheckRate: 0.001, CheckBurst: 5}).base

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
	s := startService(t, "default", dibshttp.Options{Demo: true})
	tab := browsertest.Open(t, s.base+"/")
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
	if record, err := s.registry.Lookup(t.Context(), name); err != nil || !strings.HasPrefix(record.Owner, "visitor-") {
		t.Errorf("after the race, %s is %+v, %v", name, record, err)
	}
	tab.Screenshot("home-raced", "body")
	tab.Audit("html")
}

func TestFieldIsAsExactAsTheService(t *testing.T) {
	scripts := filepath.Join(t.TempDir(), "scripts.toml")
	if err := os.WriteFile(scripts, []byte(`preset = "default"`+"\n"+`scripts = ["Hangul", "Thai"]`), 0o600); err != nil {
		t.Fatal(err)
	}
	const ascii = "0–9, a–z, “-”, “.”, “_”"
	for rules, cases := range map[string][]struct{ name, en, ko string }{
		"default": {
			{"_maria", "A name cannot start with “_”.", "첫 글자로 쓸 수 없는 문자입니다: “_”"},
			{"maria.", "A name cannot end with “.”.", "마지막 글자로 쓸 수 없는 문자입니다: “.”"},
			{"ma._ria", "A name cannot contain “._”.", "다음 기호는 연달아 쓸 수 없습니다: “-”, “.”, “_”"},
			{"ma\u200bria", "A name cannot contain the invisible character U+200B. Allowed: " + ascii, "보이지 않는 문자가 들어 있습니다: U+200B (쓸 수 있는 문자: " + ascii + ")"},
			{"ma ria", "A name cannot contain spaces. Allowed: " + ascii, "사용할 수 없는 문자가 있습니다: 공백 (쓸 수 있는 문자: " + ascii + ")"},
			{"maría", "A name cannot contain “í” (U+00ED). Allowed: " + ascii, "사용할 수 없는 문자가 있습니다: “í” (U+00ED) (쓸 수 있는 문자: " + ascii + ")"},
		},
		"unicode": {
			{"राम१2", "A name cannot mix two kinds of digits.", "서로 다른 종류의 숫자를 섞어 쓸 수 없습니다."},
			{"mariя", "A name cannot mix letters of these alphabets.", "서로 다른 문자 체계를 섞어 쓸 수 없습니다."},
			{"1שלום", "A right-to-left name must start with a letter, and end with a letter or digit.", "오른쪽에서 왼쪽으로 쓰는 이름은 글자로 시작하고, 글자나 숫자로 끝나야 합니다."},
			{"a@b", "A name cannot contain “@”. Allowed: " + ascii + ", letters of any alphabet", "사용할 수 없는 문자가 있습니다: “@” (쓸 수 있는 문자: " + ascii + ", 모든 언어의 글자)"},
		},
		scripts: {
			{"a@b", "A name cannot contain “@”. Allowed: " + ascii + ", Hangul letters, Thai letters", "사용할 수 없는 문자가 있습니다: “@” (쓸 수 있는 문자: " + ascii + ", 한글, Thai 문자)"},
		},
	} {
		t.Run(filepath.Base(rules), func(t *testing.T) {
			tab := browsertest.Open(t, startService(t, rules, dibshttp.Options{}).base+"/")
			for _, c := range cases {
				for lang, want := range map[string]string{"en": c.en, "ko": c.ko} {
					tab.Eval(fmt.Sprintf(`document.documentElement.lang = %q; $("#name").value = %q; $("dibs-field").check()`, lang, c.name))
					tab.Expect(message, want)
				}
			}
		})
	}
}

func TestDemoClaimsOnce(t *testing.T) {
	s := startService(t, "default", dibshttp.Options{Demo: true})
	tab := browsertest.Open(t, s.base+"/")
	tab.Eval(watchRequests)
	tab.Eval(`window.bubbles = 0; addEventListener("invalid", () => bubbles++, true)`)
	const claims = `urls.filter((url) => url.pathname.endsWith("claim")).length`

	// A double click, with the reply before its second half.
	tab.Type("#name", "Bold.Moose")
	tab.Click("#claim")
	tab.ExpectText("#claimed", "bold.moose is yours")
	tab.Click("#claim")
	tab.Expect(`[bubbles, `+claims+`, $("#claimed code").textContent]`, "0,1,bold.moose")

	// And with no reply at all, though the claim goes through.
	s.set("/v1/claim", hang)
	tab.Type("#name", "robin")
	tab.Expect(state, "available")
	tab.Click("#claim")
	tab.Click("#claim")
	tab.ExpectText("#claimed", "Claiming robin")
	tab.Expect(`fetch("v1/check?name=robin").then((reply) => reply.json()).then((check) => check.reason)`, "taken")
	tab.Eval("expire(), 0")
	tab.ExpectText("#claimed", "did not answer")
	tab.Expect(`[`+claims+`, `+state+`]`, "2,idle")
	s.end()
	tab.Click("#claim")
	tab.ExpectText("#claimed", "robin is yours")
}

func TestDemoRaceTimesOut(t *testing.T) {
	s := startService(t, "default", dibshttp.Options{Demo: true})
	tab := browsertest.Open(t, s.base+"/")
	tab.Eval(watchRequests)
	for _, path := range []string{"/v1/check", "/v1/claim"} {
		s.end()
		s.set(path, hang)
		tab.Click("#race")
		tab.Expect(`[urls.at(-1).pathname, $("#race").ariaDisabled]`, prefix+path+",true")
		tab.Eval("expire(), 0")
		tab.Expect(`[$("#race").ariaDisabled ?? "on", $("#race-result").textContent]`, "on,The service did not answer. Try again.")
	}
}
