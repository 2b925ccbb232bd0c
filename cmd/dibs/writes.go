package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/dibs/dibs"
	"github.com/dibs/dibs/internal/cli"
	"github.com/dibs/dibs/internal/httpapi"
)

var errNoOwner = errors.New("--owner is missing: give the user's id")

// A writeFunc changes the database, and returns its result as the API's object and as text.
type writeFunc func(ctx context.Context, r *dibs.Registry, args []string) (object any, text string, err error)

// writeCommand completes cmd, which takes n arguments and runs write.
func writeCommand(cmd *cobra.Command, n int, owner *string, write writeFunc) *cobra.Command {
	db := databaseFlags(cmd)
	cmd.Flags().StringVar(owner, "owner", "", "the user's `ID` in your application")
	cmd.Args = cli.Operands(cobra.ExactArgs(n))
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return db.use(cmd, func(r *dibs.Registry) error {
			object, text, err := write(cmd.Context(), r, args)
			switch {
			case errors.Is(err, dibs.ErrInvalid) && *owner == "":
				return errNoOwner
			case errors.Is(err, dibs.ErrUnavailable) || errors.Is(err, context.Canceled):
				return fmt.Errorf("%w; the write may have happened, and is safe to repeat", err)
			case err != nil:
				return refused(cmd, err)
			}
			return cli.PrintResult(cmd, object, text)
		})
	}
	return cmd
}

const forceReserved = "allow a reserved name"

func newClaimCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "claim NAME --owner ID",
		Short: "Give a name to an owner",
		Long:  "Give a name to an owner, or confirm the owner's hold. The exit status is 1 if the name is taken or breaks a rule.",
	}
	var request dibs.ClaimRequest
	cmd.Flags().StringVar(&request.HeldBy, "held-by", "", "take over the hold that was made under this `ID`")
	cmd.Flags().BoolVar(&request.Force, "force", false, forceReserved)
	return writeCommand(cmd, 1, &request.Owner, func(ctx context.Context, r *dibs.Registry, args []string) (any, string, error) {
		request.Name = args[0]
		o, err := r.Claim(ctx, request)
		return httpapi.Acquired(o), describeOwned(o), err
	})
}

func newHoldCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "hold NAME --owner ID",
		Short: "Keep a name for an owner for a while",
		Long:  "Keep a name for an owner until it is claimed or the hold lapses. The exit status is 1 if the name is taken or breaks a rule.",
	}
	var request dibs.HoldRequest
	seconds := cmd.Flags().Int64("seconds", 0, "hold for `N` seconds, up to 7 days (default: the rules' period)")
	cmd.Flags().BoolVar(&request.Force, "force", false, forceReserved)
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) (err error) {
		if cmd.Flags().Changed("seconds") {
			request.For, err = httpapi.HoldPeriod(*seconds)
		}
		return err
	}
	return writeCommand(cmd, 1, &request.Owner, func(ctx context.Context, r *dibs.Registry, args []string) (any, string, error) {
		request.Name = args[0]
		o, err := r.Hold(ctx, request)
		return httpapi.Acquired(o), describeOwned(o), err
	})
}

func describeOwned(o dibs.Outcome) string {
	switch {
	case o.State == dibs.Held:
		return fmt.Sprintf("%s is held for %s until %s", cli.Printable(o.Name), cli.Printable(o.Owner), timestamp(o.Until))
	case o.Changed:
		return fmt.Sprintf("%s is claimed by %s", cli.Printable(o.Name), cli.Printable(o.Owner))
	}
	return fmt.Sprintf("%s was already claimed by %s", cli.Printable(o.Name), cli.Printable(o.Owner))
}

func newReleaseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "release NAME --owner ID",
		Short: "Give up a name or a hold",
		Long: `Give up a name. A claimed name then cools for the rules' period, in which only its last owner can take it back.
The exit status is 1 if the name is nobody's, or somebody else's.`,
	}
	var request dibs.ReleaseRequest
	cmd.Flags().BoolVar(&request.Force, "force", false, "free the name at once, whoever has it; needs no --owner")
	return writeCommand(cmd, 1, &request.Owner, func(ctx context.Context, r *dibs.Registry, args []string) (any, string, error) {
		request.Name = args[0]
		o, err := r.Release(ctx, request)
		after := freeAgain(o.FreeAt)
		switch o.State {
		case dibs.Free:
			after = "free now"
		case dibs.Claimed:
			after = "still taken, by another owner of the same key"
		}
		return httpapi.Vacated(o), fmt.Sprintf("%s is released, and %s", cli.Printable(o.Name), after), err
	})
}

func newRenameCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rename FROM TO --owner ID",
		Short: "Claim one name and release another, both or neither",
		Long:  "Claim TO and release FROM, both or neither. The exit status is 1 if FROM is not the owner's, or TO cannot be had.",
	}
	var request dibs.RenameRequest
	cmd.Flags().BoolVar(&request.Force, "force", false, forceReserved)
	return writeCommand(cmd, 2, &request.Owner, func(ctx context.Context, r *dibs.Registry, args []string) (any, string, error) {
		request.From, request.To = args[0], args[1]
		o, err := r.Rename(ctx, request)
		return httpapi.Vacated(o), fmt.Sprintf("%s is renamed to %s", cli.Printable(request.From), cli.Printable(o.Name)), err
	})
}

func newForgetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "forget --owner ID",
		Short: "Release an owner's names, and erase the owner and the spellings",
		Long:  "Release all of an owner's names, and erase the owner and the spellings. The names' keys stay until their cooldowns end.",
	}
	var owner string
	return writeCommand(cmd, 0, &owner, func(ctx context.Context, r *dibs.Registry, _ []string) (any, string, error) {
		n, err := r.Forget(ctx, owner)
		return httpapi.Forgotten{Released: n}, fmt.Sprintf("%s is forgotten; names released: %d", cli.Printable(owner), n), err
	})
}
