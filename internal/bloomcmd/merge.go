package bloomcmd

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/dibs/dibs/bloom"
	"github.com/dibs/dibs/internal/cli"
)

func newMergeCommand() *cobra.Command {
	var format filterFormat
	var output string
	cmd := &cobra.Command{
		Use:   "merge -o OUT FILTER...",
		Short: "Make one filter with the keys of several",
		Long: `Make one filter with the keys of several.

They must be alike in kind, size, scheme and seed: build each with the same flags,
and with an -n that covers the keys of all. OUT may be one of them.`,
		Example: "  dibs bloom merge -o week.bloom monday.bloom tuesday.bloom",
		Args:    cli.Operands(cobra.MinimumNArgs(1)),
		RunE: func(cmd *cobra.Command, paths []string) error {
			if output == "" {
				return errors.New("name the merged filter with -o")
			}
			return format.save(cmd, output, func() (filterSet, error) { return mergeFilterFiles(cmd, format, paths) })
		},
	}
	cmd.Flags().StringVarP(&output, "output", "o", "", `filter file to write, or "-" for standard output`)
	format.addFlag(cmd)
	return cmd
}

func mergeFilterFiles(cmd *cobra.Command, format filterFormat, paths []string) (filterSet, error) {
	merged, err := format.load(cmd, paths[0])
	if err != nil {
		return nil, err
	}
	for _, path := range paths[1:] {
		other, err := format.load(cmd, path)
		if err != nil {
			return nil, err
		}
		if err := uniteFilters(merged, other); err != nil {
			return nil, fmt.Errorf("cannot merge %s and %s: %w", paths[0], path, err)
		}
	}
	warnIfFilterOverfull(cmd, merged)
	return merged, nil
}

func uniteFilters(into, other filterSet) (err error) {
	if a, b := into.Info().Kind, other.Info().Kind; a != b {
		return fmt.Errorf("one is a %s filter, the other %s", a, b)
	}
	switch into := into.(type) {
	case *bloom.Filter[[]byte]:
		err = into.Union(other.(*bloom.Filter[[]byte]))
	case *bloom.Concurrent[[]byte]:
		err = into.Union(other.(*bloom.Concurrent[[]byte]))
	case *bloom.Classic[[]byte]:
		err = into.Union(other.(*bloom.Classic[[]byte]))
	case *bloom.Counting[[]byte]:
		err = into.Union(other.(*bloom.Counting[[]byte]))
	default:
		return fmt.Errorf("%s filters have no union that keeps their rate", into.Info().Kind)
	}
	if err != nil {
		return fmt.Errorf("%w; build both with the same -n and other flags", err)
	}
	return nil
}
