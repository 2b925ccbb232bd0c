package dibs

import (
	"context"
	"errors"
	"fmt"

	"github.com/dibs/dibs/internal/attach"
	"github.com/dibs/dibs/internal/store/postgres"
)

// AttachOptions name a table of the application's, in the same PostgreSQL database as dibs's own.
type AttachOptions struct {
	Table    string // as in SQL, such as shop."Users"
	Column   string // the exact name of the column of the names
	IDColumn string // the exact name of the column of the ids, which as text are the names' owners
	DryRun   bool   // give the SQL, and change nothing
	TempDir  string // takes a large table while it is sorted; empty means the system's

	// Progress is called now and then during the backfill. A total of zero is unknown.
	Progress func(stage string, done, total int64)
}

// AttachSummary tells what Attach found. A dry run counts nothing.
type AttachSummary struct {
	Table      string `json:"table"`
	SQL        string `json:"sql,omitempty"` // of a dry run
	Rows       int64  `json:"rows"`
	Skipped    int64  `json:"skipped"`    // rows whose name is NULL or blank
	Added      int64  `json:"added"`      // rows that dibs did not follow yet
	Removed    int64  `json:"removed"`    // names that had left the table unseen
	Collisions int64  `json:"collisions"` // keys that a row shares with another owner; Verify lists them
}

// Attach follows a table that the application goes on writing as before. It gives the table triggers, and returns when
// all its names are taken on every node. From then on a committed row shows one lease later. During the first backfill
// checks and writes are ErrUnavailable; if this process dies, any Registry that is open finishes it.
//
// Attaching the same table again restores its triggers if need be, and corrects any difference.
func (r *Registry) Attach(ctx context.Context, o AttachOptions) (AttachSummary, error) {
	source, err := resolve(ctx, r.config.DB, o)
	if err != nil {
		return AttachSummary{}, err
	}
	if o.DryRun {
		return AttachSummary{Table: source.Table, SQL: source.SQL()}, nil
	}
	if !source.Indexed {
		r.config.Logger.Warn("no index starts with the id column, so each change makes dibs scan the table",
			"table", source.Table, "column", source.IDColumn)
	}
	s, err := r.follower.Attach(ctx, source, attach.Options{TempDir: o.TempDir, Progress: o.Progress})
	if errors.Is(err, attach.ErrOtherTable) {
		return AttachSummary{}, invalid("%v", err)
	} else if err == nil {
		err = r.settle(ctx)
	}
	return AttachSummary{
		Table: source.Table, Rows: s.Rows, Skipped: s.Skipped, Added: s.Added, Removed: s.Removed, Collisions: s.Collisions,
	}, unavailable(ctx, err)
}

// PlanAttach is a dry run of Attach on the database at a postgres:// URL, which need not have dibs's tables.
func PlanAttach(ctx context.Context, db string, o AttachOptions) (AttachSummary, error) {
	source, err := resolve(ctx, db, o)
	if err != nil {
		return AttachSummary{}, err
	}
	return AttachSummary{Table: source.Table, SQL: source.SQL()}, nil
}

func resolve(ctx context.Context, db string, o AttachOptions) (postgres.Source, error) {
	if !isPostgres(db) {
		return postgres.Source{}, invalid("attach needs PostgreSQL: give the postgres:// URL of the application's database, " +
			"or bring the names to SQLite with `dibs import`")
	}
	if o.Table == "" || o.Column == "" || o.IDColumn == "" {
		return postgres.Source{}, invalid("attach needs a table, its column of names and its column of ids")
	}
	source, err := postgres.Resolve(ctx, db, postgres.Target{Table: o.Table, Column: o.Column, IDColumn: o.IDColumn})
	if _, refused := errors.AsType[*postgres.TargetError](err); refused {
		return source, invalid("%v", err)
	} else if err != nil {
		return source, fmt.Errorf("cannot look the table up: %w", err)
	}
	return source, nil
}

// settle waits until every node knows all that is committed.
func (r *Registry) settle(ctx context.Context) error {
	meta, _, err := r.store.Read(ctx, nil)
	if err != nil {
		return err
	}
	return r.index.Settle(ctx, meta)
}

// DetachOptions control Detach.
type DetachOptions struct {
	TempDir  string                                // as for Attach
	Progress func(stage string, done, total int64) // likewise
}

// DetachSummary tells what Detach did.
type DetachSummary struct {
	Table string `json:"table"` // empty if none was attached
	Kept  int64  `json:"kept"`  // names that became ordinary claims
}

// Detach stops following the attached table, and removes all that Attach made. The table's names stay taken, as
// ordinary claims of their rows' ids. Checks and writes go on meanwhile. It may be repeated, and then finishes what a
// process that died has left.
func (r *Registry) Detach(ctx context.Context, o DetachOptions) (s DetachSummary, err error) {
	if !isPostgres(r.config.DB) {
		return s, invalid("detach needs PostgreSQL: a SQLite database has no attached table")
	}
	s.Table, s.Kept, err = r.follower.Detach(ctx, attach.Options{TempDir: o.TempDir, Progress: o.Progress})
	if err == nil {
		err = r.settle(ctx)
	}
	return s, unavailable(ctx, err)
}
