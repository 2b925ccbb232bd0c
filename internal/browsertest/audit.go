package browsertest

import (
	"os"
	"path/filepath"
	"runtime"

	"github.com/chromedp/chromedp"
)

// Audit fails the test if axe-core finds a violation inside an element, or if
// the page scrolls sideways.
func (tab *Tab) Audit(selector string) {
	tab.t.Helper()
	if tab.Eval("typeof axe") == "undefined" {
		_, here, _, _ := runtime.Caller(0)
		axe, err := os.ReadFile(filepath.Join(here, "../../../node_modules/axe-core/axe.min.js"))
		if err != nil {
			Missing(tab.t, "axe-core is not installed: run npm ci")
		}
		tab.Eval(string(axe) + ";0")
	}
	// Preloading would fetch the style sheets, which a strict policy forbids.
	violations := tab.Eval("axe.run(`" + selector + "`" + `, {preload: false, resultTypes: ["violations"]}).then(
		({violations}) => violations.flatMap(v => v.nodes.map(n => "\n" + v.id + " at " + n.target + ": " + n.failureSummary)))`)
	if violations != "" {
		tab.t.Errorf("axe-core: %s", violations)
	}
	if excess := tab.Eval("document.documentElement.scrollWidth - document.documentElement.clientWidth"); excess != "0" {
		tab.t.Errorf("the page is %s pixels wider than the window", excess)
	}
}

// Screenshot saves an element as NAME.png in the directory $DIBS_SCREENSHOTS, if that is set.
// With no selector it saves what the window shows. In Firefox it does nothing.
func (tab *Tab) Screenshot(name, selector string) {
	tab.t.Helper()
	dir := os.Getenv("DIBS_SCREENSHOTS")
	if dir == "" || wantsFirefox(tab.t) {
		return
	}
	shot := chromedp.CaptureScreenshot()
	if selector != "" {
		shot = chromedp.Screenshot(chromedp.CSS(selector))
	}
	png, err := chromedp.Run(tab.ctx, shot)
	tab.check(err)
	tab.check(os.WriteFile(filepath.Join(dir, name+".png"), png, 0o644))
}
