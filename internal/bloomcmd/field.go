package bloomcmd

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/dibs/dibs/internal/cli"
)

// A keyField is the values of --field and --delimiter: which part of a line is its key.
type keyField struct {
	number    int // from 1; 0 for the whole line
	delimiter string
}

func (f *keyField) addFlags(cmd *cobra.Command) {
	cmd.Flags().IntVar(&f.number, "field", 0, "the key is field `N` of each line, from 1 (default: the whole line, or 1 with --delimiter)")
	cmd.Flags().StringVar(&f.delimiter, "delimiter", "", "`text` between fields; quotes mean nothing (default: a tab)")
}

// open opens the lines at path, or standard input for "-".
func (f keyField) open(cmd *cobra.Command, path string) (*keySource, error) {
	given := cmd.Flags().Changed
	switch {
	case given("field") && f.number < 1:
		return nil, fmt.Errorf("--field counts from 1, and cannot be %d", f.number)
	case given("delimiter") && f.delimiter == "":
		return nil, errors.New("--delimiter is empty")
	case given("delimiter"):
		f.number = max(f.number, 1)
	}
	s := &keySource{field: f.number, delimiter: []byte(f.delimiter), assumed: f.delimiter == ""}
	if s.assumed || f.delimiter == `\t` {
		s.delimiter = []byte{'\t'}
	}
	var err error
	s.Input, err = cli.OpenInput(cmd, path)
	return s, err
}

// openFor opens the keys for the filter that is to be read from filterPath.
func (f keyField) openFor(cmd *cobra.Command, filterPath, path string) (*keySource, error) {
	if filterPath == "-" && path == "-" {
		return nil, errors.New("the filter and the keys cannot both come from standard input")
	}
	return f.open(cmd, path)
}

// A keySource is lines, each of which holds a key.
type keySource struct {
	*cli.Input
	field     int
	delimiter []byte
	assumed   bool // the delimiter is the default
}

// each passes use the lines and their keys in batches, which are valid only during its call.
func (s *keySource) each(cmd *cobra.Command, label string, use func(lines, keys [][]byte) error) error {
	return s.EachBatch(cmd.Context(), label, s.cutter(use))
}

// cutter makes a user of lines, for one goroutine, out of a user of keys.
func (s *keySource) cutter(use func(lines, keys [][]byte) error) func(lines [][]byte) error {
	var keys [][]byte
	return func(lines [][]byte) error {
		if s.field == 0 {
			return use(lines, lines)
		}
		keys = keys[:0]
		for i, line := range lines {
			key, err := s.cut(line)
			if err != nil {
				return errors.Join(use(lines[:i], keys), err)
			}
			keys = append(keys, key)
		}
		return use(lines, keys)
	}
}

// cut returns the key of a line. That of an empty line is empty.
func (s *keySource) cut(line []byte) ([]byte, error) {
	const shown = 80
	key, rest, more := bytes.Cut(line, s.delimiter)
	if !more && s.assumed && len(line) > 0 {
		return nil, fmt.Errorf("%s: the line %.*q has no tab; give --delimiter", s.Name, shown, line)
	}
	for n := 1; n < s.field && len(line) > 0; n++ {
		if !more {
			return nil, fmt.Errorf("%s: the line %.*q has no field %d", s.Name, shown, line, s.field)
		}
		key, rest, more = bytes.Cut(rest, s.delimiter)
	}
	return key, nil
}
