package browsertest

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"
)

// patience is how long a page has to reach an expected state. Only a failing test waits that long.
const patience = time.Minute

// preload gives each page the console's $ and $$, and keeps its requests from timing
// out because the machine is busy. A test that wants them to calls expire().
const preload = `{
	window.$ = (selector) => document.querySelector(selector);
	window.$$ = (selector) => [...document.querySelectorAll(selector)];
	const held = [];
	AbortSignal.timeout = () => held[held.push(new AbortController()) - 1].signal;
	window.expire = () => held.splice(0).forEach((c) => c.abort(new DOMException("timed out", "TimeoutError")));
}`

// Tab is one page. Its methods fail the test on any error, and so does an uncaught
// exception or, in Chromium, a breach of the page's Content-Security-Policy.
type Tab struct {
	t      *testing.T
	ctx    context.Context
	driver driver
}

// Open loads url in a new tab, 1200 pixels wide, in light colours and with reduced motion.
// The browser is Chromium, unless the test runs under [InFirefox]. Open may make the test
// parallel, so call it once a test.
func Open(t *testing.T, url string) *Tab {
	t.Helper()
	open := openChromium
	if wantsFirefox(t) {
		open = openFirefox
	}
	tab := open(t)
	tab.Resize(1200, 800)
	tab.Go(url)
	return tab
}

func (tab *Tab) check(err error) {
	tab.t.Helper()
	if err != nil {
		tab.t.Fatal(err)
	}
}

func (tab *Tab) within(action func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(tab.ctx, patience)
	defer cancel()
	return action(ctx)
}

// Go loads url.
func (tab *Tab) Go(url string) {
	tab.t.Helper()
	tab.check(tab.within(func(ctx context.Context) error { return tab.driver.navigate(ctx, url) }))
}

// Resize sets the viewport.
func (tab *Tab) Resize(width, height int64) {
	tab.t.Helper()
	tab.check(tab.within(func(ctx context.Context) error { return tab.driver.resize(ctx, width, height) }))
}

// Keys presses keys on whatever has the focus.
func (tab *Tab) Keys(keys string) {
	tab.t.Helper()
	tab.check(tab.within(func(ctx context.Context) error { return tab.driver.press(ctx, keys) }))
}

// Type replaces an input's text, key by key.
func (tab *Tab) Type(selector, keys string) {
	tab.t.Helper()
	tab.Eval(fmt.Sprintf("$(%q).focus(), $(%[1]q).select()", selector))
	tab.Keys(keys)
}

// Click clicks the middle of an element with the mouse, so it misses one that is covered.
func (tab *Tab) Click(selector string) {
	tab.t.Helper()
	tab.Expect(fmt.Sprintf("$(%q)?.checkVisibility()", selector), "true")
	var x, y float64
	_, err := fmt.Sscan(tab.Eval(fmt.Sprintf(`{
		$(%q).scrollIntoView({block: "nearest", behavior: "instant"});
		const box = $(%[1]q).getBoundingClientRect();
		(box.x + box.width / 2) + " " + (box.y + box.height / 2)
	}`, selector)), &x, &y)
	tab.check(err)
	tab.check(tab.within(func(ctx context.Context) error { return tab.driver.click(ctx, x, y) }))
}

// Eval runs a script, which may use $ and $$, and returns its
// value as text. An array's items are joined by commas.
func (tab *Tab) Eval(script string) string {
	tab.t.Helper()
	value, err := tab.eval(script)
	tab.check(err)
	return value
}

func (tab *Tab) eval(script string) (string, error) {
	var value any
	err := tab.within(func(ctx context.Context) (err error) {
		value, err = tab.driver.evaluate(ctx, script)
		return err
	})
	if err != nil {
		return "", fmt.Errorf("%.200s: %w", script, err)
	}
	items, ok := value.([]any)
	if !ok {
		items = []any{value}
	}
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = fmt.Sprint(item)
	}
	return strings.Join(texts, ","), nil
}

// Expect waits until a script's value is want.
func (tab *Tab) Expect(script, want string) {
	tab.t.Helper()
	tab.await(script, want, func(got string) bool { return got == want })
}

// ExpectText waits until an element's visible text contains want.
func (tab *Tab) ExpectText(selector, want string) {
	tab.t.Helper()
	tab.await(fmt.Sprintf("$(%q).innerText", selector), want, func(got string) bool { return strings.Contains(got, want) })
}

func (tab *Tab) await(script, want string, matches func(string) bool) {
	tab.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
		got, err := tab.eval(script)
		if err == nil && matches(got) {
			return
		}
		if time.Now().After(deadline) {
			tab.check(err)
			tab.t.Fatalf("%s\n got: %s\nwant: %s", script, got, want)
		}
	}
}
