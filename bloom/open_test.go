package bloom

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

func TestOpenMapsEveryKind(t *testing.T) {
	path := filepath.Join(t.TempDir(), "filter")
	for _, s := range oneOfEachKind(80) {
		file := fileOf(s)
		made(0, os.WriteFile(path, file, 0o400))
		f := made(Open[string](path))
		if passed(f, goldenKeys) != len(goldenKeys) || passed(f, numbered("other", 100)) > 15 || f.Info() != s.Info() || f.Verify() != nil {
			t.Errorf("%T: wrong answers", s)
		}
		if err := errors.Join(f.Close(), f.Close(), os.Remove(path)); err != nil || !f.MayContain("other") {
			t.Errorf("%T once closed: %v", s, err)
		}
	}
}

func TestOpenChecksAllButTheTable(t *testing.T) {
	path, file := filepath.Join(t.TempDir(), "filter"), fileOf(made(New[string](80, 0.01)))
	if _, err := Open[string](path); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("no file: %v", err)
	}
	if _, err := Open[string](filepath.Dir(path)); err == nil {
		t.Error("opened a directory")
	}
	altered := func(at int) []byte {
		b := []byte(string(file))
		b[at]++
		return b
	}
	for name, data := range map[string][]byte{"empty": nil, "cut": file[:len(file)-1], "longer": append(file, 0), "seed": altered(16)} {
		made(0, os.WriteFile(path, data, 0o600))
		if _, err := Open[string](path); !errors.Is(err, ErrCorrupt) {
			t.Errorf("%s: %v", name, err)
		}
	}
	made(0, os.WriteFile(path, altered(headerSize), 0o600))
	f := made(Open[string](path))
	defer f.Close()
	if err := f.Verify(); !errors.Is(err, ErrCorrupt) {
		t.Errorf("a damaged table: %v", err)
	}
}
