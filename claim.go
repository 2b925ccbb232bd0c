package dibs

import (
	"cmp"
	"context"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/store"
	"github.com/dibs/dibs/internal/write"
	"github.com/dibs/dibs/names"
)

// Bounds on the texts of a write. Each is any other UTF-8 text without NUL, and an owner's id is compared byte for byte.
const (
	MaxOwnerBytes  = 256
	MaxTicketBytes = 64
	MaxNoteBytes   = 1024
)

// ClaimRequest asks for a name for good.
type ClaimRequest struct {
	Name   string
	Owner  string
	HeldBy string // takes over a hold made under this other id, such as that of a sign-up in progress
	Force  bool   // allows a reserved name

	// Ticket, from [Registry.Join], makes the write part of the application's transaction. Roll that back unless the
	// write succeeds.
	Ticket string
	// Actor and Note say, in the name's history, who made the write and why.
	Actor, Note string
}

// HoldRequest asks for a name for a while.
type HoldRequest struct {
	Name  string
	Owner string
	For   time.Duration // from a second to seven days; zero means the rules' period
	Force bool          // allows a reserved name

	Actor, Note string // as in ClaimRequest; only a forced hold is kept in the history
}

// ReleaseRequest gives a name up.
type ReleaseRequest struct {
	Name  string
	Owner string
	// Force frees Owner's name at once, with no cooldown. Without an Owner it frees a name that nobody owns or holds:
	// one that cools, or was imported without an owner.
	Force bool

	Ticket, Actor, Note string // as in ClaimRequest
}

// RenameRequest trades one name for another.
type RenameRequest struct {
	From, To string
	Owner    string
	Force    bool // allows a reserved name

	Ticket, Actor, Note string // as in ClaimRequest
}

// TransferRequest gives one owner's name to another.
type TransferRequest struct {
	Name           string
	Owner, ToOwner string

	Ticket, Actor, Note string // as in ClaimRequest
}

// ForgetRequest erases an owner.
type ForgetRequest struct {
	Owner string

	Ticket, Actor, Note string // as in ClaimRequest
}

// Outcome is the result of a write. Every write may be repeated, as after a lost reply.
type Outcome struct {
	Name    string
	Owner   string
	State   State
	Changed bool      // false for a repeat
	Pending bool      // the ticket's transaction is open, and this is what its commit will do
	Until   time.Time // the end of a hold
	FreeAt  time.Time // when anybody may have the name that was given up; zero for never
}

// Forgotten is the result of ForgetWith.
type Forgotten struct {
	Released int  `json:"released"`
	Pending  bool `json:"pending,omitempty"` // as in Outcome
}

// Claim gives a name to an owner, or confirms the owner's hold. It refuses with ErrTaken or a *RuleError. If another
// ticket's open transaction has the name, it first waits a second for that to end.
func (s Space) Claim(ctx context.Context, req ClaimRequest) (Outcome, error) {
	return s.change(ctx, req.Ticket, write.Op{
		Kind: ledger.Claim, NewName: req.Name, Owner: req.Owner, HeldBy: req.HeldBy, Force: req.Force, Actor: req.Actor, Note: req.Note,
	})
}

// Hold keeps a name for an owner until the hold lapses or is claimed. Repeating it can extend the hold, and never
// shortens it. It refuses with ErrTaken or a *RuleError.
func (s Space) Hold(ctx context.Context, req HoldRequest) (Outcome, error) {
	if req.For != 0 && (req.For < names.MinHold || req.For > names.MaxHold) {
		return Outcome{}, invalid("a hold lasts from 1 second to 7 days")
	}
	return s.change(ctx, "", write.Op{
		Kind: ledger.Hold, NewName: req.Name, Owner: req.Owner, For: req.For, Force: req.Force, Actor: req.Actor, Note: req.Note,
	})
}

// Release gives up a claim or a hold. A claimed name then cools for the rules' period, during which only its last
// owner can take it. It refuses with ErrNotFound, ErrNotOwner, ErrAttached or ErrPending.
func (s Space) Release(ctx context.Context, req ReleaseRequest) (Outcome, error) {
	return s.change(ctx, req.Ticket, write.Op{
		Kind: ledger.Release, Name: req.Name, Owner: req.Owner, Force: req.Force, Actor: req.Actor, Note: req.Note,
	})
}

