package atomicfile

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
)

func text(s string) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.WriteString(w, s)
		return err
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// expect checks the file's content, and the names of the others in its folder.
func expect(t *testing.T, path, content string, others ...string) {
	t.Helper()
	got, err := os.ReadFile(path)
	check(t, err)
	files, err := os.ReadDir(filepath.Dir(path))
	check(t, err)
	var names []string
	for _, f := range files {
		names = append(names, f.Name())
	}
	if string(got) != content || !slices.Equal(names, append(others, filepath.Base(path))) {
		t.Errorf("it holds %q, among the files %v", got, names)
	}
}

func TestAFailedWriteLeavesTheOldFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f")
	check(t, Write(path, 0o600, text("old")))
	if err := Write(path, 0o600, func(w io.Writer) error { return errors.Join(text("new")(w), io.ErrNoProgress) }); !errors.Is(err, io.ErrNoProgress) {
		t.Error(err)
	}
	expect(t, path, "old")
}

func TestWriteRemovesOnlyItsOwnLeftovers(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{".f.123.tmp", ".f.lock", ".f.2.123.tmp", ".f.notes.tmp"} {
		check(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
	}
	check(t, Write(filepath.Join(dir, "f"), 0o600, text("new")))
	expect(t, filepath.Join(dir, "f"), "new", ".f.2.123.tmp", ".f.notes.tmp")
}

func TestAKilledWriterLeavesNothingForLong(t *testing.T) {
	const variable = "ATOMICFILE_TEST_PATH"
	if path := os.Getenv(variable); path != "" {
		check(t, Write(path, 0o600, func(w io.Writer) error {
			check(t, text("half")(w))
			fmt.Println("writing")
			_, err := io.ReadAll(os.Stdin)
			return errors.Join(err, errors.New("not killed"))
		}))
	}
	path := filepath.Join(t.TempDir(), "f")
	check(t, Write(path, 0o600, text("old")))
	writer := exec.Command(os.Args[0], "-test.run", t.Name())
	writer.Env = append(os.Environ(), variable+"="+path)
	_, err := writer.StdinPipe()
	check(t, err)
	out, err := writer.StdoutPipe()
	check(t, errors.Join(err, writer.Start()))
	_, err = bufio.NewReader(out).ReadString('\n')
	RemoveLeftovers(path)
	_, lockErr := os.Stat(beside(path, "lock")) // a writer at work is left alone
	check(t, errors.Join(err, lockErr, writer.Process.Kill()))
	_ = writer.Wait()

	RemoveLeftovers(path)
	expect(t, path, "old")
}
