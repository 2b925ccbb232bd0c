package web_test

import (
	"cmp"
	"fmt"
	"net/http"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/dibs/dibs/internal/browsertest"
	"github.com/dibs/dibs/internal/web"
)

const (
	state    = `$("dibs-field").dataset.state`
	message  = `$("dibs-field [role=status]").textContent`
	validity = `$("#name").validationMessage`

	// lateTimer resolves after every timer that the field, at its default delay, has already set.
	// Timers fire in order, however slow the machine is.
	lateTimer = `new Promise(resolve => setTimeout(resolve, 201, 0))`

	// watchRequests lists in window.urls what the page asks for, as it asks, and in window.sent the names.
	watchRequests = `{
		const real = fetch;
		window.urls = [];
		window.sent = [];
		window.fetch = (url, options) => {
			urls.push(new URL(url, location));
			sent.push(urls.at(-1).searchParams.get("name"));
			return real(url, options);
		};
		0
	}`
)

func openField(t *testing.T, s site) (*browsertest.Tab, *mock) {
	t.Helper()
	m := newMock(t, web.Options{})
	s.service, s.lang = m.base, cmp.Or(s.lang, "en")
	return browsertest.Open(t, serve(t, &s)), m
}

func TestFieldVerdicts(t *testing.T) {
	tab, _ := openField(t, site{field: `delay="30"`})
	for _, c := range []struct{ name, state, en, ko string }{
		{"Robin", "available", "robin is available.", "사용할 수 있는 이름입니다: robin"},
		{"alice", "taken", "That name is taken.", "이미 사용 중인 이름입니다."},
		{"admin", "invalid", "That name is reserved.", "예약된 이름이라 사용할 수 없습니다."},
		{"al", "invalid", "Use at least 3 characters.", "3자 이상 입력해 주세요."},
		{"long", "invalid", "Use at most 30 characters.", "30자 이하로 입력해 주세요."},
		{"a@b", "invalid", "A name cannot contain “@”.", "사용할 수 없는 문자가 있습니다: “@”"},
		{"a b", "invalid", "A name cannot contain spaces.", "사용할 수 없는 문자가 있습니다: 공백"},
		{"hidden", "invalid", "A name cannot contain U+200B.", "사용할 수 없는 문자가 있습니다: U+200B"},
		{"twin", "invalid", "A name cannot contain “а” (U+0430).", "사용할 수 없는 문자가 있습니다: “а” (U+0430)"},
		{"a..b", "invalid", "Separators cannot stand together.", "사용할 수 없는 형식입니다."},
		{"mixed", "invalid", "Use letters from one writing system only.", "서로 다른 문자 체계를 섞어 쓸 수 없습니다."},
		{"503", "unknown", "Cannot check this name right now. You can still continue.", "지금은 이름을 확인할 수 없습니다. 그대로 진행해도 됩니다."},
	} {
		for lang, want := range map[string]string{"en-GB": c.en, "ko-KR": c.ko} {
			tab.Eval(fmt.Sprintf(`document.documentElement.lang = %q; $("#name").value = %q; $("dibs-field").check()`, lang, c.name))
			tab.Expect(message, want)
			tab.Expect(state, c.state)
			if c.state == "available" || c.state == "unknown" {
				tab.Expect(`[`+validity+`, $("#name").hasAttribute("aria-invalid")]`, ",false")
			} else {
				tab.Expect(`[`+validity+`, $("#name").ariaInvalid]`, want+",true")
			}
		}
	}
	tab.Type("#name", kb.Backspace)
	tab.Expect(`[`+state+`, `+message+`]`, "idle,")
}

func TestFieldLoadsEveryWay(t *testing.T) {
	for _, script := range []string{"", "defer", `type="module"`, "crossorigin"} {
		t.Run(cmp.Or(script, "classic"), func(t *testing.T) {
			tab, _ := openField(t, site{script: script, input: `value="alice" aria-describedby="hint"`})
			tab.Expect(state, "taken")
			tab.Expect(`$("#name").getAttribute("aria-describedby") == "hint " + $("[role=status]").id`, "true")
		})
	}
}

