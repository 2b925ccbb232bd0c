package bloomcmd

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/dibs/dibs/bloom"
	"github.com/dibs/dibs/internal/cli"
)

// builder is the settings of one build.
type builder struct {
	capacity, cells      countFlag
	rate                 rateFlag
	probes               int
	seed                 uint64
	kind, scheme, output string
	format               filterFormat
	field                keyField
	span                 time.Duration

	given func(flag string) bool
	opts  []bloom.Option
}

func newBuildCommand() *cobra.Command {
	b := builder{rate: defaultRate}
	cmd := &cobra.Command{
		Use:   "build -o OUT FILE|-",
		Short: "Make a filter of the lines of a file",
		Long: `Make a filter of the lines of a file.

Without -n, the filter is sized to the input, which is read twice; a pipe is kept in
a temporary file meanwhile. Filters that are to be merged need the same -n and -p.
-m, --scheme and another library's --format each imply the classic kind, and --window
the window kind. The static kind is the smallest, and needs no -n, but takes no keys
later. The cuckoo kind can remove keys.`,
		Example: `  dibs bloom build -o words.bloom words.txt
  zcat ids.gz | dibs bloom build -n 2e8 -p 0.001 -o ids.bloom -
  dibs bloom build --kind static --delimiter : --field 1 -o breached.bloom hashes.txt
  dibs bloom build --format guava -o words.guava words.txt`,
		Args: cli.Operands(cobra.ExactArgs(1)),
		RunE: func(cmd *cobra.Command, args []string) error {
			b.given = cmd.Flags().Changed
			if err := b.settle(); err != nil {
				return err
			}
			if info, err := os.Stat(b.output); err == nil && info.Mode().IsRegular() && isFileAt(info, args[0]) {
				return fmt.Errorf("-o %s would overwrite the keys", b.output)
			}
			keys, err := b.field.open(cmd, args[0])
			if err != nil {
				return err
			}
			defer keys.Close()
			return b.format.save(cmd, b.output, func() (filterSet, error) { return b.run(cmd, keys) })
		},
	}
	flags := cmd.Flags()
	flags.VarP(&b.capacity, "capacity", "n", "number of keys to make room for (default: the number of lines)")
	flags.VarP(&b.rate, "rate", "p", "false-positive rate")
	flags.VarP(&b.cells, "cells", "m", "number of bits or counters, with -k and in place of -p")
	flags.IntVarP(&b.probes, "probes", "k", 0, "number of probes, with -m")
	flags.StringVar(&b.kind, "kind", "", "blocked (the default), static, cuckoo, window, concurrent, scalable, classic or counting")
	flags.StringVar(&b.scheme, "scheme", "", "of probes: default, textbook, guava, guava32 or bits-and-blooms")
	flags.Uint64Var(&b.seed, "seed", 0, "of the hash")
	flags.StringVarP(&b.output, "output", "o", "", `filter file to write, or "-" for standard output`)
	flags.DurationVar(&b.span, "window", 0, "time for which the window kind remembers a key, such as 24h")
	b.format.addFlag(cmd)
	b.field.addFlags(cmd)
	return cmd
}

// settle fills in what the flags imply, and refuses those that conflict before any input is read.
func (b *builder) settle() error {
	foreign, sized := b.format != filterFormatDibs, b.given("cells")
	if foreign && b.scheme == "" {
		b.scheme = string(b.format)
	}
	if b.kind == "" {
		switch {
		case sized || b.scheme != "":
			b.kind = "classic"
		case b.given("window"):
			b.kind = "window"
		default:
			b.kind = "blocked"
		}
	}
	switch hasCells := b.kind == "classic" || b.kind == "counting"; {
	case b.output == "":
		return errors.New("name the filter file with -o")
	case sized != b.given("probes"):
		return errors.New("-m and -k go together")
	case sized && b.given("rate"):
		return errors.New("-m and -k decide the rate; leave out -p")
	case b.given("window") != (b.kind == "window"):
		return errors.New("--window and --kind window go together")
	case foreign && b.kind != "classic":
		return fmt.Errorf("the %s format holds only the classic kind, not %s", b.format, b.kind)
	case b.format == filterFormatGuava && b.cells%64 != 0:
		return fmt.Errorf("the guava format needs -m to be a multiple of 64, not %d", b.cells)
	case !hasCells && (sized || b.scheme != ""):
		return fmt.Errorf("-m, -k and --scheme are for the classic and counting kinds, not %s", b.kind)
	}

	if b.scheme != "" {
		scheme, err := bloom.ParseScheme(b.scheme)
		if err != nil {
			return err
		}
		b.opts = append(b.opts, bloom.WithScheme(scheme))
	}
	if b.given("seed") {
		b.opts = append(b.opts, bloom.WithSeed(b.seed))
	}
	// A tiny filter with these flags shows at once what the library would refuse at the end.
	trial := *b
	trial.cells = 64
	set, err := trial.create(1)
	if err != nil {
		return err
	}
	return b.format.write(io.Discard, set)
}

// create returns an empty filter.
func (b *builder) create(capacity uint64) (filterSet, error) {
	rate, sized := float64(b.rate), b.given("cells")
	switch b.kind {
	case "blocked", "filter":
		return bloom.New[[]byte](capacity, rate, b.opts...)
	case "concurrent":
		return bloom.NewConcurrent[[]byte](capacity, rate, b.opts...)
	case "scalable":
		return bloom.NewScalable[[]byte](capacity, rate, b.opts...)
	case "static":
		return bloom.NewStatic[[]byte](nil, rate, b.opts...)
	case "cuckoo":
		return bloom.NewCuckoo[[]byte](capacity, rate, b.opts...)
	case "window":
		return bloom.NewWindow[[]byte](capacity, rate, b.span, b.opts...)
	case "classic":
		if sized {
			return bloom.NewClassicSized[[]byte](uint64(b.cells), b.probes, b.opts...)
		}
		return bloom.NewClassic[[]byte](capacity, rate, b.opts...)
	case "counting":
		if sized {
			return bloom.NewCountingSized[[]byte](uint64(b.cells), b.probes, b.opts...)
		}
		return bloom.NewCounting[[]byte](capacity, rate, b.opts...)
	}
	return nil, fmt.Errorf("no kind %q: there are blocked, static, cuckoo, window, concurrent, scalable, classic and counting", b.kind)
}

func (b *builder) run(cmd *cobra.Command, keys *keySource) (filterSet, error) {
	if b.kind == "static" {
		return b.runStatic(cmd, keys)
	}
	capacity := uint64(b.capacity)
	if !b.given("capacity") && !b.given("cells") {
		lines, err := keys.Count(cmd.Context())
		if err != nil {
			return nil, err
		}
		capacity = max(lines, 1)
	}
	set, err := b.create(capacity)
	if err != nil {
		return nil, err
	}
	added, err := addKeys(cmd, set, keys)
	if err == nil && capacity > 0 && added > capacity && b.kind != "scalable" {
		cmd.PrintErrf("warning: %d keys, counting any repeats, exceed -n %d; the false-positive rate is %s\n",
			added, capacity, filterRateText(set.EstimatedRate()))
	}
	return set, err
}

func (b *builder) runStatic(cmd *cobra.Command, source *keySource) (filterSet, error) {
	static, err := bloom.NewStaticBuilder[[]byte](float64(b.rate), b.opts...)
	if err != nil {
		return nil, err
	}
	err = source.each(cmd, "reading", func(_, keys [][]byte) error {
		static.AddAll(keys)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return static.Build()
}
