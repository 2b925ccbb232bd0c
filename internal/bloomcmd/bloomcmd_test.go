package bloomcmd

import (
	"bufio"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"

	"github.com/dibs/dibs/internal/cli"
	"github.com/dibs/dibs/internal/cli/clitest"
)

// run stands in for the program dibs.
func run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := &cobra.Command{Use: "dibs"}
	root.PersistentFlags().Bool("json", false, "")
	root.AddCommand(New())
	return cli.Run(ctx, root, args, stdin, stdout, stderr)
}

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"dibs": func() {
		os.Exit(run(context.Background(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
	}})
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 filepath.Join("testdata", "script"),
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("GORACE", "atexit_sleep_ms=0") // or under -race each command takes a second to exit
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": clitest.Exits,

			// hexcmp FILE HEX compares a binary file.
			"hexcmp": func(ts *testscript.TestScript, _ bool, args []string) {
				if got := hex.EncodeToString([]byte(ts.ReadFile(args[0]))); got != args[1] {
					ts.Fatalf("%s holds %s", args[0], got)
				}
			},

			// check KIND queries KIND.bloom for mixed.txt, before and after adding it.
			"check": func(ts *testscript.TestScript, _ bool, args []string) {
				expect := func(pattern, command string, rest ...string) {
					ts.Check(ts.Exec("dibs", append([]string{"bloom", command, args[0] + ".bloom"}, rest...)...))
					if got := ts.ReadFile("stdout"); !regexp.MustCompile(pattern).MatchString(got) {
						ts.Fatalf("%s printed %q, want %q", command, got, pattern)
					}
				}
				expect("^kind +"+args[0], "info")
				expect("^cherry\napple\n$", "query", "mixed.txt")
				expect(`^mango\tabsent\tpositions \[\d.*\tclear \[\d.*\n$`, "query", "mixed.txt", "--absent", "--explain")
				expect("^$", "add", "mixed.txt")
				expect("^cherry\nmango\napple\n$", "query", "mixed.txt")
			},
		},
	})
}

// runBloom runs dibs bloom in this process.
func runBloom(t *testing.T, wantStatus int, stdin io.Reader, args ...string) (stdout, stderr string) {
	t.Helper()
	var out, errs strings.Builder
	if status := run(t.Context(), append([]string{"bloom"}, args...), stdin, &out, &errs); status != wantStatus {
		t.Errorf("%v: exit status %d, want %d\n%s", args, status, wantStatus, &errs)
	}
	return out.String(), errs.String()
}

func numberedLines(prefix string, n int) string {
	var b strings.Builder
	for i := range n {
		fmt.Fprintf(&b, "%s%d\n", prefix, i)
	}
	return b.String()
}

func TestReadsFilesAsPeopleSaveThem(t *testing.T) {
	small := "Jürgen\n用户\n\nlast\n"
	large := numberedLines("key", 50_000) + strings.Repeat("long", 100_000) + "\n" + small // crosses blocks
	for _, clean := range []string{small, large} {
		crlf := strings.ReplaceAll(clean, "\n", "\r\n")
		utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
		if err != nil {
			t.Fatal(err)
		}
		path := filepath.Join(t.TempDir(), "f")
		runBloom(t, 0, strings.NewReader(clean), "build", "-o", path, "-")
		want, _ := os.ReadFile(path)
		for name, text := range map[string]string{
			"CRLF": crlf, "BOM": "\ufeff" + clean, "UTF-16": utf16, "no last line end": strings.TrimSuffix(crlf, "\r\n"),
		} {
			trickle := iotest.DataErrReader
			if clean == small {
				trickle = iotest.OneByteReader
			}
			if got, _ := runBloom(t, 0, trickle(strings.NewReader(text)), "build", "-o", "-", "-"); got != string(want) {
				t.Errorf("%s: another filter", name)
			}
			if got, _ := runBloom(t, 0, trickle(strings.NewReader(text)), "query", path, "-"); got != clean {
				t.Errorf("%s: query printed %d bytes, want %d", name, len(got), len(clean))
			}
		}
	}
}

