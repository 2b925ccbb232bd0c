package browsertest

import (
	"context"
	"os"
	"sync"
	"testing"
	"unicode/utf16"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
)

var chromium struct {
	once sync.Once
	ctx  context.Context
	stop func()
	err  error
}

func startChromium(path string) {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path),
		chromedp.StartTimeout(patience),
		chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("hide-scrollbars", true),
		chromedp.Flag("accept-lang", "en"),
		// Going back then reloads the page and restores its forms, which is the harder case.
		chromedp.Flag("disable-back-forward-cache", true),
		// Chromium has no sandbox for root.
		chromedp.Flag("no-sandbox", os.Getuid() == 0),
	)
	allocator, release := chromedp.NewExecAllocator(context.Background(), options...)
	chromium.ctx, _ = chromedp.NewContext(allocator)
	chromium.stop = func() {
		_ = chromedp.Cancel(chromium.ctx)
		release()
	}
	chromium.err = chromedp.Do(chromium.ctx)
}

func openChromium(t *testing.T) *Tab {
	t.Helper()
	t.Parallel()
	path := program(t, "chromium")
	chromium.once.Do(func() { startChromium(path) })
	if chromium.err != nil {
		t.Fatalf("starting chromium: %v", chromium.err)
	}

	ctx, closeTab := chromedp.NewContext(chromium.ctx)
	messages := chromedp.Console(ctx)
	watched := make(chan struct{})
	go func() {
		defer close(watched)
		for m, err := range messages {
			if err != nil {
				return
			}
			if m.IsException() || m.Source == "security" {
				t.Errorf("console: %s (%s:%d)", m.Text, m.URL, m.Line+1)
			}
		}
	}()
	t.Cleanup(func() {
		closeTab()
		<-watched
	})

	tab := &Tab{t, ctx, chromiumTab{}}
	// A tab that is not in front gets no focus events otherwise.
	_, err := chromedp.Call(ctx, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	tab.check(err)
	_, err = chromedp.Call(ctx, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: preload})
	tab.check(err)
	tab.Prefer("light", "reduce")
	return tab
}

// chromiumTab is the tab that the context names.
type chromiumTab struct{}

func (chromiumTab) navigate(ctx context.Context, url string) error {
	return chromedp.Do(ctx, chromedp.Navigate(url))
}

func (chromiumTab) resize(ctx context.Context, width, height int64) error {
	return chromedp.Do(ctx, chromedp.EmulateViewport(width, height))
}

func (chromiumTab) press(ctx context.Context, keys string) error {
	return chromedp.Do(ctx, chromedp.KeyEvent(keys))
}

func (chromiumTab) click(ctx context.Context, x, y float64) error {
	return chromedp.Do(ctx, chromedp.MouseClickXY(x, y))
}

func (chromiumTab) evaluate(ctx context.Context, script string) (any, error) {
	return chromedp.Run(ctx, chromedp.Evaluate[any](script, chromedp.EvalAwaitPromise))
}

// Prefer sets prefers-color-scheme and prefers-reduced-motion. It needs Chromium.
func (tab *Tab) Prefer(scheme, motion string) {
	tab.t.Helper()
	_, err := chromedp.Call(tab.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{
			{Name: "prefers-color-scheme", Value: scheme},
			{Name: "prefers-reduced-motion", Value: motion},
		},
	})
	tab.check(err)
}

// Compose shows text at the caret as an input method's unfinished work. It needs Chromium.
func (tab *Tab) Compose(text string) {
	tab.t.Helper()
	end := int64(len(utf16.Encode([]rune(text))))
	_, err := chromedp.Call(tab.ctx, input.ImeSetComposition, input.ImeSetCompositionParams{Text: text, SelectionStart: end, SelectionEnd: end})
	tab.check(err)
}

// Commit ends a composition with text. It needs Chromium.
func (tab *Tab) Commit(text string) {
	tab.t.Helper()
	_, err := chromedp.Call(tab.ctx, input.InsertText, input.InsertTextParams{Text: text})
	tab.check(err)
}
