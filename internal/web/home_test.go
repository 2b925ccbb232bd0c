package web_test

import (
	"testing"

	"github.com/dibs/dibs/internal/browsertest"
	"github.com/dibs/dibs/internal/web"
)

const way = `$$("#way li").map(layer => layer.dataset.way ?? "")`

// looks are the variants in which every page is audited. Between them they pair
// each language with each width and each colour scheme.
var looks = []struct {
	name, lang, scheme string
	width              int64
}{
	{"en-wide-light", "en", "light", 1200},
	{"en-narrow-dark", "en", "dark", 360},
	{"ko-wide-dark", "ko", "dark", 1200},
	{"ko-narrow-light", "ko", "light", 360},
}

// inEveryLook runs f on the page at url once for each of the looks.
func inEveryLook(t *testing.T, url string, f func(tab *browsertest.Tab, look string)) {
	for _, look := range looks {
		t.Run(look.name, func(t *testing.T) {
			tab := browsertest.Open(t, url+"?lang="+look.lang)
			tab.Resize(look.width, 800)
			tab.Prefer(look.scheme, "reduce")
			tab.Expect("document.documentElement.lang", look.lang)
			f(tab, look.name)
		})
	}
}

func TestHomeShowsTheWayAndTheShare(t *testing.T) {
	tab := browsertest.Open(t, newMock(t, web.Options{Demo: true}).base+"/")
	for _, c := range []struct{ name, way, share string }{
		{"robin", "passed,settled,skipped,skipped", "100%"},
		{"alice", "passed,passed,passed,settled", "50%"},
		{"maria", "passed,passed,settled,skipped", "66%"},
		{"admin", "settled,skipped,skipped,skipped", "75%"},
		{"503", ",,,", "75%"},
	} {
		tab.Eval(`$("#name").select(); document.execCommand("insertText", false, "` + c.name + `")`)
		tab.Expect(way, c.way)
		tab.ExpectText("#share", c.share)
	}
	tab.ExpectText("#share-count", "3 of 4")

	// The mock has no /v1/claim.
	tab.Click("#race")
	tab.ExpectText("#race-result", "did not answer")
}

func TestHomeOnlyChecksOutsideTheDemo(t *testing.T) {
	tab := browsertest.Open(t, newMock(t, web.Options{}).base+"/")
	tab.Type("#name", "robin\r")
	tab.Expect(way, "passed,settled,skipped,skipped")
	tab.Expect(`[$$("button").length, location.search]`, "0,")
	tab.Screenshot("home-plain", "body")
	tab.Audit("html")
}

func TestHomeIsAccessible(t *testing.T) {
	inEveryLook(t, newMock(t, web.Options{Demo: true}).base+"/", func(tab *browsertest.Tab, look string) {
		tab.Screenshot("home-empty-"+look, "body")
		tab.Type("#name", "robin")
		tab.Expect(state, "available")
		tab.Type("#name", "alice")
		tab.Expect(state, "taken")
		tab.Screenshot("home-"+look, "body")
		tab.Audit("html")
	})
}

func TestHomeForgetsTheWayOfTheLastName(t *testing.T) {
	tab := browsertest.Open(t, newMock(t, web.Options{}).base+"/")
	tab.Type("#name", "slo")
	tab.Expect(way, "passed,settled,skipped,skipped")
	tab.Keys("w")
	tab.Expect(`[`+state+`, ...`+way+`, $("#way").innerText.includes("Available")]`, "checking,,,,,false")
}
