package bloomcmd

import (
	"errors"
	"runtime"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/dibs/dibs/bloom"
	"github.com/dibs/dibs/internal/cli"
)

func newAddCommand() *cobra.Command {
	var format filterFormat
	var field keyField
	cmd := &cobra.Command{
		Use:     "add FILTER FILE|-",
		Short:   "Add the lines of a file to a filter",
		Example: "  echo alice | dibs bloom add names.bloom -",
		Args:    cli.Operands(cobra.ExactArgs(2)),
		RunE: func(cmd *cobra.Command, args []string) error {
			return format.change(cmd, args, field, func(set filterSet, keys *keySource) error {
				if _, err := addKeys(cmd, set, keys); err != nil {
					return err
				}
				warnIfFilterOverfull(cmd, set)
				return nil
			})
		},
	}
	format.addFlag(cmd)
	field.addFlags(cmd)
	return cmd
}

// addKeys returns the number of keys, repeats included.
func addKeys(cmd *cobra.Command, filter filterSet, source *keySource) (uint64, error) {
	set, ok := filter.(bloom.Set[[]byte])
	if !ok {
		return 0, errors.New("a static filter takes no more keys; build it again from all of them")
	}
	var added atomic.Uint64
	adder := func(addAll func([][]byte)) func(lines [][]byte) error {
		return source.cutter(func(_, keys [][]byte) error {
			addAll(keys)
			added.Add(uint64(len(keys)))
			return nil
		})
	}
	var err error
	if blocked, ok := set.(interface{ Loader() bloom.Loader[[]byte] }); ok && runtime.GOMAXPROCS(0) > 1 {
		loader := blocked.Loader()
		err = source.EachBatchInParallel(cmd.Context(), "adding", func() func([][]byte) error { return adder(loader.AddAll) })
	} else {
		err = source.EachBatch(cmd.Context(), "adding", adder(set.AddAll))
	}
	if scalable, ok := set.(*bloom.Scalable[[]byte]); ok && err == nil {
		err = scalable.Err()
	}
	return added.Load(), err
}

// warnIfFilterOverfull goes by the rate, since a file does not know how many keys it holds.
func warnIfFilterOverfull(cmd *cobra.Command, set filterSet) {
	info := set.Info()
	if info.Capacity == 0 {
		return
	}
	if rate := set.EstimatedRate(); rate > info.Rate && set.EstimatedKeys() > info.Capacity {
		cmd.PrintErrf("warning: the keys exceed the capacity of %d; the false-positive rate is %s\n", info.Capacity, filterRateText(rate))
	}
}
