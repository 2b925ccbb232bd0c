package web_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"
)

const (
	cells    = `$$("#playground .cell").map((cell) => cell.textContent).join("")`
	measured = `!$("#size-measured").textContent.includes("…")`
	// sized is whether any part of a result shows.
	sized = `/\d/.test($(".sizes tbody").textContent + $("#size-summary").textContent) || $$(".plot").length > 0`
)

func TestPlayground(t *testing.T) {
	tab, m := openLesson(t)
	tab.Type("#word", "grape")
	tab.Eval(`$("#m").focus()`)
	tab.Keys(kb.Home + strings.Repeat(kb.ArrowRight, 8))
	tab.Expect(cells, "0010111110010000")
	tab.ExpectText("#play-rate", "8.6%")
	tab.Click("button[value=query]")
	tab.ExpectText("#playground .told", "False positive")
	tab.Click("#added .chip")
	tab.ExpectText("#playground .told", "you did add it")
	tab.Click("#impostors .chip")
	tab.ExpectText("#playground .told", "not among your words")

	tab.Click("#empty")
	tab.Expect(cells, "0000000000000000")
	tab.Type("#word", "<i>`{word}`&w=x\r")
	tab.ExpectText("#playground .told", "<i>`{word}`&w=x sets")
	tab.Expect(`[$("#play-n").textContent, $$("#playground i").length]`, "1,0")

	tab.Eval(`for (let i = 0; i < 9; i++) $("#more").click()`)
	tab.Expect(`$("#play-n").textContent`, "40")
	tab.Type("#word", "more\r")
	tab.ExpectText("#playground .told", "40 words at most")

	m.Close()
	tab.Click("#empty")
	tab.ExpectText("#playground .told", "did not answer")
}

func TestPlaygroundRemovesWithCounters(t *testing.T) {
	tab, _ := openLesson(t)
	tab.Eval(`$("#m").value = 16`)
	tab.Click("#added .chip")
	tab.ExpectText("#playground .told", "you did add it")
	tab.Click("button[value=remove]")
	tab.ExpectText("#playground .told", "Tick “Use counters”")

	tab.Click("#counters")
	tab.Expect(cells, "0010112210010000")
	tab.Click("button[value=remove]")
	tab.Expect(`[`+cells+`, ...$$("#added .chip").map((chip) => chip.textContent)]`, "0010101110010000,banana,cherry")
	tab.Screenshot("learn-playground-removed", "#playground")
	tab.Click("button[value=remove]")
	tab.ExpectText("#playground .told", "apple is not among your words")
	tab.Click("button[value=add]")
	tab.Expect(cells, "0010112210010000")
	tab.Click("#counters")
	tab.Expect(cells, "0010111110010000")
}

func TestPlaygroundStatesItsLimit(t *testing.T) {
	tab, _ := openLesson(t)
	tab.ExpectText("#word-limit", "20 characters")
	enter := func(word string) {
		tab.Eval(fmt.Sprintf(`$("#word").focus(); $("#word").select(); document.execCommand("insertText", false, %q)`, word))
		tab.Keys(kb.Enter)
	}
	enter(strings.Repeat("𠮷", 20))
	tab.Expect(`$("#play-n").textContent`, "4")
	enter(strings.Repeat("x", 30))
	tab.ExpectText("#playground .told", "has 30 characters, and the playground takes 20")
	tab.Expect(`[$("#play-n").textContent, $("#word").value.length]`, "4,30")
}

