package web_test

import (
	"fmt"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/dibs/dibs/internal/browsertest"
	"github.com/dibs/dibs/internal/web"
)

const counting = "[data-script=counting]"

func openLesson(t *testing.T) (*browsertest.Tab, *mock) {
	t.Helper()
	m := newMock(t, web.Options{})
	return browsertest.Open(t, m.base+"/learn"), m
}

// board reads a figure as "word | hashes | touched cells | all cells | badges".
func board(figure string) string {
	return fmt.Sprintf(`[".subject b", ".hash", "[data-contact] > .index", ".cell", ".result .badge"].map((part) =>
		$$(%q + " " + part).map((e) => e.textContent).join(part == ".cell" ? "" : ", ")).join(" | ").trim()`, figure)
}

func control(figure, name string) string { return figure + " [data-control=" + name + "]" }

func TestLessonStepsThroughTheKnownAnswers(t *testing.T) {
	const (
		nothing = "? | h0 = ?, h1 = ?, h2 = ? |  | "
		apple   = "apple | h0 = 7, h1 = 6, h2 = 5 | 5, 6, 7 | "
		banana  = "banana | h0 = 6, h1 = 7, h2 = 8 | 6, 7, 8 | "
		cherry  = "cherry | h0 = 2, h1 = 11, h2 = 4 | 2, 4, 11 | "
		mango   = "mango | h0 = 7, h1 = 12, h2 = 1 | 1, 7, 12 | "
		grape   = "grape | h0 = 4, h1 = 5, h2 = 6 | 4, 5, 6 | "
		empty   = "0000000000000000 |"
		three   = "0010111110010000 |"
		cleared = "0010100010010000 |"
	)
	tab, _ := openLesson(t)
	for figure, steps := range map[string][]string{
		"#add": {
			nothing + empty,
			apple + empty,
			apple + "0000011100000000 |",
			banana + "0000011100000000 |",
			banana + "0000011110000000 | Shared: 6, 7",
			cherry + "0000011110000000 |",
			cherry + three,
		},
		"#query": {
			nothing + three,
			apple + three,
			apple + three + " Maybe",
			mango + three,
			mango + three + " Definitely not",
			grape + three,
			grape + three + " Maybe, False positive",
		},
		"#delete": {
			nothing + three,
			banana + three + " Maybe",
			apple + three,
			apple + cleared + " Shared: 6, 7",
			apple + cleared + " Definitely not",
			banana + cleared + " Definitely not, False negative",
		},
		counting: {
			nothing + empty,
			apple + "0000011100000000 |",
			banana + "0000012210000000 | Shared: 6, 7",
			cherry + "0010112210010000 |",
			apple + "0010101110010000 | Shared: 6, 7",
			apple + "0010101110010000 | Definitely not",
			banana + "0010101110010000 | Maybe",
			apple + "0010112210010000 | Shared: 6, 7",
			grape + "0010001210010000 | Shared: 4, 5, 6",
			apple + "0010001210010000 | Definitely not, False negative",
		},
	} {
		if figure != counting {
			tab.Click("#tab-" + figure[1:])
		}
		tab.Expect(fmt.Sprintf("text = JSON.parse($('#text').text), text.steps[$(%q).dataset.script].length", figure), fmt.Sprint(len(steps)))
		for _, want := range steps {
			tab.Expect(board(figure), want)
			tab.Click(control(figure, "step"))
		}
		tab.Expect(board(figure), steps[len(steps)-1])
		tab.Expect(fmt.Sprintf("document.activeElement.matches(%q)", control(figure, "step")), "true")
		tab.Click(control(figure, "back"))
		tab.Expect(board(figure), steps[len(steps)-2])
		tab.Click(control(figure, "reset"))
		tab.Expect(board(figure), steps[0])
	}
}

