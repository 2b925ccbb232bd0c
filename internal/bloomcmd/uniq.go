package bloomcmd

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/dibs/dibs/bloom"
	"github.com/dibs/dibs/internal/cli"
)

func newUniqCommand() *cobra.Command {
	capacity, rate := countFlag(1<<20), rateFlag(1e-9)
	var span time.Duration
	var field keyField
	cmd := &cobra.Command{
		Use:   "uniq FILE|-",
		Short: "Print each line the first time that it comes",
		Long: `Print each line the first time that it comes, as it arrives. The input need not be
sorted, or ever end. Memory grows by about 10 bytes for each distinct line.

A false positive drops a line that is new. The default rate is therefore 1e-9: at most
one new line in a billion is lost. If that rate cannot be kept, it stops with an error.

With --window, a line is dropped if it last came within that time, and printed if it
has not come for twice that time. Memory then holds only the lines of two windows.`,
		Example: `  dibs bloom uniq urls.txt
  tail -f access.log | dibs bloom uniq --window 1h --delimiter ' ' --field 1 -`,
		Args: cli.Operands(cobra.ExactArgs(1)),
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("window") && span <= 0 {
				return fmt.Errorf("--window must be above 0, not %v", span)
			}
			seen, err := newSeenKeys(uint64(capacity), float64(rate), span)
			if err != nil {
				return err
			}
			keys, err := field.open(cmd, args[0])
			if err != nil {
				return err
			}
			defer keys.Close()
			return uniq(cmd, keys, seen)
		},
	}
	cmd.Flags().VarP(&capacity, "capacity", "n", "distinct lines to make room for at first; the right number saves time and memory")
	cmd.Flags().VarP(&rate, "rate", "p", "chance that a new line is dropped")
	cmd.Flags().DurationVar(&span, "window", 0, "forget lines after this time, such as 10m")
	field.addFlags(cmd)
	return cmd
}

func uniq(cmd *cobra.Command, keys *keySource, seen *seenKeys) error {
	out, asJSON := lineOutput(cmd, keys), cli.WantsJSON(cmd)
	var had []bool
	var text []byte
	return keys.each(cmd, "reading", func(lines, keys [][]byte) (err error) {
		had = slices.Grow(had[:0], len(keys))[:len(keys)]
		if err := seen.testAndAddAll(keys, had); err != nil {
			return err
		}
		if text = text[:0]; asJSON {
			for _, line := range linesWhere(lines, had, false) {
				text = appendJSON(text, map[string]string{"line": string(line)})
			}
		} else {
			text = appendLines(text, linesWhere(lines, had, false))
		}
		if len(text) > 0 {
			_, err = out.Write(text)
		}
		return err
	})
}

// seenKeys is the keys that have come. It takes turns between two tables as a bloom.Window does, but these grow: in
// a burst past its capacity, a Window would drop new lines.
type seenKeys struct {
	newer, older *bloom.Scalable[[]byte] // without a span, older is nil
	span         time.Duration
	start        time.Time // of newer
	inOlder      []bool
}

func newSeenKeys(capacity uint64, rate float64, span time.Duration) (s *seenKeys, err error) {
	s = &seenKeys{span: span, start: time.Now()}
	if span > 0 {
		rate /= 2
	}
	// With a secret seed, nobody can write a line that hides another.
	s.newer, err = bloom.NewScalable[[]byte](capacity, rate, bloom.WithSeed(rand.Uint64()))
	if err == nil && span > 0 {
		s.older, err = s.newer.Clone()
	}
	return s, err
}

func (s *seenKeys) testAndAddAll(keys [][]byte, had []bool) error {
	if s.span > 0 {
		s.forget()
	}
	s.newer.TestAndAddAll(keys, had)
	if s.span > 0 {
		s.inOlder = slices.Grow(s.inOlder[:0], len(keys))[:len(keys)]
		s.older.MayContainAll(keys, s.inOlder)
		for i, inOlder := range s.inOlder {
			had[i] = had[i] || inOlder
		}
	}
	if err := s.newer.Err(); err != nil {
		return errors.Join(errors.New("too many distinct lines to keep the rate; give a higher -p, a larger -n or --window"), err)
	}
	return nil
}

func (s *seenKeys) forget() {
	spans := time.Since(s.start) / s.span
	s.start = s.start.Add(spans * s.span)
	for range min(spans, 2) {
		grown := s.older.Info().Stages > 1
		s.older.Reset()
		if grown {
			runtime.GC() // frees the later stages; this command makes too little garbage to cause one
		}
		s.newer, s.older = s.older, s.newer
	}
}