func TestKeepsBytesThatAreNotUTF8(t *testing.T) {
	path, keys := filepath.Join(t.TempDir(), "f"), "\xfcber\n\xff\x00\n"
	runBloom(t, 0, strings.NewReader(keys), "build", "-o", path, "-")
	if got, _ := runBloom(t, 0, strings.NewReader(keys), "query", path, "-"); got != keys {
		t.Errorf("got %q", got)
	}
}

func TestRefusesWhatIsNotLines(t *testing.T) {
	for want, in := range map[string]io.Reader{
		"lone CR":            strings.NewReader("apple\rbanana\r"),
		"gzip":               strings.NewReader("\x1f\x8b\x08\x00apple\n"),
		"longer than 16 MiB": strings.NewReader(strings.Repeat("x", cli.MaxLine+1) + "\n"),
		"closed pipe":        io.MultiReader(strings.NewReader("apple\nban"), iotest.ErrReader(io.ErrClosedPipe)),
	} {
		dir := t.TempDir()
		_, stderr := runBloom(t, 2, in, "build", "-n", "10", "-o", filepath.Join(dir, "f"), "-")
		if left, _ := os.ReadDir(dir); !strings.Contains(stderr, want) || len(left) > 0 {
			t.Errorf("want %q, got %q and the files %v", want, stderr, left)
		}
	}
}

func TestWarnsWithTheRateThatResults(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f")
	_, stderr := runBloom(t, 0, strings.NewReader(numberedLines("key", 3000)), "build", "-n", "1000", "-o", path, "-")
	match := regexp.MustCompile(`3000 keys.* exceed -n 1000; the false-positive rate is (\S+)`).FindStringSubmatch(stderr)
	if match == nil {
		t.Fatalf("warned %q", stderr)
	}
	stated, _ := strconv.ParseFloat(match[1], 64)
	passed, _ := runBloom(t, 0, strings.NewReader(numberedLines("other", 20_000)), "query", path, "-")
	if measured := float64(strings.Count(passed, "\n")) / 20_000; measured < 0.95*stated || measured > 1.05*stated {
		t.Errorf("stated a rate of %g, measured %g", stated, measured)
	}
	if _, stderr := runBloom(t, 0, strings.NewReader("one more"), "add", path, "-"); !strings.Contains(stderr, "exceed the capacity of 1000") {
		t.Errorf("add warned %q", stderr)
	}
}

func TestQueryAnswersEachLineAsItComesAndCanBeStopped(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f")
	runBloom(t, 0, strings.NewReader("a\nb\n"), "build", "-o", path, "-")
	stdin, keys := io.Pipe()
	defer keys.Close()
	answers, stdout := io.Pipe()
	ctx, interrupt := context.WithCancel(t.Context())
	status := make(chan int)
	go func() { status <- run(ctx, []string{"bloom", "query", path, "-"}, stdin, stdout, io.Discard) }()
	for _, key := range []string{"a\n", "b\n"} {
		fmt.Fprint(keys, key)
		if got, err := bufio.NewReader(answers).ReadString('\n'); got != key {
			t.Errorf("got %q, %v", got, err)
		}
	}
	interrupt()
	if got := <-status; got != 2 {
		t.Errorf("exit status %d", got)
	}
}

func TestAddsAtOnceLoseNoKeys(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f")
	runBloom(t, 0, strings.NewReader(""), "build", "-n", "100000", "-o", path, "-")
	var adders sync.WaitGroup
	var all strings.Builder
	for i := range 6 {
		keys := numberedLines(fmt.Sprint("adder", i, "-"), 100)
		all.WriteString(keys)
		adders.Go(func() { runBloom(t, 0, strings.NewReader(keys), "add", path, "-") })
	}
	adders.Wait()
	runBloom(t, 1, strings.NewReader(all.String()), "query", "--absent", path, "-")
}

