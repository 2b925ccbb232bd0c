package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dibs/dibs"
	"github.com/dibs/dibs/internal/cli"
)

func newVerifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Compare the snapshot, the names and the attached tables",
		Long: `Compare the filter's snapshot, the stored names and the attached tables, while servers and the application run.
It prints one line for each difference or collision, then a summary, and exits with 1 if there was a difference.`,
		Args: cli.Operands(cobra.NoArgs),
	}
	db := databaseFlags(cmd).onlySpaceFlag(cmd)
	var options dibs.VerifyOptions
	cmd.Flags().String("state-dir", "", "")
	_ = cmd.Flags().MarkDeprecated("state-dir", "the snapshot is in the database") // the flag exists
	cmd.Flags().BoolVar(&options.Recount, "recount", false, "set the stored number of names to the true one, accepting any loss")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		var printErr error
		options.Report = func(f dibs.Finding) {
			text := describeFinding(f)
			if f.Key == "" {
				text = f.Kind
			}
			printErr = cmp.Or(printErr, cli.PrintResult(cmd, f, text+"\t"+cli.Inert(f.Detail)))
		}
		options.Space = db.space
		return db.use(cmd, func(r *dibs.Registry) error {
			s, err := r.Verify(cmd.Context(), options)
			if err != nil {
				return err
			}
			if err := cmp.Or(printErr, cli.PrintResult(cmd, s, describeVerified(s))); err != nil || s.Differences == 0 {
				return err
			}
			return cli.ErrNo
		})
	}
	return cmd
}

func describeVerified(s dibs.VerifySummary) string {
	parts := []string{fmt.Sprintf("differences: %d", s.Differences), fmt.Sprintf("names: %d", s.Names), "snapshot: " + s.Snapshot}
	if s.Table != "" {
		parts = append(parts, fmt.Sprintf("rows of %s: %d", cli.Inert(s.Table), s.Rows), fmt.Sprintf("collisions: %d", s.Collisions))
	}
	if s.Tickets > 0 {
		parts = append(parts, fmt.Sprintf("tickets pending for long: %d", s.Tickets))
	}
	if s.Recounted != 0 {
		parts = append(parts, fmt.Sprintf("the count was corrected by %+d", s.Recounted))
	}
	return strings.Join(parts, ", ")
}