// Rename claims the new name and releases the old, both or neither. It refuses as either would.
func (s Space) Rename(ctx context.Context, req RenameRequest) (Outcome, error) {
	return s.change(ctx, req.Ticket, write.Op{
		Kind: ledger.Rename, Name: req.From, NewName: req.To, Owner: req.Owner, Force: req.Force, Actor: req.Actor, Note: req.Note,
	})
}

// Transfer gives a claimed name to another owner, in one step, so that it is never free in between. It refuses as
// Release does.
func (s Space) Transfer(ctx context.Context, req TransferRequest) (Outcome, error) {
	if strings.TrimSpace(req.ToOwner) == "" {
		return Outcome{}, invalid("the new owner is empty")
	}
	out, err := s.change(ctx, req.Ticket, write.Op{
		Kind: ledger.Transfer, Name: req.Name, Owner: req.Owner, ToOwner: req.ToOwner, Actor: req.Actor, Note: req.Note,
	})
	if err == nil {
		out.Owner = req.ToOwner
	}
	return out, err
}

// Forget releases all of an owner's names in the space, counts them, and erases the owner and the spellings, from the
// history too. The cooldowns stay, and with them the keys until they end. It refuses with ErrAttached or ErrPending.
func (s Space) Forget(ctx context.Context, owner string) (released int, err error) {
	out, err := s.ForgetWith(ctx, ForgetRequest{Owner: owner})
	return out.Released, err
}

// ForgetWith is Forget with options.
func (s Space) ForgetWith(ctx context.Context, req ForgetRequest) (out Forgotten, err error) {
	op := write.Op{Kind: ledger.Forget, Owner: req.Owner, Actor: req.Actor, Note: req.Note}
	if err := checkOp(op, req.Ticket); err != nil {
		return out, err
	}
	err = s.r.run(ctx, func() error { return s.catchUpToErase(ctx, req.Owner) })
	for more := true; more && err == nil; {
		var res write.Result
		res, err = s.write(ctx, req.Ticket, op)
		out, more = Forgotten{out.Released + res.Released, res.Pending}, res.More
	}
	return out, err
}

func (s Space) change(ctx context.Context, ticket string, op write.Op) (Outcome, error) {
	if err := checkOp(op, ticket); err != nil {
		return Outcome{}, err
	}
	res, err := s.write(ctx, ticket, op)
	if err != nil {
		return Outcome{}, err
	}
	return Outcome{
		Name: res.Name, Owner: op.Owner, State: State(res.State), Changed: res.Changed, Pending: res.Pending,
		Until: res.HeldUntil.Std(), FreeAt: res.FreeAt.Std(),
	}, nil
}

func (s Space) write(ctx context.Context, ticket string, op write.Op) (res write.Result, err error) {
	op.Space, op.Scope = s.name, []byte(s.scope)
	err = s.r.run(ctx, func() error {
		return s.r.whenFed(ctx, func() (err error) {
			res, err = s.r.writer.Do(ctx, op, ticket)
			return err
		})
	})
	if err == nil {
		s.counts().writes.Add(1)
	}
	return res, err
}

func checkOp(op write.Op, ticket string) error {
	if forced := op.Kind == ledger.Release && op.Force && op.Owner == ""; !forced && strings.TrimSpace(op.Owner) == "" {
		return invalid("the owner is empty")
	}
	longest := MaxOwnerBytes
	if op.Kind == ledger.Release || op.Kind == ledger.Transfer || op.Kind == ledger.Forget {
		longest = store.MaxOwner // an attached table may have left longer ids
	}
	return cmp.Or(
		checkText("owner", op.Owner, longest), checkText("held_by", op.HeldBy, MaxOwnerBytes),
		checkText("to_owner", op.ToOwner, MaxOwnerBytes), checkText("ticket", ticket, MaxTicketBytes),
		checkText("actor", op.Actor, MaxOwnerBytes), checkText("note", op.Note, MaxNoteBytes),
	)
}

func checkText(field, text string, longest int) error {
	switch {
	case len(text) > longest:
		return invalid("%s is longer than %d bytes", field, longest)
	case !utf8.ValidString(text) || strings.ContainsRune(text, 0):
		return invalid("%s is not UTF-8 text, or has a NUL in it", field)
	}
	return nil
}
