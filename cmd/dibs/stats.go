package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/dibs/dibs"
	"github.com/dibs/dibs/internal/cli"
)

func newStatsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "stats",
		Short: "Count the names in the database",
		Long:  "Count the names in the database. The figures of a running server's filter and cache are at its /v1/stats.",
		Args:  cli.Operands(cobra.NoArgs),
	}
	db := databaseFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return db.use(cmd, func(r *dibs.Registry) error {
			stats, err := r.Stats(cmd.Context())
			if err != nil {
				return err
			}
			return cli.PrintResult(cmd, map[string]any{"database": r.String(), "names": stats.Names},
				fmt.Sprintf("database  %s\nnames     %d", cli.Printable(r.String()), stats.Names))
		})
	}
	return cmd
}
