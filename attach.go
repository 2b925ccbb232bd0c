package dibs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/dibs/dibs/internal/dburl"
	"github.com/dibs/dibs/internal/job"
	"github.com/dibs/dibs/internal/job/mirror"
	"github.com/dibs/dibs/internal/store"
	"github.com/dibs/dibs/internal/store/postgres"
)

// AttachOptions name a table of the application's, in the same PostgreSQL database as dibs's own.
type AttachOptions struct {
	Table    string // as in SQL, such as shop."Users"
	Column   string // the exact name of the column of the names
	IDColumn string // the exact name of the column of the ids, which as text are the names' owners

	Space string // takes the names; empty means the default
	// A scoped space needs one Scope for the whole table, or the exact name of a column that has each row's.
	Scope, ScopeColumn string
	// OwnerPrefix comes before each id. Tables that share a space need prefixes that keep their ids apart.
	OwnerPrefix string

	DryRun  bool   // give the SQL, and change nothing
	TempDir string // takes a large table while it is sorted; empty means the system's

	// Progress is called now and then during the backfill. A total of zero is unknown.
	Progress func(stage string, done, total int64)
}

func (o AttachOptions) target() (store.Target, error) {
	const maxPrefix = store.MaxOwner - store.MaxID
	var err error
	switch {
	case o.Table == "" || o.Column == "" || o.IDColumn == "":
		err = invalid("attach needs a table, its column of names and its column of ids")
	case len(o.OwnerPrefix) > maxPrefix || !utf8.ValidString(o.OwnerPrefix) || strings.Contains(o.OwnerPrefix, "\x00"):
		err = invalid("the owner prefix must be text of at most %d bytes", maxPrefix)
	}
	return store.Target{
		Table: o.Table, Column: o.Column, IDColumn: o.IDColumn, ScopeColumn: o.ScopeColumn,
		Space: cmp.Or(o.Space, DefaultSpace), Scope: o.Scope, Prefix: o.OwnerPrefix,
	}, err
}

// AttachSummary tells what Attach found. A dry run counts nothing.
type AttachSummary struct {
	Table      string `json:"table"`
	SQL        string `json:"sql,omitempty"` // of a dry run
	Rows       int64  `json:"rows"`
	Skipped    int64  `json:"skipped"`    // rows whose name or scope is NULL, blank or too long
	Added      int64  `json:"added"`      // rows that dibs did not follow yet
	Removed    int64  `json:"removed"`    // names that had left the table unseen
	Collisions int64  `json:"collisions"` // keys that a row shares with another owner; Verify lists them
}

// Attach follows a table that the application goes on writing as before. It gives the table triggers, and returns when
// all its names are taken on every node. From then on a committed row shows one lease later. During the first backfill
// the space's checks and writes are ErrUnavailable; if this process dies, any Registry that is open finishes it.
//
// Attaching the same column again restores its triggers if need be, and corrects any difference.
func (r *Registry) Attach(ctx context.Context, o AttachOptions) (s AttachSummary, err error) {
	target, err := o.target()
	if err != nil {
		return s, err
	}
	err = r.run(ctx, func() error {
		source, err := r.mirror.Plan(ctx, target)
		if err != nil || o.DryRun {
			s = AttachSummary{Table: source.Table, SQL: source.SQL}
			return refused(err)
		}
		if !source.Indexed {
			r.config.Logger.Warn("no index starts with the id column, so each rename or delete makes dibs scan the table",
				"table", source.Table, "column", source.IDColumn)
		}
		sum, err := r.mirror.Attach(ctx, target, job.Options{TempDir: o.TempDir, Progress: o.Progress})
		if err != nil {
			return refused(err)
		}
		s = AttachSummary{
			Table: source.Table, Rows: sum.Rows, Skipped: sum.Skipped, Added: sum.Added, Removed: sum.Removed, Collisions: sum.Collisions,
		}
		return r.settle(ctx)
	})
	return s, err
}

// PlanAttach is a dry run of Attach on the database at a postgres:// URL, which need not have dibs's tables.
func PlanAttach(ctx context.Context, db string, o AttachOptions) (AttachSummary, error) {
	if kind, err := dburl.KindOf(db); err != nil || kind != dburl.Postgres {
		return AttachSummary{}, refused(mirror.ErrNoFeed)
	}
	target, err := o.target()
	if err != nil {
		return AttachSummary{}, err
	}
	config, err := postgres.Parse(db)
	if err != nil {
		return AttachSummary{}, err
	}
	source, err := postgres.Resolve(ctx, config, target)
	if err = refused(err); err != nil && !errors.Is(err, ErrInvalid) {
		err = fmt.Errorf("cannot look the table up: %w", err)
	}
	return AttachSummary{Table: source.Table, SQL: source.SQL}, err
}

// refused makes the refusal of a table ErrInvalid.
func refused(err error) error {
	if errors.As(err, new(store.TargetError)) {
		return invalid("%v", err)
	}
	return err
}

// DetachOptions control Detach.
type DetachOptions struct {
	Table string // as in SQL; empty means all that are attached
	// Force leaves a table that cannot be read. The names of rows that the triggers missed are then available.
	Force    bool
	TempDir  string                                // as for Attach
	Progress func(stage string, done, total int64) // likewise
}

// DetachSummary tells what Detach did.
type DetachSummary struct {
	Table string `json:"table"` // several have commas between them; empty if none was attached
	Kept  int64  `json:"kept"`  // names that became ordinary claims
}

// Detach stops following attached tables, and with the last removes all that Attach made. A table's names stay taken,
// as ordinary claims of their rows' ids. Checks and writes go on meanwhile. It reads the table once more first, and
// refuses if it cannot. If this process dies, any Registry that is open finishes it.
func (r *Registry) Detach(ctx context.Context, o DetachOptions) (s DetachSummary, err error) {
	err = r.run(ctx, func() error {
		tables, kept, err := r.mirror.Detach(ctx, o.Table, o.Force, job.Options{TempDir: o.TempDir, Progress: o.Progress})
		if err != nil {
			return refused(err)
		}
		s = DetachSummary{strings.Join(tables, ", "), kept}
		return r.settle(ctx)
	})
	return s, err
}