func TestFieldDebounces(t *testing.T) {
	tab, _ := openField(t, site{})
	tab.Eval(watchRequests)
	// One task, so that no pause on a loaded machine can fall between the keys.
	tab.Eval(`$("#name").focus(); for (const key of "robin") document.execCommand("insertText", false, key)`)
	tab.Expect(`[`+state+`, ...sent]`, "available,robin")
}

func TestFieldIgnoresLateReply(t *testing.T) {
	tab, m := openField(t, site{})
	// Without its signal the old request really is answered, after the new one.
	tab.Eval(`{
		const real = fetch;
		window.fetch = async (url) => {
			const check = await (await real(url)).json();
			// A task later, the field has done whatever it does with this reply.
			if (check.name == "slow") setTimeout(() => window.late = true);
			return {ok: true, status: 200, json: () => check};
		};
		window.verdicts = [];
		addEventListener("dibs-check", (event) => verdicts.push(event.detail.name));
	}`)
	tab.Eval(watchRequests)
	tab.Type("#name", "slow")
	tab.Expect("sent.at(-1)", "slow")
	tab.Keys("er")
	tab.Expect(message, "slower is available.")
	close(m.release)
	tab.Expect("window.late", "true")
	tab.Expect(`[`+message+`, `+validity+`, verdicts.includes("slow"), verdicts.filter(name => name == "slower").length]`,
		"slower is available.,,false,1")
}

func TestFieldChecksDuringComposition(t *testing.T) {
	tab, _ := openField(t, site{})
	tab.Eval(watchRequests)
	tab.Eval(`window.ended = 0; addEventListener("compositionend", () => ended++)`)
	tab.Click("#name")
	tab.Commit("홍길")
	for _, text := range []string{"도", "동"} {
		tab.Compose(text)
		tab.Expect(`[`+message+`, ended]`, "홍길"+text+" is available.,0")
	}
	tab.Commit("동")
	tab.Eval(lateTimer)
	tab.Expect(`[`+state+`, sent.filter((name) => name == "홍길동").length]`, "available,1")

	// Pressing a suggestion ends the composition, and the button must still be there for the release.
	tab.Type("#name", kb.Backspace)
	tab.Compose("alice")
	tab.Click(".dibs-suggestion")
	tab.Expect(message, "alice7 is available.")
}

func TestFieldRetriesWithBackoff(t *testing.T) {
	tab, m := openField(t, site{field: `delay="30"`})
	// The test holds the long timers, and takes the chance out of them.
	tab.Eval(`{
		const real = setTimeout;
		window.waits = [];
		window.setTimeout = (f, ms) => ms > 500 ? (waits.push(ms), window.retry = f, 0) : real(f, ms);
		Math.random = () => 0;
		0
	}`)
	m.set("/v1/check", http.StatusBadGateway)
	tab.Eval(`$("#name").value = "alice"; $("dibs-field").check()`)
	tab.Expect("waits", "1000")
	tab.Eval(`window.announced = $("[role=status]").firstChild; 0`)
	for n := 2; n <= 7; n++ {
		tab.Eval("retry(), 0")
		tab.Expect("waits.length", fmt.Sprint(n))
	}
	tab.Expect(`[...waits, announced.isConnected]`, "1000,2000,4000,8000,16000,30000,30000,true")
	m.end()
	tab.Eval("retry(), 0")
	tab.Expect(state, "taken")

	for _, nudge := range []string{`dispatchEvent(new Event("online"))`, `$("#name").focus()`} {
		m.set("/v1/check", http.StatusBadGateway)
		tab.Eval(`$("dibs-field").check()`)
		tab.Expect(`[`+state+`, waits.at(-1)]`, "unknown,1000")
		m.end()
		tab.Eval(nudge)
		tab.Expect(state, "taken")
	}

	// Neither a retry that has been overtaken nor a nudge asks about a name that has its verdict.
	tab.Eval(watchRequests)
	tab.Expect(`retry(), dispatchEvent(new Event("online")), sent.length`, "0")
}