func TestLessonByKeyboard(t *testing.T) {
	tab, _ := openLesson(t)
	tab.Eval(`$("#tab-add").focus()`)
	tab.Keys(kb.ArrowLeft)
	tab.Expect(`[document.activeElement.id, ...$$("[role=tabpanel]").map((panel) => panel.hidden)]`, "tab-delete,true,true,false")
	tab.Keys(kb.ArrowRight + kb.ArrowRight + "\t\t\t\t" + kb.Enter + " " + kb.ArrowRight + kb.ArrowRight + kb.ArrowLeft)
	tab.ExpectText("#query .sentence", "mango leads to cells 7, 12, 1")

	tab.Eval(`$("#quiz input").focus()`)
	tab.Keys(" ")
	tab.ExpectText("#quiz [role=status]", "Not quite You know more")
	tab.Keys(kb.ArrowDown)
	tab.ExpectText("#quiz [role=status]", "Right One of its bits is 0")
	tab.Expect(`$$(".question").map((q) => q.querySelectorAll("[data-right=true]").length)`, "1,1,1,1")
}

func TestLessonPlays(t *testing.T) {
	tab, _ := openLesson(t)
	// The test holds the clock.
	tab.Eval(`window.setInterval = (f) => (window.tick = f, 1); window.clearInterval = () => window.tick = null; 0`)
	play := control("#add", "play")
	tab.Click(play)
	tab.Eval("tick()")
	tab.ExpectText("#add .sentence", "Adding sets those three cells")
	tab.ExpectText(play, "Pause")
	tab.Click(play)
	tab.Expect("tick === null", "true")
	tab.Click(play)
	tab.Eval("while (tick) tick()")
	tab.ExpectText("#add .sentence", "7 cells, not 9")
	tab.ExpectText(play, "Play")
	tab.Click("#add .sentence .link")
	tab.Expect(`document.activeElement.matches("#query [data-control=step]")`, "true")
	tab.Click("#tab-add")

	const animated = `$("#add [data-control=reset]").click(), $("#add [data-control=step]").click(), $("#add .board").getAnimations({subtree: true}).length > 0`
	tab.Expect(animated, "false")
	tab.Prefer("light", "no-preference")
	tab.Expect(animated, "true")
}

func TestUsernameFlow(t *testing.T) {
	tab, _ := openLesson(t)
	for _, want := range []string{
		"",
		"Available,Definitely not,Not asked",
		"Checking…,Maybe",
		"Taken,Maybe,1 row",
		"Checking…,Maybe",
		"Available,Maybe,False positive,No row",
		"Available,Available,Definitely not,Not asked",
		"Submitting…,Submitting…,Two inserts",
		"Got it,Taken,Second refused",
		"Got it,Taken,Shared: 2, 8",
	} {
		tab.Expect(`$$("#flow .badge").map((badge) => badge.textContent)`, want)
		tab.Click(control("#flow", "step"))
	}
}

func TestLessonIsAccessible(t *testing.T) {
	inEveryLook(t, newMock(t, web.Options{}).base+"/learn", func(tab *browsertest.Tab, look string) {
		tab.Expect(`$$("#plot-k .dot").length > 0`, "true")
		tab.Screenshot("learn-"+look, "body")

		// Each figure stops at its most colourful step. On the way, its buttons must not move.
		for _, f := range []struct {
			name, figure, frame string
			steps               int
		}{
			{"add", "#add", "#bits .figure", 6},
			{"delete", "#delete", "#bits .figure", 5},
			{"query", "#query", "#bits .figure", 6},
			{"counting", counting, counting, 9},
			{"flow", "#flow", "#flow", 8},
		} {
			tab.Eval(fmt.Sprintf(`$("#tab-%s")?.click()`, f.name))
			height := fmt.Sprintf("$(%q).offsetHeight", f.figure)
			want := tab.Eval(height)
			for i := range f.steps {
				tab.Eval(fmt.Sprintf("$(%q).click()", control(f.figure, "step")))
				tab.Screenshot(fmt.Sprintf("learn-%s-%d-%s", f.name, i+1, look), f.frame)
				tab.Expect(height, want)
			}
		}
		tab.Eval(`Math.random = () => 0, $("#more").click(), $$("details").forEach((d) => d.open = true), $$(".question").forEach((q) => q.querySelector("input").click())`)
		tab.Expect(`$("#play-n").textContent`, "8")
		tab.Eval(`$("#word").value = "mango", $("button[value=query]").click()`)
		tab.ExpectText("#playground .told", "mango")
		tab.Expect(`/undefined|\{\w+\}/.test(document.body.innerText)`, "false")
		for _, section := range []string{"playground", "quiz", "interview"} {
			tab.Screenshot("learn-"+section+"-"+look, "#"+section)
		}
		tab.Audit("html")
	})
}
