package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/spf13/cobra"

	"github.com/dibs/dibs"
	"github.com/dibs/dibs/internal/cli"
	"github.com/dibs/dibs/names"
)

const rulesForms = "default, gmail, unicode, email or a TOML file"

func newRulesCommand() *cobra.Command {
	return newGroup("rules", "Show or change the rules for names",
		newRulesShowCommand(), newRulesApplyCommand(), newReserveCommand(), newUnreserveCommand())
}

func newRulesShowCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "show [RULES]",
		Short: "Print a space's rules as TOML",
		Long:  "Print a space's rules as TOML. Given RULES (" + rulesForms + "), print those, and use no database.",
		Args:  cli.Operands(cobra.MaximumNArgs(1)),
	}
	db := databaseFlags(cmd).placeFlags(cmd)
	show := func(rules *names.Rules, err error) error {
		if err != nil {
			return err
		}
		var object map[string]any
		if err := toml.Unmarshal(rules.TOML(), &object); err != nil {
			return err
		}
		return cli.PrintResult(cmd, object, cli.Inert(strings.TrimSuffix(string(rules.TOML()), "\n")))
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 1 {
			return show(names.Load(args[0]))
		}
		return db.useSpace(cmd, func(space dibs.Space) error { return show(space.Rules(cmd.Context())) })
	}
	return cmd
}

func newRulesApplyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "apply RULES",
		Short: "Change the rules, and re-key the stored names",
		Long: `Change the rules to RULES (default, gmail, unicode, email or a TOML file), and re-key the stored names, while servers run.
No owner loses a name. It prints one line for each key that needs a look, then a summary.`,
		Example: "  dibs rules apply gmail --dry-run",
		Args:    cli.Operands(cobra.ExactArgs(1)),
	}
	db := locationFlag(cmd).spaceFlag(cmd)
	var options dibs.ApplyOptions
	cmd.Flags().BoolVar(&options.DryRun, "dry-run", false, "list the names that would collide or be reserved, and change nothing")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		var printErr error
		options.Report = func(f dibs.RuleFinding) { printErr = cmp.Or(printErr, cli.PrintResult(cmd, f, describeFinding(f))) }
		progress := &importProgress{stderr: cmd.ErrOrStderr()}
		options.Progress = progress.show
		return db.use(cmd, func(r *dibs.Registry) error {
			s, err := db.in(r).ApplyRules(cmd.Context(), args[0], options)
			progress.finish()
			if err != nil {
				return err
			}
			text := fmt.Sprintf("%d names: %d re-keyed, %d collisions, %d holds or cooldowns displaced, %d left unprotected",
				s.Names, s.Rekeyed, s.Collisions, s.Displaced, s.Unprotected)
			if s.Reserved > 0 {
				text += fmt.Sprintf(", %d in use that the new rules reserve", s.Reserved)
			}
			return cmp.Or(printErr, cli.PrintResult(cmd, s, text+dryRunNote(options.DryRun)))
		})
	}
	return cmd
}

func describeFinding(f dibs.RuleFinding) string {
	fields := []string{f.Kind, cli.Printable(f.Key)}
	if f.Scope != "" {
		fields[1] += " in the scope " + cli.Printable(f.Scope)
	}
	if f.Space != "" {
		fields[1] += " of the space " + f.Space
	}
	for _, m := range f.Members {
		fields = append(fields, fmt.Sprintf("%s (owner %s)", cli.Printable(m.Name), cli.Printable(m.Owner)))
	}
	return strings.Join(fields, "\t")
}

func dryRunNote(dryRun bool) string {
	if dryRun {
		return " (a dry run: nothing was changed)"
	}
	return ""
}