func TestFieldAsksInItsSpaceAndScope(t *testing.T) {
	tab, m := openField(t, site{field: `space="slugs" scope="a&b"`, input: `value="alice"`})
	tab.Expect(state, "taken")
	tab.Eval(watchRequests)
	const asked = `urls.map((url) => url.search.replace(/.*suggest=3/, ""))`

	// The old verdict goes at once, before any reply.
	tab.Expect(`$("dibs-field").setAttribute("scope", "empty"), [`+state+`, `+validity+`, $("dibs-field").result === null]`, "checking,,true")
	tab.Expect(state, "available")
	tab.Eval(`$("dibs-field").setAttribute("space", "tags"); $("dibs-field").setAttribute("scope", "a&b")`)
	tab.Expect(state, "taken")
	tab.Eval(`$("dibs-field").removeAttribute("space"); $("dibs-field").setAttribute("scope", "")`)
	tab.Expect(asked, "&space=slugs&scope=empty,&space=tags&scope=a%26b,")

	// Nor does a reply count that was asked for in another scope.
	tab.Eval(`$("#name").value = "slow"; $("dibs-field").check()`)
	tab.Expect("sent.at(-1)", "slow")
	tab.Eval(`window.verdicts = []; addEventListener("dibs-check", (event) => verdicts.push(event.detail.available))`)
	tab.Eval(`$("dibs-field").setAttribute("scope", "empty")`)
	close(m.release)
	tab.Expect("verdicts", "true")
}

func TestFieldSuggestions(t *testing.T) {
	tab, _ := openField(t, site{field: `delay="30"`})
	tab.Eval(`window.picked = []; addEventListener("dibs-pick", (event) => picked.push(event.detail.name))`)
	offer := func() {
		tab.Type("#name", "alice")
		tab.Expect(`$$(".dibs-suggestion").map(b => b.textContent)`, "alice7,alice.b,the.alice")
	}

	offer()
	tab.Click(".dibs-suggestion")
	tab.Expect(message, "alice7 is available.")

	offer()
	tab.Keys(kb.ArrowDown + kb.Escape)
	tab.Expect("document.activeElement.id", "name")
	tab.Keys(kb.ArrowDown + kb.ArrowRight + kb.Enter)
	tab.Expect(message, "alice.b is available.")

	offer()
	tab.Keys("\t\t\t ")
	tab.Expect(message, "the.alice is available.")
	tab.Expect(`[document.activeElement.id, $("#name").value, location.pathname, ...picked]`, "name,the.alice,/,alice7,alice.b,the.alice")
}

func TestFieldStopsTheFormOnlyWhenItKnows(t *testing.T) {
	for name, status := range map[string]string{"429": "429", "503": "503", "portal": "200", "dead": "0", "slow": "0"} {
		t.Run(name, func(t *testing.T) {
			tab, m := openField(t, site{field: `delay="30"`})
			tab.Eval(`addEventListener("dibs-error", (event) => window.failure = event.detail.status)`)
			tab.Type("#name", "maria")
			tab.Expect(state, "taken")
			tab.Eval(`addEventListener("invalid", () => window.refused = true, true)`)
			tab.Keys(kb.Enter)
			tab.Expect("[window.refused, location.pathname]", "true,/")

			if name == "dead" {
				m.Close()
			}
			tab.Eval(watchRequests)
			tab.Type("#name", name)
			if name == "slow" {
				tab.Expect(`[sent.at(-1), `+state+`, `+validity+`]`, "slow,checking,")
				tab.Eval("expire(), 0")
			}
			tab.Expect(`[`+state+`, window.failure]`, "unknown,"+status)
			tab.Keys(kb.Enter)
			tab.Expect("location.pathname + location.search", "/sent?name="+name)
		})
	}
}

