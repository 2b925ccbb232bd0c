package bloomcmd

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/dibs/dibs/bloom"
	"github.com/dibs/dibs/internal/cli"
)

func newRemoveCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "remove FILTER FILE|-",
		Short: "Remove the lines of a file from a counting filter",
		Long: `Remove the lines of a file from a counting filter.

Remove only keys that were added: removing a false positive can make other keys read
as absent. Keys that are surely absent are skipped; if all are, the exit status is 1.`,
		Example: "  echo alice | dibs bloom remove names.bloom -",
		Args:    cli.Operands(cobra.ExactArgs(2)),
		RunE: func(cmd *cobra.Command, args []string) error {
			format := filterFormatDibs
			return format.change(cmd, args, func(set filterSet, keys *cli.Input) error { return removeKeys(cmd, set, keys) })
		},
	}
}

func removeKeys(cmd *cobra.Command, set filterSet, keys *cli.Input) error {
	counting, ok := set.(*bloom.Counting[[]byte])
	if !ok {
		return fmt.Errorf("a %s filter cannot remove keys; build one with --kind counting", set.Info().Kind)
	}
	var asked, absent int
	err := keys.EachBatch(cmd.Context(), "removing", func(batch [][]byte) error {
		asked += len(batch)
		for _, key := range batch {
			if !counting.Remove(key) {
				absent++
			}
		}
		return nil
	})
	if err != nil || absent == 0 {
		return err
	}
	cmd.PrintErrf("warning: %d of %d keys were not in the filter\n", absent, asked)
	if absent == asked {
		return cli.ErrNo
	}
	return nil
}
