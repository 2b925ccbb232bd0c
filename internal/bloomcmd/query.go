package bloomcmd

import (
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/dibs/dibs/bloom"
	"github.com/dibs/dibs/internal/cli"
)

const (
	// A filter of up to smallFilter bytes is verified in a few milliseconds.
	smallFilter = 16 << 20
	// pageSize is the least that the system reads of a file.
	pageSize = 4096
)

type query struct {
	absent, explain, verify, asJSON bool
	format                          filterFormat
	field                           keyField

	path   string
	filter bloom.Querier[[]byte]
	// unverified is the filter, while it is a mapped file that has not been verified.
	unverified *bloom.File[[]byte]
	asked      uint64
}

func newQueryCommand() *cobra.Command {
	var q query
	cmd := &cobra.Command{
		Use:   "query FILTER FILE|-",
		Short: "Print the lines that a filter may contain",
		Long: `Print the lines that a filter may contain, or with --absent those that it surely does
not, in the order of the input. The exit status is 1 if no line is printed.

A few lookups in a filter of more than 16 MiB read only the pages that they need, and
so cannot notice damage to it. --verify always reads and checks all of it first.`,
		Example: `  dibs bloom query words.bloom candidates.txt
  echo mango | dibs bloom query --absent --explain words.bloom -`,
		Args: cli.Operands(cobra.ExactArgs(2)),
		RunE: func(cmd *cobra.Command, args []string) error {
			keys, err := q.field.openFor(cmd, args[0], args[1])
			if err != nil {
				return err
			}
			defer keys.Close()
			q.path, q.asJSON = args[0], cli.WantsJSON(cmd)
			if err := q.open(cmd); err != nil {
				return err
			}
			if file, ok := q.filter.(io.Closer); ok {
				defer file.Close()
			}
			return q.run(cmd, keys)
		},
	}
	cmd.Flags().BoolVar(&q.absent, "absent", false, "print the lines that are surely absent")
	cmd.Flags().BoolVar(&q.explain, "explain", false, "show each printed line's positions, and which of them are clear")
	cmd.Flags().BoolVar(&q.verify, "verify", false, "check the whole filter first, however large it is")
	q.format.addFlag(cmd)
	q.field.addFlags(cmd)
	return cmd
}

// open maps a large file, and loads anything else.
func (q *query) open(cmd *cobra.Command) (err error) {
	info, err := os.Stat(q.path)
	large := q.path != "-" && err == nil && info.Mode().IsRegular() && info.Size() > smallFilter
	if large && q.format == filterFormatDibs && !q.explain {
		q.unverified, err = bloom.Open[[]byte](q.path)
		q.filter = q.unverified
		return hintAtFormat(err)
	}
	if q.filter, err = q.format.load(cmd, q.path); err != nil {
		return err
	}
	if _, ok := q.filter.(positioned); q.explain && !ok {
		return fmt.Errorf("--explain shows bits, and a %s filter has none that belong to one key", q.filter.Info().Kind)
	}
	return nil
}

// verifyIfDue verifies the file once there have been as many lookups as it has pages: they read most of it anyway.
func (q *query) verifyIfDue() error {
	file := q.unverified
	if file == nil || !q.verify && q.asked < file.Info().Bits/8/pageSize {
		return nil
	}
	q.unverified = nil
	if err := file.Verify(); err != nil {
		return fmt.Errorf("%s: %w", q.path, err)
	}
	return nil
}

func (q *query) run(cmd *cobra.Command, source *keySource) error {
	if err := q.verifyIfDue(); err != nil {
		return err
	}
	var (
		out    = lineOutput(cmd, source)
		maybe  []bool
		text   []byte
		result = cli.ErrNo
	)
	err := source.each(cmd, "querying", func(lines, keys [][]byte) error {
		q.asked += uint64(len(keys))
		if err := q.verifyIfDue(); err != nil {
			return err
		}
		maybe = slices.Grow(maybe[:0], len(keys))[:len(keys)]
		q.filter.MayContainAll(keys, maybe)
		if text = text[:0]; q.explain || q.asJSON {
			for i, key := range keys {
				if maybe[i] != q.absent {
					text = q.appendAnswer(text, lines[i], key)
				}
			}
		} else {
			text = appendLines(text, linesWhere(lines, maybe, !q.absent))
		}
		if len(text) == 0 {
			return nil
		}
		result = nil
		_, err := out.Write(text)
		return err
	})
	if err != nil {
		return err
	}
	return result
}

type answer struct {
	Key        string   `json:"key"`
	Line       string   `json:"line,omitempty"` // if the key is only a part of it
	MayContain bool     `json:"may_contain"`
	Positions  []uint64 `json:"positions,omitempty"`
	Clear      []uint64 `json:"clear,omitempty"`
}

type positioned interface{ Positions(key []byte) []uint64 }

func (q *query) appendAnswer(text, line, key []byte) []byte {
	a := answer{Key: string(key), MayContain: !q.absent}
	if len(line) != len(key) {
		a.Line = string(line)
	}
	if q.explain {
		a.Positions = q.filter.(positioned).Positions(key)
		a.Clear = slices.DeleteFunc(slices.Clone(a.Positions), q.isSet)
	}
	switch {
	case q.asJSON:
		return appendJSON(text, a)
	case a.MayContain:
		return fmt.Appendf(text, "%s\tmaybe\tpositions %v\n", line, a.Positions)
	default:
		return fmt.Appendf(text, "%s\tabsent\tpositions %v\tclear %v\n", line, a.Positions, a.Clear)
	}
}

func (q *query) isSet(position uint64) bool {
	if counting, ok := q.filter.(*bloom.Counting[[]byte]); ok {
		return counting.Counter(position) > 0
	}
	return q.filter.(interface{ Bit(uint64) bool }).Bit(position)
}