func TestFieldLetsUsersKeepTheirOwnName(t *testing.T) {
	tab, _ := openField(t, site{field: `delay="30" own="alice"`, input: `value="alice"`})
	for _, c := range [][2]string{{"", "idle,true"}, {"maria", "taken,false"}, {"Alice", "idle,true"}} {
		if c[0] != "" {
			tab.Type("#name", c[0])
		}
		tab.Expect(`[`+state+`, $("form").checkValidity()]`, c[1])
	}
}

func TestFieldShowsNamesAsText(t *testing.T) {
	tab, _ := openField(t, site{field: `delay="30"`})
	for name, want := range map[string]string{markup: markup, "markup": markup, "future": markup, "{limit}$&+#": "{limit}$&+# is"} {
		tab.Eval(fmt.Sprintf(`$("#name").value = %q; $("dibs-field").check()`, name))
		tab.ExpectText("dibs-field", want)
		tab.Expect(`[$$("img").length, typeof hacked]`, "0,undefined")
	}
}

func TestFieldBelongsToTheSite(t *testing.T) {
	tab, _ := openField(t, site{
		field:      `delay="30" message-too-short="{limit} or more, please"`,
		stylesheet: `button { padding: 50px } .dibs-suggestion { border-radius: 2px } dibs-field { --dibs-refused: rgb(1 2 3) }`,
	})
	tab.Type("#name", "al")
	tab.Expect(message, "3 or more, please")

	tab.Eval(`$("dibs-field").messages = {taken: "Somebody has {name}."}; 0`)
	tab.Type("#name", "alice")
	tab.Expect(validity, "Somebody has alice.")
	tab.Expect(`$("dibs-field").result.source`, "database")
	tab.Expect(`{
		const button = getComputedStyle($(".dibs-suggestion"));
		[button.borderRadius, button.padding == "50px", getComputedStyle($(".dibs-icon")).stroke]
	}`, "2px,false,rgb(1, 2, 3)")

	tab.Eval(`$("form").reset()`)
	tab.Expect(`[`+state+`, `+validity+`]`, "idle,")

	tab.Eval(`$("#name").setCustomValidity("the site's own rule")`)
	for _, c := range [][2]string{{"alice", "taken"}, {"robin", "available"}} {
		tab.Type("#name", c[0])
		tab.Expect(`[`+state+`, `+validity+`]`, c[1]+",the site's own rule")
	}

	tab.Eval(`$("#name").replaceWith(Object.assign(document.createElement("input"), {id: "name", value: "admin"}))`)
	tab.Expect(validity, "That name is reserved.")

	tab.Eval(`$("dibs-field").replaceWith($("dibs-field").cloneNode(true))`)
	tab.Expect(`[`+validity+`, $$(".dibs-status").length]`, "That name is reserved.,1")
}

func TestFieldIsAccessible(t *testing.T) {
	tab, _ := openField(t, site{field: `delay="30"`})
	tab.Resize(360, 640)
	icons := map[string]bool{}
	for name, want := range map[string]string{"robin": "available", "alice": "taken", "al": "invalid", "503": "unknown"} {
		tab.Type("#name", name)
		tab.Expect(state, want)
		tab.Audit("html")
		tab.Screenshot("field-"+want, "main")
		icons[tab.Eval(`$(".dibs-icon path").getAttribute("d")`)] = true
	}
	if len(icons) != 4 {
		t.Errorf("four states have %d icons", len(icons))
	}

	tab.Type("#name", "alice")
	tab.Expect(`$$(".dibs-suggestion").map((button) => button.offsetHeight >= 44)`, "true,true,true")

	tab.Type("#name", "slow")
	const spinning = `[` + state + `, document.getAnimations().length]`
	tab.Expect(spinning, "checking,0")
	tab.Prefer("light", "no-preference")
	tab.Expect(spinning, "checking,1")
}
