package main

import (
	"github.com/spf13/cobra"

	"github.com/dibs/dibs"
	"github.com/dibs/dibs/internal/cli"
)

func newExportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export",
		Short: "Print every name as JSON Lines",
		Long: `Print one consistent view of every space, name, owner, hold and cooldown as JSON Lines, which import reads back whole.
With --space it prints only that space, and with --scope only that scope.`,
		Example: "  dibs export > names.jsonl\n  dibs export --db dibs.db | dibs import - --db postgres://localhost/app",
		Args:    cli.Operands(cobra.NoArgs),
	}
	db := databaseFlags(cmd).onlySpaceFlag(cmd).scopeFlag(cmd)
	var options dibs.ExportOptions
	cmd.Flags().BoolVar(&options.History, "history", false, "print the names' history too")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return db.use(cmd, func(r *dibs.Registry) error {
			export := r.ExportWith
			if db.space != "" || db.scope != "" {
				export = db.in(r).ExportWith
			}
			_, err := export(cmd.Context(), cli.LineOutput(cmd), options)
			return err
		})
	}
	return cmd
}
