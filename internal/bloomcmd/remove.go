package bloomcmd

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/dibs/dibs/internal/cli"
)

func newRemoveCommand() *cobra.Command {
	var field keyField
	cmd := &cobra.Command{
		Use:   "remove FILTER FILE|-",
		Short: "Remove the lines of a file from a cuckoo or counting filter",
		Long: `Remove the lines of a file from a cuckoo or counting filter.

Remove only keys that were added: removing a false positive can make other keys read
as absent. Keys that are surely absent are skipped; if all are, the exit status is 1.`,
		Example: "  echo alice | dibs bloom remove names.bloom -",
		Args:    cli.Operands(cobra.ExactArgs(2)),
		RunE: func(cmd *cobra.Command, args []string) error {
			format := filterFormatDibs
			return format.change(cmd, args, field, func(set filterSet, keys *keySource) error { return removeKeys(cmd, set, keys) })
		},
	}
	field.addFlags(cmd)
	return cmd
}

func removeKeys(cmd *cobra.Command, set filterSet, keys *keySource) error {
	remover, ok := set.(interface{ Remove(key []byte) bool })
	if !ok {
		return fmt.Errorf("a %s filter cannot remove keys; build one with --kind cuckoo", set.Info().Kind)
	}
	var asked, absent int
	err := keys.each(cmd, "removing", func(_, batch [][]byte) error {
		asked += len(batch)
		for _, key := range batch {
			if !remover.Remove(key) {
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