func TestKeepsLinksAndPermissions(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs Unix permissions")
	}
	dir := t.TempDir()
	path, link := filepath.Join(dir, "f"), filepath.Join(dir, "link")
	runBloom(t, 0, strings.NewReader("a"), "build", "-n", "100", "--seed", "7", "-o", path, "-")
	if err := os.Symlink(path, link); err != nil {
		t.Fatal(err)
	}
	runBloom(t, 0, strings.NewReader("b"), "add", link, "-")
	runBloom(t, 0, strings.NewReader("b"), "query", path, "-")
	info, err := os.Stat(path)
	if err != nil {
		t.Fatal(err)
	}
	if files, _ := os.ReadDir(dir); info.Mode().Perm() != 0o600 || len(files) != 2 {
		t.Errorf("mode %v, files %v", info.Mode(), files)
	}
}

func TestUniqPrintsLinesAsTheyComeAndForgets(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stdin, lines := io.Pipe()
		printed, stdout := io.Pipe()
		go run(t.Context(), []string{"bloom", "uniq", "-n", "10", "--window", "1m", "-"}, stdin, stdout, io.Discard)
		defer lines.Close()
		burst := numberedLines("burst", 5000)
		for _, step := range []struct {
			wait     time.Duration
			in, want string
		}{
			{0, "a\nb\na\n", "a\nb\n"},
			{59 * time.Second, "c\n" + burst, "c\n" + burst},
			{time.Minute, "c\n" + burst + "d\n", "d\n"},
			{time.Second, "c\nb\n", "b\n"},
			{2 * time.Minute, "b\nc\n", "b\nc\n"},
		} {
			time.Sleep(step.wait)
			go fmt.Fprint(lines, step.in)
			got := make([]byte, len(step.want))
			if _, err := io.ReadFull(printed, got); err != nil || string(got) != step.want {
				t.Fatalf("printed %.40q, want %.40q (%v)", got, step.want, err)
			}
			synctest.Wait()
		}
	})
}

func TestUniqGrowsAndStopsRatherThanDropLines(t *testing.T) {
	lines := numberedLines("line", 100_000)
	if got, _ := runBloom(t, 0, strings.NewReader(lines+lines), "uniq", "-n", "100", "-p", "1e-12", "-"); got != lines {
		t.Errorf("printed %d bytes of %d", len(got), len(lines))
	}
	got, stderr := runBloom(t, 2, strings.NewReader(lines), "uniq", "-n", "100", "-p", "1e-14", "-")
	if !strings.HasPrefix(lines, got) || !strings.Contains(stderr, "too many distinct lines") {
		t.Errorf("printed %d bytes, and %q", len(got), stderr)
	}
}

func TestBuildIsTheSameOnAnyNumberOfCores(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	lines := numberedLines("key", 200_000)
	one, _ := runBloom(t, 0, strings.NewReader(lines), "build", "-p", "1e-5", "-o", "-", "-")
	runtime.GOMAXPROCS(6)
	if six, _ := runBloom(t, 0, strings.NewReader(lines), "build", "-p", "1e-5", "-o", "-", "-"); six != one {
		t.Error("the filters differ")
	}
}

func TestQueryVerifiesALargeFilterWhenAskedOrWorthIt(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f")
	runBloom(t, 0, strings.NewReader("a\n"), "build", "-n", "14e6", "-o", path, "-")
	runBloom(t, 0, strings.NewReader("a\n"), "query", "--verify", path, "-")
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	_, err = file.WriteAt([]byte("damage"), 1000)
	if err := errors.Join(err, file.Close()); err != nil {
		t.Fatal(err)
	}
	runBloom(t, 0, strings.NewReader("a\n"), "query", path, "-")
	_, asked := runBloom(t, 2, strings.NewReader(""), "query", "--verify", path, "-")
	_, worthIt := runBloom(t, 2, strings.NewReader(numberedLines("key", 5000)), "query", path, "-")
	if !strings.Contains(asked, "checksum") || worthIt != asked {
		t.Errorf("%q and %q", asked, worthIt)
	}
}
