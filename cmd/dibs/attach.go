package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dibs/dibs"
	"github.com/dibs/dibs/internal/cli"
)

func newAttachCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "attach --table T --column C --id-column I",
		Short: "Follow the application's own PostgreSQL table",
		Long: `Follow a table that the application goes on writing as before, creating dibs's tables beside it if they are missing.
It gives the table triggers, and returns once the backfill is done. Attaching again corrects any difference.
Run it once for each table.`,
		Example: `  dibs attach --db postgres://localhost/shop --table 'shop."Users"' --column username --id-column id
  dibs attach --table orgs --column slug --id-column id --owner-prefix org:
  dibs attach --table members --column handle --id-column id --space handles --scope-column workspace_id`,
		Args: cli.Operands(cobra.NoArgs),
	}
	db := creationFlags(cmd).placeFlags(cmd)
	var options dibs.AttachOptions
	f := cmd.Flags()
	f.StringVar(&options.Table, "table", "", "the `table`, written as in SQL")
	f.StringVar(&options.Column, "column", "", "the exact name of the `column` of the names")
	f.StringVar(&options.IDColumn, "id-column", "", "the exact name of the `column` of the ids, which become the owners")
	f.StringVar(&options.ScopeColumn, "scope-column", "", "the exact name of the `column` of each row's scope, in a scoped space")
	f.StringVar(&options.OwnerPrefix, "owner-prefix", "", "the `text` before each id, which keeps tables in one space apart")
	f.BoolVar(&options.DryRun, "dry-run", false, "print the SQL, and change nothing")
	for _, name := range []string{"table", "column", "id-column"} {
		_ = cmd.MarkFlagRequired(name) // it fails only for a flag that does not exist
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		options.Space, options.Scope = db.space, db.scope
		// The plan comes first in any case, so that a mistyped table creates nothing.
		plan, err := dibs.PlanAttach(cmd.Context(), db.location, options)
		if err != nil {
			return err
		}
		if options.DryRun {
			return cli.PrintResult(cmd, plan, cli.Inert(strings.TrimSuffix(plan.SQL, "\n")))
		}
		return db.create(cmd, func(r *dibs.Registry) error {
			progress := newStageProgress(cmd)
			options.Progress = progress.show
			s, err := r.Attach(cmd.Context(), options)
			progress.finish()
			if err != nil {
				return err
			}
			text := fmt.Sprintf("attached %s: %d rows, %d added, %d removed, %d without a name",
				cli.Inert(s.Table), s.Rows, s.Added, s.Removed, s.Skipped)
			if s.Collisions > 0 {
				text += fmt.Sprintf("; keys with several owners, which dibs verify lists: %d", s.Collisions)
			}
			return cli.PrintResult(cmd, s, text)
		})
	}
	return cmd
}

func newDetachCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "detach",
		Short: "Stop following attached tables",
		Long:  "Remove the triggers and all else that attach made. The tables' names stay taken, as ordinary claims.",
		Args:  cli.Operands(cobra.NoArgs),
	}
	db := databaseFlags(cmd)
	var options dibs.DetachOptions
	cmd.Flags().StringVar(&options.Table, "table", "", "the `table`, written as in SQL, if not all of them")
	cmd.Flags().BoolVar(&options.Force, "force", false, "leave a table that cannot be read, though names of its rows may become available")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return db.use(cmd, func(r *dibs.Registry) error {
			progress := newStageProgress(cmd)
			options.Progress = progress.show
			s, err := r.Detach(cmd.Context(), options)
			progress.finish()
			if err != nil {
				return err
			}
			text := "no table was attached"
			if s.Table != "" {
				text = "detached " + cli.Inert(s.Table)
			} else if options.Table != "" {
				text = cli.Inert(options.Table) + " was not attached"
			}
			if s.Table != "" || s.Kept > 0 {
				text += fmt.Sprintf("; names kept as claims: %d", s.Kept)
			}
			return cli.PrintResult(cmd, s, text)
		})
	}
	return cmd
}

// newStageProgress returns import's bars, for work that reads no file.
func newStageProgress(cmd *cobra.Command) *importProgress {
	return &importProgress{stderr: cmd.ErrOrStderr()}
}
