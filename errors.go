package dibs

import (
	"context"
	"errors"
	"fmt"

	"github.com/dibs/dibs/internal/bulk"
	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/store"
	"github.com/dibs/dibs/names"
)

var (
	// ErrTaken refuses a name that somebody else has, holds, or gave up too recently.
	ErrTaken = ledger.ErrTaken
	// ErrNotFound says that the name is nobody's.
	ErrNotFound = ledger.ErrNotFound
	// ErrNotOwner refuses to release or rename somebody else's name.
	ErrNotOwner = ledger.ErrNotOwner
	// ErrAttached refuses to take a name from a row of the attached table.
	ErrAttached = ledger.ErrAttached
	// ErrUnavailable says that the answer cannot be known right now, and wraps the cause. A write may or may not have
	// happened: repeat it. The same holds for a write whose context ended.
	ErrUnavailable = errors.New("unavailable")
	// ErrInvalid marks a request that can never succeed, such as one without an owner.
	ErrInvalid = errors.New("invalid request")
	// ErrNoDatabase is Open's answer when Config.MustExist is set and there is no database.
	ErrNoDatabase = store.ErrMissing
)

// RuleError refuses a name that breaks a rule. Its Reason is the one that a check of the name gives.
type RuleError = names.Violation

// unavailable turns a failure of the database into ErrUnavailable, unless the caller has given up first.
func unavailable(ctx context.Context, err error) error {
	switch {
	case err == nil, errors.Is(err, bulk.ErrChanged): // the database is well, and a repeat would be another job
		return err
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
