package web_test

import (
	"fmt"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/dibs/dibs/internal/browsertest"
	"github.com/dibs/dibs/internal/web"
)

// filled is true once the server has answered for every figure.
const filled = `$$("#playground .cell").length > 0 && $$("#plot-k .dot").length > 0`

// atTop is a script for whether a section starts at the top of the window.
func atTop(id string) string {
	return fmt.Sprintf(`Math.abs(document.getElementById(%q).getBoundingClientRect().top - 24) < 2`, id)
}

func TestLessonAgreesWithItselfAfterBack(t *testing.T) {
	tab, m := openLesson(t)
	tab.Type("#n", "10000")
	tab.Eval(`$("#m").focus()`)
	tab.Keys(kb.Home)
	tab.Click("#counters")
	tab.Click("#quiz [data-right=true]")
	tab.Eval("window.kept = true")
	tab.Go(m.base + "/")
	tab.Eval("history.back()")

	tab.Expect(`[window.kept ?? false, $("#n").value, $("#m").value, $("#counters").checked, $$("#quiz :checked").length]`, "false,10000,8,true,1")
	tab.ExpectText("#size-bits", "95,851")
	tab.Expect(`[$("#m-value").textContent, `+cells+`]`, "8,10111122")
	tab.ExpectText("#quiz [role=status]", "Right")
}

func TestLessonKeepsThePlace(t *testing.T) {
	m := newMock(t, web.Options{})
	tab := browsertest.Open(t, m.base+"/")
	tab.Prefer("light", "no-preference")
	tab.Go(m.base + "/learn#quiz")
	tab.Expect(filled, "true")
	tab.Expect(atTop("quiz"), "true")

	tab.Click("#language")
	tab.Expect(`document.documentElement.lang == "ko" && `+filled, "true")
	tab.Expect(atTop("quiz"), "true")

	// The link beside the contents follows the reader, where the address does not.
	tab.Click("#quiz legend")
	tab.Eval(`$("#usernames").scrollIntoView({behavior: "instant"})`)
	tab.Expect(`$(".contents [aria-current]").hash`, "#usernames")
	tab.Screenshot("learn-contents", "")
	tab.Click(".contents [hreflang]")
	tab.Expect(`document.documentElement.lang == "en" && `+filled, "true")
	tab.Expect(atTop("usernames"), "true")
}

func TestSteppersFitASmallPhone(t *testing.T) {
	for _, lang := range []string{"en", "ko"} {
		t.Run(lang, func(t *testing.T) {
			tab := browsertest.Open(t, newMock(t, web.Options{}).base+"/learn?lang="+lang)
			tab.Resize(375, 667)
			tab.Expect(filled, "true")
			for _, figure := range []string{"#add", counting, "#flow"} {
				tab.Eval(fmt.Sprintf(`$(%q).focus({preventScroll: true}); scrollTo(0, 0)`, control(figure, "back")))
				tab.Keys("\t        ")
				tab.Screenshot("learn-phone-"+lang, "")
				tab.Expect(fmt.Sprintf(`{
					const {top, bottom} = $(%q).getBoundingClientRect();
					top > -1 && bottom < innerHeight + 1 ? document.activeElement.dataset.control : [top, bottom]
				}`, figure), "step")
			}
		})
	}
}

// spills lists the elements whose text reaches out of them, or out of the card around them.
const spills = `$$("body *").filter((e) => e instanceof HTMLElement && e.checkVisibility() && !e.matches(".skip")).flatMap((e) => {
	const bounds = [e, e.closest(".card, main, header")].map((box) => box.getBoundingClientRect());
	const lines = [...e.childNodes].filter((node) => node.data?.trim()).flatMap((node) => {
		const range = new Range();
		range.selectNode(node);
		return [...range.getClientRects()];
	});
	const out = lines.some((line) => bounds.some((box) => line.left < box.left - 2 || line.right > box.right + 2));
	return out ? [e.className + ": " + e.textContent.slice(0, 20)] : [];
})`

func TestLargeTextFitsAPhone(t *testing.T) {
	for _, lang := range []string{"en", "ko"} {
		t.Run(lang, func(t *testing.T) {
			m := newMock(t, web.Options{Demo: true})
			tab := browsertest.Open(t, m.base+"/?lang="+lang)
			tab.Resize(390, 844)
			const enlarge = `document.documentElement.style.fontSize = "200%"`
			const misfits = `[document.documentElement.scrollWidth - document.documentElement.clientWidth, ...` + spills + `]`

			tab.Eval(enlarge)
			tab.Type("#name", "alice")
			tab.Expect(state, "taken")
			tab.Screenshot("large-home-"+lang, "body")
			tab.Expect(misfits, "0")

			tab.Go(m.base + "/learn?lang=" + lang)
			tab.Eval(enlarge)
			tab.Type("#n", "10B")
			tab.ExpectText("#size-summary", "10,000,000,000")
			tab.Expect(filled, "true")
			tab.Eval(`$("#tab-query").click(); $$("details").forEach((d) => d.open = true); $$(".question").forEach((q) => q.querySelector("input").click())`)
			tab.Screenshot("large-learn-"+lang, "body")
			for range 10 {
				tab.Expect(misfits, "0")
				tab.Eval(`$$("[data-control=step]").forEach((step) => step.click())`)
			}
			tab.Screenshot("large-learn-stepped-"+lang, "body")
		})
	}
}
