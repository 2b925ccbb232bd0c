// Package browsertest drives pages in headless Chromium and Firefox, for tests.
package browsertest

import (
	"context"
	"os"
	"os/exec"
	"testing"
)

// A driver is one tab of either browser.
type driver interface {
	navigate(ctx context.Context, url string) error
	resize(ctx context.Context, width, height int64) error
	press(ctx context.Context, keys string) error
	click(ctx context.Context, x, y float64) error
	// evaluate returns a script's value as encoding/json would decode it.
	evaluate(ctx context.Context, script string) (any, error)
}

// Main runs the tests, then closes the browsers that they started. A test binary
// has one of each, since starting it costs more than most tests. Call it from TestMain.
func Main(m *testing.M) {
	m.Run()
	for _, stop := range []func(){chromium.stop, firefox.stop} {
		if stop != nil {
			stop()
		}
	}
}

// program finds the first of names that is on PATH.
func program(t *testing.T, names ...string) string {
	t.Helper()
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	Missing(t, names[0]+" is not on PATH")
	return ""
}

// Missing skips a test for want of a tool, except in CI, which must run them all.
func Missing(t *testing.T, why string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatal(why)
	}
	t.Skip(why)
}
