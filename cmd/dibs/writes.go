package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/dibs/dibs"
	"github.com/dibs/dibs/internal/cli"
	"github.com/dibs/dibs/internal/wire"
)

var errNoOwner = errors.New("--owner is missing: give the user's id")

// A writeFunc changes the database, and returns its result as the API's object and as text.
type writeFunc func(ctx context.Context, space dibs.Space, args []string) (object any, text string, err error)

// writeFields point into the request that a command's flags fill.
type writeFields struct {
	owner, actor, note *string
	ticket             *string // nil if the write takes none
}

// writeCommand completes cmd, which takes n arguments and runs write.
func writeCommand(cmd *cobra.Command, n int, fields writeFields, write writeFunc) *cobra.Command {
	db := databaseFlags(cmd).placeFlags(cmd)
	ownerFlag(cmd, fields.owner)
	noteFlag(cmd, fields.note)
	if fields.ticket != nil {
		cmd.Flags().StringVar(fields.ticket, "ticket", "", "take effect only if the transaction that inserted this `ticket` commits")
	}
	cmd.Args = cli.Operands(cobra.ExactArgs(n))
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if force, _ := cmd.Flags().GetBool("force"); *fields.owner == "" && (!force || cmd.Name() != "release") {
			return errNoOwner
		}
		*fields.actor = actor()
		return db.useSpace(cmd, func(space dibs.Space) error {
			object, text, err := write(cmd.Context(), space, args)
			if err != nil {
				return refused(cmd, uncertain(err))
			}
			return cli.PrintResult(cmd, object, text)
		})
	}
	return cmd
}

// uncertain adds to a write's error, if that leaves its outcome unknown.
func uncertain(err error) error {
	if errors.Is(err, dibs.ErrUnavailable) || errors.Is(err, context.Canceled) {
		return fmt.Errorf("%w; the write may have happened, and is safe to repeat", err)
	}
	return err
}

func ownerFlag(cmd *cobra.Command, owner *string) {
	cmd.Flags().StringVar(owner, "owner", "", "the user's `ID` in your application")
}

func noteFlag(cmd *cobra.Command, note *string) {
	cmd.Flags().StringVar(note, "note", "", "a `text` for the history, such as the reason")
}

// actor names whoever runs the command, for the history.
func actor() string {
	if u, err := user.Current(); err == nil {
		return u.Username
	}
	return "uid " + strconv.Itoa(os.Getuid()) // as in a container without /etc/passwd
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
	fields := writeFields{&request.Owner, &request.Actor, &request.Note, &request.Ticket}
	return writeCommand(cmd, 1, fields, func(ctx context.Context, space dibs.Space, args []string) (any, string, error) {
		request.Name = args[0]
		o, err := space.Claim(ctx, request)
		return wire.Acquired(o), describeOwned(o) + pendingNote(o.Pending), err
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
			request.For, err = wire.HoldPeriod(*seconds)
		}
		return err
	}
	fields := writeFields{&request.Owner, &request.Actor, &request.Note, nil}
	return writeCommand(cmd, 1, fields, func(ctx context.Context, space dibs.Space, args []string) (any, string, error) {
		request.Name = args[0]
		o, err := space.Hold(ctx, request)
		return wire.Acquired(o), describeOwned(o), err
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
	cmd.Flags().BoolVar(&request.Force, "force", false, "free the name at once; without --owner, take it from whoever has it")
	fields := writeFields{&request.Owner, &request.Actor, &request.Note, &request.Ticket}
	return writeCommand(cmd, 1, fields, func(ctx context.Context, space dibs.Space, args []string) (any, string, error) {
		request.Name = args[0]
		o, err := releaseName(ctx, space, request)
		after := freeAgain(o.FreeAt)
		switch o.State {
		case dibs.Free:
			after = "free now"
		case dibs.Claimed:
			after = "still taken, by another owner of the same key"
		}
		name := cmp.Or(o.Name, request.Name) // a forgotten owner's name has no spelling
		return wire.Vacated(o), fmt.Sprintf("%s is released, and %s", cli.Printable(name), after) + pendingNote(o.Pending), err
	})
}

// releaseName looks up the owner that a forced release leaves out.
func releaseName(ctx context.Context, space dibs.Space, request dibs.ReleaseRequest) (dibs.Outcome, error) {
	if request.Owner != "" {
		return space.Release(ctx, request)
	}
	record, err := space.Lookup(ctx, request.Name)
	if err != nil && !errors.Is(err, dibs.ErrNotFound) { // the release knows a repeat from a name that nobody had
		return dibs.Outcome{}, err
	}
	if len(record.Others) > 0 {
		return dibs.Outcome{}, errors.New("several owners share that name: `dibs lookup` lists them, and --owner picks one")
	}
	if record.State != dibs.Cooling {
		request.Owner = record.Owner
	}
	o, err := space.Release(ctx, request)
	if request.Owner != "" && (errors.Is(err, dibs.ErrUnavailable) || errors.Is(err, context.Canceled)) {
		// A repeat that looked the owner up again could take the name from its next one.
		err = fmt.Errorf("%w; from now on give --owner %s", err, cli.Printable(request.Owner))
	}
	return o, err
}

func newRenameCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rename FROM TO --owner ID",
		Short: "Claim one name and release another, both or neither",
		Long:  "Claim TO and release FROM, both or neither. The exit status is 1 if FROM is not the owner's, or TO cannot be had.",
	}
	var request dibs.RenameRequest
	cmd.Flags().BoolVar(&request.Force, "force", false, forceReserved)
	fields := writeFields{&request.Owner, &request.Actor, &request.Note, &request.Ticket}
	return writeCommand(cmd, 2, fields, func(ctx context.Context, space dibs.Space, args []string) (any, string, error) {
		request.From, request.To = args[0], args[1]
		o, err := space.Rename(ctx, request)
		text := fmt.Sprintf("%s is renamed to %s", cli.Printable(request.From), cli.Printable(o.Name))
		return wire.Vacated(o), text + pendingNote(o.Pending), err
	})
}

func newTransferCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "transfer NAME --owner ID --to-owner ID",
		Short: "Move a name from one owner to another",
		Long:  "Move a name to another owner in one step, so that it is never free. The exit status is 1 if it is not --owner's.",
	}
	var request dibs.TransferRequest
	cmd.Flags().StringVar(&request.ToOwner, "to-owner", "", "the `ID` of the new owner")
	_ = cmd.MarkFlagRequired("to-owner") // it fails only for a flag that does not exist
	fields := writeFields{&request.Owner, &request.Actor, &request.Note, &request.Ticket}
	return writeCommand(cmd, 1, fields, func(ctx context.Context, space dibs.Space, args []string) (any, string, error) {
		request.Name = args[0]
		o, err := space.Transfer(ctx, request)
		return wire.Acquired(o), describeOwned(o) + pendingNote(o.Pending), err
	})
}

func newForgetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "forget --owner ID",
		Short: "Release an owner's names, and erase the owner and the spellings",
		Long: `Release all of an owner's names in a space, and erase the owner and the spellings, from the history too.
The names' keys stay until their cooldowns end. Without --scope it covers all scopes.`,
	}
	var request dibs.ForgetRequest
	fields := writeFields{&request.Owner, &request.Actor, &request.Note, &request.Ticket}
	return writeCommand(cmd, 0, fields, func(ctx context.Context, space dibs.Space, _ []string) (any, string, error) {
		f, err := space.ForgetWith(ctx, request)
		text := fmt.Sprintf("%s is forgotten; names released: %d", cli.Printable(request.Owner), f.Released)
		return f, text + pendingNote(f.Pending), err
	})
}
