package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/dibs/dibs"
	"github.com/dibs/dibs/internal/cli"
)

func newReserveCommand() *cobra.Command {
	return amendCommand(dibs.Space.Reserve, &cobra.Command{
		Use:   "reserve NAME...",
		Short: "Keep names from being claimed",
		Long:  "Add names to a space's reserved ones, while servers run. Whoever has one keeps it, and is shown.",
	})
}

func newUnreserveCommand() *cobra.Command {
	return amendCommand(dibs.Space.Unreserve, &cobra.Command{
		Use:   "unreserve NAME...",
		Short: "Let reserved names be claimed",
		Long:  "Take names off a space's reserved ones, while servers run.",
	})
}

// amendCommand completes cmd, which changes the rules for each of its arguments.
func amendCommand(change func(dibs.Space, context.Context, dibs.ReserveRequest) (dibs.Reservation, error), cmd *cobra.Command) *cobra.Command {
	db := locationFlag(cmd).placeFlags(cmd)
	var note string
	noteFlag(cmd, &note)
	cmd.Args = cli.Operands(cobra.MinimumNArgs(1))
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return db.useSpace(cmd, func(space dibs.Space) error {
			for _, name := range args {
				r, err := change(space, cmd.Context(), dibs.ReserveRequest{Name: name, Actor: actor(), Note: note})
				if err != nil {
					return fmt.Errorf("%s: %w", cli.Printable(name), uncertain(err))
				}
				if err := cli.PrintResult(cmd, r, describeReservation(r)); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return cmd
}

func describeReservation(r dibs.Reservation) string {
	text := cli.Printable(r.Name) + " is not reserved"
	if r.Reserved {
		text = cli.Printable(r.Name) + " is reserved"
	}
	if !r.Changed {
		text += ", as before"
	}
	switch {
	case r.Owner != "":
		text += fmt.Sprintf("; it is %s, and its owner is %s", r.State, cli.Printable(r.Owner))
	case r.State == dibs.Claimed:
		text += "; it is claimed, and was imported without an owner"
	}
	return text
}
