package web_test

import (
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/dibs/dibs/internal/browsertest"
	"github.com/dibs/dibs/internal/web"
)

// buildReactApp packs the field, installs it in a copy of testdata/react, and returns the folder that Vite builds.
func buildReactApp(t *testing.T) string {
	t.Helper()
	root, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	tools := filepath.Join(root, "node_modules")
	if _, err := os.Stat(filepath.Join(tools, "vite")); err != nil {
		browsertest.Missing(t, "vite is not installed: run npm ci")
	}
	// Node looks for packages in each folder above, so the app finds React without a download.
	above := t.TempDir()
	app := filepath.Join(above, "app")
	if err := os.Symlink(tools, filepath.Join(above, "node_modules")); err != nil {
		t.Fatal(err)
	}
	if err := os.CopyFS(app, os.DirFS("testdata/react")); err != nil {
		t.Fatal(err)
	}
	run := func(program string, args ...string) string {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), program, args...)
		cmd.Dir = app
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", cmd, err, out)
		}
		return strings.TrimSpace(string(out))
	}
	run("npm", "install", "--offline", "--no-audit", "./"+run("npm", "pack", "--offline", "--silent", root))
	run("node", "--input-type=module", "--eval", `import "dibs-field"`) // as a server that renders pages would
	run(filepath.Join(tools, ".bin/tsc"))
	run(filepath.Join(tools, ".bin/vite"), "build")
	return filepath.Join(app, "dist")
}

func TestPackageWorksInAReactForm(t *testing.T) {
	const seen = `$("#seen").textContent`
	app := serve(t, http.FileServer(http.Dir(buildReactApp(t))))
	m := newMock(t, web.Options{})
	m.set("/dibs-field.js", http.StatusBadGateway)
	tab := browsertest.Open(t, app+"/?endpoint="+url.QueryEscape(m.base))

	tab.Click("#name")
	tab.Keys("Alice")
	tab.Expect(validity, "Somebody has alice.")
	tab.Keys(kb.Enter)
	tab.Expect(seen, "alice | database | ")
	tab.Click(".dibs-suggestion")
	tab.Expect(seen, "alice7 | filter | ")
	tab.Click("#send")
	tab.Expect(seen, "alice7 | filter | alice7")

	// React changes the value, and then the scope, with no event.
	tab.Click("#fill")
	tab.Expect(validity, "Somebody has maria.")
	tab.Click("#move")
	tab.Expect(message, "maria is available.")

	m.Close()
	tab.Type("#name", "robin")
	tab.Expect(state, "unknown")
	tab.Keys(kb.Enter)
	tab.Expect(seen, "robin | filter | robin")
}
