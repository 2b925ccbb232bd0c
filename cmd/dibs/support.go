package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dibs/dibs"
	"github.com/dibs/dibs/internal/cli"
	"github.com/dibs/dibs/internal/wire"
)

func newResolveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "resolve NAME",
		Short: "Follow an old name to its owner's present one",
		Long:  "Follow a name through its owner's renames to the present one. The exit status is 1 if it leads to nobody.",
		Args:  cli.Operands(cobra.ExactArgs(1)),
	}
	db := databaseFlags(cmd).placeFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return db.useSpace(cmd, func(space dibs.Space) error {
			r, err := space.Resolve(cmd.Context(), args[0])
			if err != nil {
				return refused(cmd, err)
			}
			text := describeMember(dibs.Member{Name: r.Name, Owner: r.Owner})
			if r.Moved {
				text = cli.Printable(args[0]) + " has moved: " + text
			}
			return cli.PrintResult(cmd, r, text)
		})
	}
	return cmd
}

// A page is one of the API's, with its lines of text.
type page struct {
	object any
	lines  []string
	next   string
}

// printPages prints each page that read gives, until the last.
func printPages(cmd *cobra.Command, read func(ctx context.Context, after string) (page, error)) error {
	for after := ""; ; {
		p, err := read(cmd.Context(), after)
		if err == nil {
			err = printList(cmd, p.object, p.lines)
		}
		if err != nil || p.next == "" {
			return err
		}
		after = p.next
	}
}

// printList prints object under --json, and otherwise the lines, if there are any.
func printList(cmd *cobra.Command, object any, lines []string) error {
	if len(lines) == 0 && !cli.WantsJSON(cmd) {
		return nil
	}
	return cli.PrintResult(cmd, object, strings.Join(lines, "\n"))
}

func newNamesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "names --owner ID",
		Short: "List an owner's names",
		Long:  "Print one line for each of an owner's names: the name, its state and any scope. Without --scope it covers all scopes.",
		Args:  cli.Operands(cobra.NoArgs),
	}
	db := databaseFlags(cmd).placeFlags(cmd)
	var owner string
	ownerFlag(cmd, &owner)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if owner == "" {
			return errNoOwner
		}
		return db.useSpace(cmd, func(space dibs.Space) error {
			return printPages(cmd, func(ctx context.Context, after string) (page, error) {
				p, err := space.Names(ctx, dibs.NamesRequest{Owner: owner, After: after, Limit: dibs.MaxPage})
				p.Names = wire.List(p.Names)
				return page{p, linesOf(p.Names, describeOwnedName), p.Next}, err
			})
		})
	}
	return cmd
}

func linesOf[T any](items []T, describe func(T) string) []string {
	lines := make([]string, len(items))
	for i, item := range items {
		lines[i] = describe(item)
	}
	return lines
}

func describeOwnedName(n dibs.OwnedName) string {
	line := fmt.Sprintf("%s\t%s", cli.Printable(n.Name), n.State)
	if n.Scope != "" {
		line += "\t" + cli.Printable(n.Scope)
	}
	return line
}

func newHistoryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "history NAME",
		Short: "List what has happened to a name",
		Long:  "Print one line for each claim, rename, release, transfer and forced act on a name, newest first.",
		Args:  cli.Operands(cobra.ExactArgs(1)),
	}
	db := databaseFlags(cmd).placeFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return db.useSpace(cmd, func(space dibs.Space) error {
			return printPages(cmd, func(ctx context.Context, after string) (page, error) {
				p, err := space.History(ctx, dibs.HistoryRequest{Name: args[0], After: after, Limit: dibs.MaxPage})
				p.Events = wire.List(p.Events)
				return page{p, linesOf(p.Events, describeEvent), p.Next}, err
			})
		})
	}
	return cmd
}

func describeEvent(e dibs.Event) string {
	fields := []string{timestamp(e.At), e.Op, cli.Printable(e.Name)}
	for _, f := range [][2]string{
		{"owner", e.Owner}, {"from", e.From}, {"to", e.To}, {"from_owner", e.FromOwner}, {"actor", e.Actor}, {"note", e.Note},
	} {
		if f[1] != "" {
			fields = append(fields, f[0]+"="+cli.Printable(f[1]))
		}
	}
	if e.Forced {
		fields = append(fields, "forced")
	}
	return strings.Join(fields, "\t")
}
