package main

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/dibs/dibs"
	"github.com/dibs/dibs/internal/cli"
)

func newStatsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "stats",
		Short: "Count the names in the database",
		Long:  "Count the names in each space, or in the one given. The figures of a running server's filter and cache are at its /v1/stats.",
		Args:  cli.Operands(cobra.NoArgs),
	}
	db := databaseFlags(cmd).onlySpaceFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return db.use(cmd, func(r *dibs.Registry) error {
			stats, err := r.Stats(cmd.Context())
			if err != nil {
				return err
			}
			if db.space != "" {
				i := slices.IndexFunc(stats.Spaces, func(s dibs.SpaceStats) bool { return s.Name == db.space })
				if i < 0 {
					return dibs.ErrNoSpace
				}
				stats.Names, stats.Spaces = stats.Spaces[i].Names, stats.Spaces[i:i+1]
			}
			lines := []string{"database  " + cli.Printable(r.String()), fmt.Sprint("names     ", stats.Names)}
			spaces := map[string]int64{}
			for _, space := range stats.Spaces {
				spaces[space.Name] = space.Names
				lines = append(lines, fmt.Sprintf("space     %s: %d", space.Name, space.Names))
			}
			lines = append(lines, fmt.Sprintf("tickets   %d pending", stats.PendingTickets))
			object := map[string]any{"database": r.String(), "names": stats.Names, "spaces": spaces, "pending_tickets": stats.PendingTickets}
			return printList(cmd, object, lines)
		})
	}
	return cmd
}
