package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/dibs/dibs"
	"github.com/dibs/dibs/internal/cli"
	"github.com/dibs/dibs/internal/wire"
)

func newTicketsCommand() *cobra.Command {
	return newGroup("tickets", "Show or decide the writes that wait for the application's transactions",
		newTicketsListCommand(), newTicketsDecideCommand())
}

func newTicketsListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the pending tickets",
		Long:  "Print one line for each pending ticket: its id, the time of its first write, and how many writes it has.",
		Args:  cli.Operands(cobra.NoArgs),
	}
	db := locationFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return db.use(cmd, func(r *dibs.Registry) error {
			pending, err := r.Tickets(cmd.Context())
			if err != nil {
				return err
			}
			return printList(cmd, wire.Tickets{Tickets: wire.List(pending)}, linesOf(pending, func(t dibs.PendingTicket) string {
				return fmt.Sprintf("%s\t%s\t%d", cli.Printable(t.ID), timestamp(t.Since), t.Writes)
			}))
		})
	}
	return cmd
}

func newTicketsDecideCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "decide TICKET --commit|--rollback",
		Short: "Decide a ticket whose table is lost for good",
		Long: `Apply or drop the writes of a pending ticket. dibs decides tickets by itself while it can reach their table, so this is
only for one whose table is lost for good. Look in the application's data for what became of its transaction.`,
		Args: cli.Operands(cobra.ExactArgs(1)),
	}
	db := locationFlag(cmd)
	commit := cmd.Flags().Bool("commit", false, "apply its writes")
	rollback := cmd.Flags().Bool("rollback", false, "drop its writes")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *commit == *rollback {
			return errors.New("give either --commit or --rollback")
		}
		return db.use(cmd, func(r *dibs.Registry) error {
			if err := r.DecideTicket(cmd.Context(), args[0], *commit); err != nil {
				return uncertain(err)
			}
			return cli.PrintResult(cmd, wire.OK, "decided "+cli.Printable(args[0]))
		})
	}
	return cmd
}
