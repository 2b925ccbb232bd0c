package dibs

import (
	"context"
	"errors"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/names"
)

// MaxOwnerBytes bounds an owner's id. An id is any other UTF-8 text without NUL, and is compared byte for byte.
const MaxOwnerBytes = 256

// ClaimRequest asks for a name for good.
type ClaimRequest struct {
	Name   string
	Owner  string
	HeldBy string // takes over a hold made under this other id, such as that of a sign-up in progress
	Force  bool   // allows a reserved name
}

// HoldRequest asks for a name for a while.
type HoldRequest struct {
	Name  string
	Owner string
	For   time.Duration // from a second to seven days; zero means the rules' period
	Force bool          // allows a reserved name
}

// ReleaseRequest gives a name up.
type ReleaseRequest struct {
	Name  string
	Owner string // not needed with Force
	Force bool   // frees the name at once, whoever has it
}

// RenameRequest trades one name for another.
type RenameRequest struct {
	From, To string
	Owner    string
	Force    bool // allows a reserved name
}

// Outcome is the result of a write. Every write may be repeated, as after a lost reply.
type Outcome struct {
	Name    string
	Owner   string
	State   State
	Changed bool      // false for a repeat
	Until   time.Time // the end of a hold
	FreeAt  time.Time // when anybody may have the name that was given up; zero for never
}

// Claim gives a name to an owner, or confirms the owner's hold. It refuses with ErrTaken or a *RuleError.
func (r *Registry) Claim(ctx context.Context, req ClaimRequest) (Outcome, error) {
	if err := errors.Join(checkOwner(req.Owner), checkOptionalOwner("held_by", req.HeldBy)); err != nil {
		return Outcome{}, err
	}
	op := ledger.Op{Kind: ledger.Claim, Owner: req.Owner, HeldBy: req.HeldBy, Force: req.Force}
	return r.change(ctx, &write{op: op, take: req.Name})
}

// Hold keeps a name for an owner until the hold lapses or is claimed. Repeating it can extend the hold, and never
// shortens it. It refuses with ErrTaken or a *RuleError.
func (r *Registry) Hold(ctx context.Context, req HoldRequest) (Outcome, error) {
	if err := checkOwner(req.Owner); err != nil {
		return Outcome{}, err
	}
	if req.For != 0 && (req.For < names.MinHold || req.For > names.MaxHold) {
		return Outcome{}, invalid("a hold lasts from 1 second to 7 days")
	}
	op := ledger.Op{Kind: ledger.Hold, Owner: req.Owner, For: req.For, Force: req.Force}
	return r.change(ctx, &write{op: op, take: req.Name})
}

// Release gives up a claim or a hold. A claimed name then cools for the rules' period, during which only its last
// owner can take it. It refuses with ErrNotFound, ErrNotOwner or ErrAttached.
func (r *Registry) Release(ctx context.Context, req ReleaseRequest) (Outcome, error) {
	if err := checkOwner(req.Owner); err != nil && (!req.Force || req.Owner != "") {
		return Outcome{}, err
	}
	return r.change(ctx, &write{op: ledger.Op{Kind: ledger.Release, Owner: req.Owner, Force: req.Force}, leave: req.Name})
}

// Rename claims the new name and releases the old, both or neither. It refuses as either would.
func (r *Registry) Rename(ctx context.Context, req RenameRequest) (Outcome, error) {
	if err := checkOwner(req.Owner); err != nil {
		return Outcome{}, err
	}
	op := ledger.Op{Kind: ledger.Rename, Owner: req.Owner, Force: req.Force}
	return r.change(ctx, &write{op: op, leave: req.From, take: req.To})
}

// Forget releases all of an owner's names, counts them, and erases the owner and the spellings. The cooldowns stay, and
// with them the keys until they end. While the attached table has a name of the owner, it refuses with ErrAttached.
func (r *Registry) Forget(ctx context.Context, owner string) (released int, err error) {
	if err := checkOwner(owner); err != nil {
		return 0, err
	}
	for {
		w := &write{op: ledger.Op{Kind: ledger.Forget, Owner: owner}}
		out, err := r.submit(ctx, w)
		if released += out.Released; err != nil || !w.more {
			return released, err
		}
	}
}

func (r *Registry) change(ctx context.Context, w *write) (Outcome, error) {
	owner := w.op.Owner
	out, err := r.submit(ctx, w)
	if err != nil {
		return Outcome{}, err
	}
	return Outcome{
		Name: out.Name, Owner: owner, State: out.State, Changed: out.Changed,
		Until: out.HeldUntil.Std(), FreeAt: out.FreeAt.Std(),
	}, nil
}

// checkNew applies the rules for new names, of which force waives only the reserved list.
func checkNew(rules *names.Rules, text string, force bool) (name, key string, violation *names.Violation) {
	var room [keyRoom]byte
	name, raw, violation := rules.Check(room[:0], text)
	if force && violation != nil && violation.Reason == names.Reserved {
		violation = nil
	}
	return name, string(raw), violation
}

func checkOwner(owner string) error {
	if strings.TrimSpace(owner) == "" {
		return invalid("the owner is empty")
	}
	return checkOptionalOwner("owner", owner)
}

func checkOptionalOwner(field, owner string) error {
	switch {
	case len(owner) > MaxOwnerBytes:
		return invalid("%s is longer than %d bytes", field, MaxOwnerBytes)
	case !utf8.ValidString(owner) || strings.ContainsRune(owner, 0):
		return invalid("%s is not UTF-8 text, or has a NUL in it", field)
	}
	return nil
}
