package browsertest

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"
	"github.com/coder/websocket"
)

// preferences give Firefox the settings that Open promises, and keep it off the network: tests use only addresses.
const preferences = `
user_pref("ui.prefersReducedMotion", 1);
user_pref("layout.css.prefers-color-scheme.content-override", 1);
user_pref("intl.accept_languages", "en");
user_pref("browser.sessionhistory.max_total_viewers", 0);
user_pref("network.dns.disabled", true);
user_pref("network.proxy.type", 0);
user_pref("fission.autostart", false);
`

// webDriverKeys are the codes of the keys that type no character.
var webDriverKeys = map[string]string{
	kb.Backspace: "\ue003", kb.Tab: "\ue004", kb.Enter: "\ue006", kb.Escape: "\ue00c", kb.End: "\ue010", kb.Home: "\ue011",
	kb.ArrowLeft: "\ue012", kb.ArrowUp: "\ue013", kb.ArrowRight: "\ue014", kb.ArrowDown: "\ue015",
}

var firefox struct {
	parents sync.Map // the names of the tests that called InFirefox
	once    sync.Once
	bidi
	stop func()
	err  error
}

// InFirefox runs tests as subtests of t, with their tabs in Firefox. They run
// one after another, since only the tab in front has the focus.
func InFirefox(t *testing.T, tests ...func(*testing.T)) {
	t.Parallel()
	firefox.parents.Store(t.Name(), true)
	for _, test := range tests {
		name := runtime.FuncForPC(reflect.ValueOf(test).Pointer()).Name()
		t.Run(strings.TrimPrefix(path.Ext(name), ".Test"), test)
	}
}

func wantsFirefox(t *testing.T) bool {
	parent, _, _ := strings.Cut(t.Name(), "/")
	_, found := firefox.parents.Load(parent)
	return found
}

func startFirefox(program string) error {
	profile, err := os.MkdirTemp("", "dibs-firefox-")
	if err != nil {
		return err
	}
	firefox.stop = func() { os.RemoveAll(profile) }
	if err := os.WriteFile(filepath.Join(profile, "user.js"), []byte(preferences), 0o600); err != nil {
		return err
	}
	cmd := exec.Command(program, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0")
	log, err := cmd.StderrPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	firefox.stop = func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		os.RemoveAll(profile)
	}
	giveUp := time.AfterFunc(patience, func() { log.Close() })
	defer giveUp.Stop()
	for lines := bufio.NewScanner(log); lines.Scan(); {
		if url, found := strings.CutPrefix(lines.Text(), "WebDriver BiDi listening on "); found {
			go func() { _, _ = io.Copy(io.Discard, log) }()
			return connectFirefox(url)
		}
	}
	return errors.New("it named no address for WebDriver BiDi")
}

func connectFirefox(url string) (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	firefox.conn, _, err = websocket.Dial(ctx, url+"/session", nil)
	if err != nil {
		return err
	}
	firefox.conn.SetReadLimit(-1)
	return errors.Join(
		firefox.call(ctx, "session.new", object{"capabilities": object{}}, nil),
		firefox.call(ctx, "session.subscribe", object{"events": []string{"log.entryAdded"}}, nil),
		firefox.call(ctx, "script.addPreloadScript", object{"functionDeclaration": "() => " + preload}, nil),
	)
}

func openFirefox(t *testing.T) *Tab {
	t.Helper()
	path := program(t, "firefox", "firefox-esr")
	firefox.once.Do(func() { firefox.err = startFirefox(path) })
	if firefox.err != nil {
		t.Fatalf("starting firefox: %v", firefox.err)
	}
	var created struct{ Context firefoxTab }
	tab := &Tab{t, context.Background(), &created.Context}
	tab.check(tab.within(func(ctx context.Context) error {
		return firefox.call(ctx, "browsingContext.create", object{"type": "tab"}, &created)
	}))
	t.Cleanup(func() {
		tab.check(tab.within(func(ctx context.Context) error {
			return firefox.call(ctx, "browsingContext.close", object{"context": created.Context}, nil)
		}))
		for _, exception := range firefox.exceptions {
			t.Errorf("console: %s", exception)
		}
		firefox.exceptions = nil
	})
	return tab
}

// A firefoxTab is the id of a browsing context.
type firefoxTab string

func (f firefoxTab) navigate(ctx context.Context, url string) error {
	return firefox.call(ctx, "browsingContext.navigate", object{"context": f, "url": url, "wait": "complete"}, nil)
}

func (f firefoxTab) resize(ctx context.Context, width, height int64) error {
	return firefox.call(ctx, "browsingContext.setViewport", object{"context": f, "viewport": object{"width": width, "height": height}}, nil)
}

func (f firefoxTab) press(ctx context.Context, keys string) error {
	var actions []object
	for key := range strings.SplitSeq(keys, "") {
		key = cmp.Or(webDriverKeys[key], key)
		actions = append(actions, object{"type": "keyDown", "value": key}, object{"type": "keyUp", "value": key})
	}
	return f.perform(ctx, "key", actions...)
}

func (f firefoxTab) click(ctx context.Context, x, y float64) error {
	return f.perform(ctx, "pointer", object{"type": "pointerMove", "x": x, "y": y},
		object{"type": "pointerDown", "button": 0}, object{"type": "pointerUp", "button": 0})
}

func (f firefoxTab) perform(ctx context.Context, device string, actions ...object) error {
	source := object{"type": device, "id": device, "actions": actions}
	return firefox.call(ctx, "input.performActions", object{"context": f, "actions": []object{source}}, nil)
}

func (f firefoxTab) evaluate(ctx context.Context, script string) (any, error) {
	var outcome struct {
		Result           object
		ExceptionDetails struct{ Text string }
	}
	params := object{"expression": script, "target": object{"context": f}, "awaitPromise": true}
	if err := firefox.call(ctx, "script.evaluate", params, &outcome); err != nil {
		return nil, err
	}
	if outcome.Result == nil {
		return nil, errors.New(outcome.ExceptionDetails.Text)
	}
	return plain(outcome.Result), nil
}
