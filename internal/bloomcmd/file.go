package bloomcmd

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/dibs/dibs/bloom"
	"github.com/dibs/dibs/internal/atomicfile"
	"github.com/dibs/dibs/internal/cli"
)

// A filterSet is a filter of any kind, as the commands use it.
type filterSet interface {
	bloom.Querier[[]byte]
	io.WriterTo
	EstimatedKeys() uint64
	EstimatedRate() float64
}

// A filterFormat is the value of --format.
type filterFormat string

const (
	filterFormatDibs          filterFormat = "dibs"
	filterFormatGuava         filterFormat = "guava"
	filterFormatBitsAndBlooms filterFormat = "bits-and-blooms"
)

func (f *filterFormat) addFlag(cmd *cobra.Command) {
	*f = filterFormatDibs
	cmd.Flags().Var(f, "format", "of the filter file: dibs, guava or bits-and-blooms")
}

func (f *filterFormat) String() string { return string(*f) }
func (f *filterFormat) Type() string   { return "format" }

func (f *filterFormat) Set(text string) error {
	switch *f = filterFormat(text); *f {
	case filterFormatDibs, filterFormatGuava, filterFormatBitsAndBlooms:
		return nil
	}
	return errors.New("want dibs, guava or bits-and-blooms")
}

func (f *filterFormat) read(r io.Reader) (filterSet, error) {
	switch *f {
	case filterFormatGuava:
		return bloom.ReadGuava[[]byte](r)
	case filterFormatBitsAndBlooms:
		return bloom.ReadBitsAndBlooms[[]byte](r)
	}
	set, err := bloom.ReadAny[[]byte](r)
	if err != nil {
		return nil, hintAtFormat(err)
	}
	return set.(filterSet), nil
}

func hintAtFormat(err error) error {
	if errors.Is(err, bloom.ErrFormat) {
		return fmt.Errorf("%w (another library's file needs --format)", err)
	}
	return err
}

// write takes any kind for our own format, and only the classic kind for another.
func (f *filterFormat) write(w io.Writer, set filterSet) (err error) {
	switch *f {
	case filterFormatGuava:
		_, err = set.(*bloom.Classic[[]byte]).WriteGuava(w)
	case filterFormatBitsAndBlooms:
		_, err = set.(*bloom.Classic[[]byte]).WriteBitsAndBlooms(w)
	default:
		_, err = set.WriteTo(w)
	}
	return err
}

// load reads the filter at path, or on standard input for "-".
func (f *filterFormat) load(cmd *cobra.Command, path string) (filterSet, error) {
	file, err := cli.OpenInput(cmd, path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	progress := cli.NewProgressReader(cmd.ErrOrStderr(), "loading", file.Reader)
	defer progress.Finish()

	r := bufio.NewReader(progress)
	set, err := f.read(r)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file.Name, err)
	}
	// Other libraries' formats have no checksum, so this is the best sign of a wrong one.
	if _, err := r.Peek(1); err == nil {
		return nil, fmt.Errorf("%s: more data follows the filter; is it in the %s format?", file.Name, *f)
	}
	return set, nil
}

// save writes the filter that produce returns to path, or to standard output for "-". It claims the path before it calls
// produce, so that a bad path shows at once, and two commands that change one file take turns.
func (f *filterFormat) save(cmd *cobra.Command, path string, produce func() (filterSet, error)) error {
	var set filterSet
	fill := func(w io.Writer) (err error) {
		if cli.IsTerminal(w) {
			return errors.New("a filter is binary; write it to a file or a pipe")
		}
		if set, err = produce(); err != nil {
			return err
		}
		if err := f.write(w, set); err != nil {
			return err
		}
		return context.Cause(cmd.Context())
	}
	if path == "-" {
		return fill(cmd.OutOrStdout())
	}
	if err := replaceFilterFile(cmd, path, fill); err != nil || !cli.WantsJSON(cmd) {
		return err
	}
	return describeFilter(path, set).print(cmd)
}

// change saves the filter at args[0] after apply has given it the keys at args[1].
func (f *filterFormat) change(cmd *cobra.Command, args []string, field keyField, apply func(filterSet, *keySource) error) error {
	keys, err := field.openFor(cmd, args[0], args[1])
	if err != nil {
		return err
	}
	defer keys.Close()
	return f.save(cmd, args[0], func() (filterSet, error) {
		set, err := f.load(cmd, args[0])
		if err != nil {
			return nil, err
		}
		return set, apply(set, keys)
	})
}

func isFileAt(info fs.FileInfo, path string) bool {
	other, err := os.Stat(path)
	return err == nil && os.SameFile(info, other)
}

// replaceFilterFile keeps an old file's permissions, and any symbolic link to it.
func replaceFilterFile(cmd *cobra.Command, path string, fill func(io.Writer) error) error {
	perm := fs.FileMode(0o644)
	if cmd.Flags().Changed("seed") {
		perm = 0o600 // the file gives the seed away
	}
	if info, err := os.Stat(path); err == nil {
		if !info.Mode().IsRegular() { // such as /dev/null or a pipe, which a rename would destroy
			device, err := os.OpenFile(path, os.O_WRONLY, 0)
			if err != nil {
				return err
			}
			return errors.Join(fill(device), device.Close())
		}
		perm = info.Mode().Perm()
		if path, err = filepath.EvalSymlinks(path); err != nil {
			return err
		}
	}
	return atomicfile.WriteContext(cmd.Context(), path, perm, fill)
}
