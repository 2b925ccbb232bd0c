package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dibs/dibs"
	"github.com/dibs/dibs/internal/cli"
	"github.com/dibs/dibs/internal/wire"
)

func newLookupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "lookup NAME",
		Short: "Show who has a name",
		Long:  "Show who has a name, and whether it is held, claimed or cooling. The exit status is 1 if nobody has it.",
		Args:  cli.Operands(cobra.ExactArgs(1)),
	}
	db := databaseFlags(cmd).placeFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return db.useSpace(cmd, func(space dibs.Space) error {
			record, err := space.Lookup(cmd.Context(), args[0])
			if err != nil {
				return refused(cmd, err)
			}
			return cli.PrintResult(cmd, wire.Found(record), describeRecord(record)+pendingNote(record.Pending))
		})
	}
	return cmd
}

func describeRecord(r dibs.Record) string {
	name, owner := cli.Printable(r.Name), cli.Printable(r.Owner)
	switch {
	case r.State == dibs.Held:
		return fmt.Sprintf("%s is held for %s until %s", name, owner, timestamp(r.Until))
	case r.State == dibs.Cooling && r.Name == "":
		return "a forgotten owner's name is cooling, and " + freeAgain(r.FreeAt)
	case r.State == dibs.Cooling:
		return fmt.Sprintf("%s is cooling after %s, and %s", name, owner, freeAgain(r.FreeAt))
	}
	lines := []string{describeMember(dibs.Member{Name: r.Name, Owner: r.Owner})}
	for _, other := range r.Others {
		lines = append(lines, describeMember(other))
	}
	if r.MoreOthers {
		lines = append(lines, "and by others, who are not listed")
	}
	return strings.Join(lines, "\n")
}

func describeMember(m dibs.Member) string {
	if m.Owner == "" {
		return cli.Printable(m.Name) + " is claimed, and was imported without an owner"
	}
	return cli.Printable(m.Name) + " is claimed by " + cli.Printable(m.Owner)
}
