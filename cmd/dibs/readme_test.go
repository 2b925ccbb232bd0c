package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/dibs/dibs/internal/pgtest"
)

const checkout = "../.."

func readPage(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func codeBlocks(t *testing.T, text, language string) (blocks []string) {
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(text, -1) {
		blocks = append(blocks, match[1])
	}
	if len(blocks) == 0 {
		t.Fatalf("the page has no %s block", language)
	}
	return blocks
}

func stdoutOf(t *testing.T, dir string, command ...string) string {
	t.Helper()
	cmd := exec.Command(command[0], command[1:]...)
	var stderr strings.Builder
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%q: %v\n%s", command, err, &stderr)
	}
	return strings.TrimSpace(string(out))
}

// The README's commands and programs run in one folder, in order, and print what it says that they print.
func TestTheReadmeIsTrue(t *testing.T) {
	for _, program := range []string{"sh", "curl"} {
		if _, err := exec.LookPath(program); err != nil {
			pgtest.Missing(t, err)
		}
	}
	readme := readPage(t, filepath.Join(checkout, "README.md"))
	dir, url := t.TempDir(), ""
	for _, step := range strings.Split("\n"+codeBlocks(t, readme, "console")[0], "\n$ ")[1:] {
		command, want, _ := strings.Cut(step, "\n")
		if flags, ok := strings.CutPrefix(command, "dibs serve "); ok {
			s, err := startServer(dir, nil, strings.Fields(strings.TrimSuffix(flags, "&"))...)
			if err != nil {
				t.Fatal(err)
			}
			defer s.kill()
			url = s.url
			continue
		}
		command = strings.ReplaceAll(command, "http://127.0.0.1:8080", url)
		if got := stdoutOf(t, dir, "sh", "-c", command); got != strings.TrimSpace(want) {
			t.Errorf("%s\n got %s\nwant %s", command, got, want)
		}
	}

	for _, source := range codeBlocks(t, readme, "go") {
		file, program := filepath.Join(dir, "main.go"), filepath.Join(dir, "program.exe")
		if err := os.WriteFile(file, []byte(source), 0o600); err != nil {
			t.Fatal(err)
		}
		var want []string
		for _, match := range regexp.MustCompile(`Println.* // (.*)`).FindAllStringSubmatch(source, -1) {
			want = append(want, match[1])
		}
		stdoutOf(t, checkout, "go", "build", "-o", program, file)
		if got := stdoutOf(t, dir, program); got != strings.Join(want, "\n") {
			t.Errorf("got %q, want %q from\n%s", got, want, source)
		}
	}
}

func TestLinksInTheDocsLeadSomewhere(t *testing.T) {
	pages, _ := filepath.Glob(filepath.Join(checkout, "docs", "*.md"))
	for _, page := range append(pages, filepath.Join(checkout, "README.md"), filepath.Join(checkout, "CHANGELOG.md")) {
		text := regexp.MustCompile("(?s)```.*?```|`[^`]*`").ReplaceAllString(readPage(t, page), "") // f[T](x) is no link
		for _, link := range regexp.MustCompile(`\]\(([\w./-]*)(?:#([\w-]+))?\)`).FindAllStringSubmatch(text, -1) {
			target := page
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s links to %s, which does not exist", page, link[1])
			} else if link[2] != "" && !slices.Contains(anchors(readPage(t, target)), link[2]) {
				t.Errorf("%s links to %s#%s, which is no heading", page, link[1], link[2])
			}
		}
	}
}

func anchors(page string) (list []string) {
	punctuation := regexp.MustCompile(`[^\w -]`)
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(page, -1) {
		list = append(list, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-"))
	}
	return list
}
