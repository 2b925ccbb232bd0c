package main

import (
	"github.com/spf13/cobra"

	"github.com/dibs/dibs"
	"github.com/dibs/dibs/internal/cli"
)

func newExportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "export",
		Short:   "Print every name as JSON Lines",
		Long:    "Print one consistent view of every name, owner, hold and cooldown as JSON Lines, which import reads back whole.",
		Example: "  dibs export > names.jsonl\n  dibs export --db dibs.db | dibs import - --db postgres://localhost/app",
		Args:    cli.Operands(cobra.NoArgs),
	}
	db := databaseFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return db.use(cmd, func(r *dibs.Registry) error {
			_, err := r.Export(cmd.Context(), cli.LineOutput(cmd))
			return err
		})
	}
	return cmd
}