func TestCalculator(t *testing.T) {
	const classic = `$$(".sizes tbody td:nth-child(2)").slice(0, 5).map((cell) => cell.textContent).join(" | ")`
	tab, _ := openLesson(t)
	tab.Expect(classic, "1.14\u00a0MiB | 9,585,059 | 9.6 | 7 | 1%")
	tab.Expect(`$$("#size-measured td").map((cell) => Math.abs(parseFloat(cell.textContent) - 1) < 0.15)`, "true,true")
	tab.ExpectText("#size-probes td:last-child", "8")
	tab.Expect(`[$("#plot-k .label").textContent, $$("#plot-k .dot").length > 5, $$("#plot-n .dot").length > 5]`, "best: k = 7,true,true")

	tab.Type("#n", "10000")
	tab.ExpectText("#size-bits", "95,851")
	tab.Type("#p", "0.001")
	tab.Expect(`$("#plot-k .label").textContent`, "best: k = 10")
	tab.Type("#p", "1")
	tab.ExpectText("#size-problem", "p must be from")

	for _, key := range []string{kb.Home, kb.End} {
		for _, slider := range []string{"#n-slider", "#p-slider"} {
			tab.Eval(fmt.Sprintf("$(%q).focus()", slider))
			tab.Keys(key)
		}
		tab.ExpectText("#size-summary", map[string]string{kb.Home: "n = 10, letting 1 stranger in 1,000,000 ", kb.End: "n = 10,000,000,000, letting 1 stranger in 2 "}[key])
		tab.Expect(measured, "true")
		tab.Expect(`/NaN|Infinity|undefined/.test($("#calculator").innerHTML)`, "false")
		tab.Screenshot(fmt.Sprintf("learn-calculator-corner-%x", key), "#calculator .tool")
	}
}

func TestCalculatorReadsTheNumberMeant(t *testing.T) {
	tab, _ := openLesson(t)
	for want, texts := range map[string][]string{
		"1000000":   {"1000000", " 1,000,000 ", "1.000.000", "1 000 000", "1\u202f000\u202f000", "1_000_000", "1e6", "1M", "1 million", "1000k", "10^6", "10**6", "10⁶", "100만", "백만", "１００００００"},
		"100000000": {"100M", "1억", "0.1B", "1 x 10^8"},
		"150000000": {"1억 5천만", "1억5,000만", "1.5억", "1.5×10^8"},
		"1100000":   {"1.1M", "1,1m"},
		"1048576":   {"2^20"},
		"0.001":     {"0.001", ".001", "0,001", "0.1%", "0,1 %", "1e-3", "10^-3", "10⁻³", "1/1000", "1 in 1,000"},
		"NaN":       {"", "M", "1.000", "1,00,0", "1.2.3", "1 2", "-5", "0x10", "12abc", "1e", "Infinity", "1억2억", "1만 20000", "1/2/3", "5%%"},
	} {
		for _, text := range texts {
			if got := tab.Eval(fmt.Sprintf(`import("./assets/number.js").then((m) => String(m.readNumber(%q)))`, text)); got != want {
				t.Errorf("%q reads as %s, want %s", text, got, want)
			}
		}
	}
	tab.Type("#n", "100M")
	tab.Type("#p", "0.1%")
	tab.ExpectText("#size-summary", "n = 100,000,000, letting 1 stranger in 1,000 through")
	tab.Expect(`[$("#n-slider").value, $("#p-slider").value]`, "8,-3")
}

func TestCalculatorShowsNothingStale(t *testing.T) {
	tab, m := openLesson(t)
	tab.Expect(sized, "true")
	tab.Type("#n", "many")
	tab.ExpectText("#size-problem", "n must be a whole number")
	tab.Expect(sized, "false")
	tab.Screenshot("learn-calculator-bad", "#calculator .tool")

	tab.Type("#n", "10")
	tab.Expect(`$("#size-bits td").textContent`, "96")
	tab.ExpectText("#size-luck", "With so few keys")
	tab.Screenshot("learn-calculator-few", "#calculator .tool")

	m.set("/learn/size", hang)
	tab.Keys("000")
	tab.ExpectText("#size-summary", "Waiting")
	tab.Expect(sized, "false")
	tab.Eval("expire(), 0")
	tab.ExpectText("#size-problem", "did not answer")

	m.end()
	m.set("/learn/measure", http.StatusTooManyRequests)
	tab.Click("#size-problem button")
	tab.ExpectText("#size-problem", "too many requests")
	tab.Expect(`[$("#size-bits td").textContent, $("#size-measured td").textContent]`, "95,851,not measured")
	tab.Screenshot("learn-calculator-busy", "#calculator .tool")

	m.end()
	tab.Click("#size-problem button")
	tab.ExpectText("#size-measured", "of 100,000")
	tab.Expect(`$("#size-problem").textContent + $("#size-luck").textContent`, "")
}
