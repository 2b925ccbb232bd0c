package dibs

import (
	"context"
	"errors"
	"fmt"

	"github.com/dibs/dibs/internal/catalog"
	"github.com/dibs/dibs/internal/index"
	"github.com/dibs/dibs/internal/job"
	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/store"
	"github.com/dibs/dibs/internal/write"
	"github.com/dibs/dibs/names"
)

// Refusals. Nothing was changed, and the same call gets the same answer while the names stay as they are.
var (
	// ErrTaken refuses a name that somebody else has, holds, or gave up too recently.
	ErrTaken = errors.New("the name is taken")
	// ErrNotFound says that the name is nobody's.
	ErrNotFound = errors.New("the name is nobody's")
	// ErrNotOwner refuses to release, rename or transfer somebody else's name.
	ErrNotOwner = errors.New("the name is somebody else's")
	// ErrAttached refuses to take a name from a row of an attached table.
	ErrAttached = errors.New("the name belongs to a row of the attached table: change it there")
	// ErrPending refuses to change a name that waits for the end of another ticket's transaction.
	ErrPending = errors.New("another transaction, which is still open, is changing this name")
	// ErrNoTicket refuses a ticket that is in no open or committed transaction.
	ErrNoTicket = errors.New("no open or committed transaction has inserted this ticket")
	// ErrNoSpace says that there is no space of that name.
	ErrNoSpace = errors.New("no such space")
	// ErrBusy says that another process is doing the same long job, or has taken it over.
	ErrBusy = errors.New("another process is doing the same work")
	// ErrInvalid marks a request that can never succeed, such as one without an owner.
	ErrInvalid = errors.New("invalid request")
)

// Failures. Only ErrUnavailable is worth another try.
var (
	// ErrUnavailable says that the answer cannot be known right now, and wraps the cause. A write may or may not have
	// happened: repeat it. The same holds for a write whose context ended.
	ErrUnavailable = errors.New("unavailable")
	// ErrNoDatabase is Open's answer when there is no database, and none was to be created.
	ErrNoDatabase = errors.New("no dibs database")
	// ErrDamaged says that the database cannot be trusted until an operator has acted. The message says how.
	ErrDamaged = errors.New("the database is damaged")
	// ErrClosed is the answer after Close. A call that was waiting at the time is ErrUnavailable too.
	ErrClosed = errors.New("dibs is closed")
)

// RuleError refuses a name that breaks a rule. Its Reason is the one that a check of the name gives.
type RuleError = names.Violation

// kinds gives the errors of dibs's parts their public names.
var kinds = []struct{ cause, kind error }{
	{ledger.ErrTaken, ErrTaken}, {ledger.ErrNotFound, ErrNotFound}, {ledger.ErrNotOwner, ErrNotOwner},
	{ledger.ErrAttached, ErrAttached}, {write.ErrPending, ErrPending}, {write.ErrNoTicket, ErrNoTicket},
	{catalog.ErrNoSpace, ErrNoSpace}, {job.ErrBusy, ErrBusy}, {job.ErrSuperseded, ErrBusy}, {job.ErrRekeyed, ErrBusy},
	{catalog.ErrScope, ErrInvalid}, {write.ErrTooLarge, ErrInvalid}, {write.ErrNoTable, ErrInvalid}, {write.ErrDecidable, ErrInvalid},
	{store.ErrMissing, ErrNoDatabase}, {store.ErrDamaged, ErrDamaged}, {catalog.ErrStaleKeys, ErrDamaged},
	{store.ErrUnreachable, ErrUnavailable}, {ErrInvalid, ErrInvalid}, {ErrClosed, ErrClosed},
	{index.ErrStopped, errInterrupted}, {write.ErrStopped, errInterrupted},
}

var errInterrupted = errors.Join(ErrUnavailable, ErrClosed)

// kindError has its cause's words.
type kindError struct{ kind, cause error }

func (e kindError) Error() string   { return e.cause.Error() }
func (e kindError) Unwrap() []error { return []error{e.kind, e.cause} }

// known returns the public form of an error that has one, or nil.
func known(err error) error {
	if violation, ok := errors.AsType[*RuleError](err); ok {
		return violation
	}
	for _, k := range kinds {
		switch {
		case !errors.Is(err, k.cause):
		case err.Error() == k.kind.Error():
			return k.kind
		default:
			return kindError{k.kind, err}
		}
	}
	return nil
}

// public returns the error of a call on an open database. Any failure without a name is ErrUnavailable, unless the
// caller has given up first.
func public(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	switch named := known(err); {
	case named != nil:
		return named
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled):
		// The deadline was ours, and must not pass for the caller's.
		return fmt.Errorf("%w: the database did not answer in time (%s)", ErrUnavailable, err.Error())
	}
	return fmt.Errorf("%w: %w", ErrUnavailable, err)
}

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrInvalid, fmt.Sprintf(format, args...))
}
