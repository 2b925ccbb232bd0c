package main

import (
	"github.com/spf13/cobra"

	"github.com/dibs/dibs"
	"github.com/dibs/dibs/internal/cli"
)

func newInitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Create the database",
		Long: `Create dibs's tables, and a SQLite file if that is missing. The tables are closed to other roles until --grant.
It may be repeated, as to grant another role or change the lease, and never touches stored names.`,
		Example: "  dibs init\n  dibs init --db postgres://localhost/app --rules unicode --grant app",
		Args:    cli.Operands(cobra.NoArgs),
	}
	db := creationFlags(cmd)
	cmd.Flags().StringArrayVar(&db.grant, "grant", nil, "let this PostgreSQL `role` or MySQL account use the tables; repeatable")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return withRegistry(cmd, creating(db.config(cmd)), func(r *dibs.Registry) error {
			text := "the database exists, and is up to date: "
			if r.Created() {
				text = "created a new database: "
			}
			return cli.PrintResult(cmd, map[string]any{"database": r.String(), "created": r.Created()}, text+cli.Printable(r.String()))
		})
	}
	return cmd
}
