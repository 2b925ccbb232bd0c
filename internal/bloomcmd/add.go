package bloomcmd

import (
	"github.com/spf13/cobra"

	"github.com/dibs/dibs/bloom"
	"github.com/dibs/dibs/internal/cli"
)

func newAddCommand() *cobra.Command {
	var format filterFormat
	cmd := &cobra.Command{
		Use:     "add FILTER FILE|-",
		Short:   "Add the lines of a file to a filter",
		Example: "  echo alice | dibs bloom add names.bloom -",
		Args:    cli.Operands(cobra.ExactArgs(2)),
		RunE: func(cmd *cobra.Command, args []string) error {
			return format.change(cmd, args, func(set filterSet, keys *cli.Input) error {
				if _, err := addKeys(cmd, set, keys); err != nil {
					return err
				}
				warnIfFilterOverfull(cmd, set)
				return nil
			})
		},
	}
	format.addFlag(cmd)
	return cmd
}

func addKeys(cmd *cobra.Command, set filterSet, keys *cli.Input) (added uint64, err error) {
	err = keys.EachBatch(cmd.Context(), "adding", func(batch [][]byte) error {
		set.AddAll(batch)
		added += uint64(len(batch))
		return nil
	})
	if scalable, ok := set.(*bloom.Scalable[[]byte]); ok && err == nil {
		err = scalable.Err()
	}
	return added, err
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
