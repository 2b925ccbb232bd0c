package store

import (
	"context"
	"errors"
)

const (
	// MaxMarks is the most marks that a look counts, and that Take takes.
	MaxMarks = 5000
	// NoID stands for an id that is NULL, empty, or longer than MaxID bytes.
	NoID = "(no id)"
	// MaxID leaves an owner room for a prefix.
	MaxID = 1024
)

var (
	// ErrUntrusted says that a table's changes may be going unrecorded. Only a person can put that right.
	ErrUntrusted = errors.New("dibs cannot follow the attached table")
	// ErrRewritten says that a table was rewritten after a view began, which would therefore see it empty.
	ErrRewritten = errors.New("the attached table was rewritten meanwhile")
)

// A TargetError says why a table cannot be attached, or detached.
type TargetError string

func (e TargetError) Error() string { return string(e) }

// Feed is a Store that can follow tables of the application's. Their triggers put a mark in an inbox for each change,
// in the application's own transaction. The Reader and Tx of such a store are also an Inbox.
type Feed interface {
	// Look reads the state in one round trip, and never waits for an attached table. All that was committed before the
	// call has been taken, or else shows in the result.
	Look(ctx context.Context) (FeedState, error)
	// Resolve looks a target up, and changes nothing.
	Resolve(ctx context.Context, t Target) (Source, error)
	// Clear comes before a backfill. It waits for the transactions that failed to record a change, and then drops a
	// table's marks, if its confirmed stamp is still this one.
	Clear(ctx context.Context, number int, stamp string) error
	// RecheckNew does Recheck for all rows of a table's new partitions, and returns the confirmed stamp with those in it.
	RecheckNew(ctx context.Context, number int) (stamp string, err error)
}

// Inbox is a transaction's access to the attached tables. A wait for a table's lock ends soon, in ErrLocked.
type Inbox interface {
	Look() (FeedState, error)
	Resolve(t Target) (Source, error)
	// Qualify returns a table's name as in a Source, or the empty one if there is no such table.
	Qualify(table string) (string, error)
	// TableRows streams a whole table, in a view.
	TableRows(s Source, fn func(TableRow) error) error
	// Peek streams the marks of a view, in any order.
	Peek(fn func(Mark)) error

	// Take removes the oldest marks. It keeps, for a later call, those of the tables that it cannot read at once or is
	// not given, and no longer counts them as Waiting.
	Take(tables []Source) (Batch, error)
	// Recheck adds a mark for each row, with Old and New the same.
	Recheck(number int, rows []TableRow) error
	// Confirm stores the stamp up to which no change was missed. Any other text calls for a backfill.
	Confirm(number int, stamp string) error

	// Prepare makes the inbox, or what is missing of it.
	Prepare() error
	// Install gives a table its triggers, in the place of any with that Number. A backfill is then due.
	Install(s Source) error
	// Remember stores the names that a table and its columns have now.
	Remember(s Source) error
	// Repair undoes what ordinary administration does to the triggers.
	Repair(s Source) error
	// Freeze keeps the application from a table until the transaction ends.
	Freeze(s Source) error
	// Uninstall drops a table's triggers and marks. It is then Leaving.
	Uninstall(number int) error
	// Forget drops the tables that are Leaving, and with the last table all that Prepare made.
	Forget() error
}

// Target names a table of the application's, and says where its names go.
type Target struct {
	Table                         string // as in SQL
	Column, IDColumn, ScopeColumn string // exact
	Space, Scope                  string
	Prefix                        string // comes before each id, in its owner
}

// Source is a Target that the database has confirmed. Its Table is quoted and has its schema.
type Source struct {
	Target
	Number int    // of its attachment, present or to come
	IDType string // in the store's words
	TextID bool   // an id may be any text, and not only a number or a UUID

	// Only Resolve sets these.
	Indexed bool   // a row can be found by its id without a scan
	SQL     string // what Prepare and Install run
}

// FeedState is the following at one moment.
type FeedState struct {
	Missing  error // an ErrUntrusted if the inbox is not there, or not whole
	Tables   []Attachment
	Waiting  int  // marks, up to MaxMarks
	Deferred bool // Take has kept some
}

// Attachment is one attached table.
type Attachment struct {
	Source          // with the names of now, as far as the triggers tell them
	Asked    Target // with those at the time of attaching
	Broken   error  // nil, or an ErrUntrusted
	Gone     bool   // the table was dropped
	Replaced bool   // another table or column has taken a name of Asked
	Leaving  bool   // it is detached, but its names may not all be ordinary claims yet

	// A stamp is what the database says of the triggers. While it stays the same, every change was recorded.
	Confirmed, Current string
	Due                Due
}

// Due is the work that triggers cannot do.
type Due int8

// The kinds of work, by urgency.
const (
	Nothing    Due = iota
	Reconcile      // rows may have gone unseen, or nothing at all has happened; no name is wrongly free
	Partitions     // new partitions may have brought rows
	Backfill       // any change may have been missed
)

// TableRow is a row of an attached table. A name or scope that is NULL or too long is empty.
type TableRow struct{ ID, Scope, Name string }

// Mark is one change. Old is zero for an insert, New for a delete, and both for the emptying of the table.
type Mark struct {
	Number   int
	Old, New TableRow
}

// Batch is what Take found.
type Batch struct {
	Marks []Mark // in the order of their making
	More  bool
	// By a table's Number: the rows that it has now with the ids of Old names, or why its marks were kept.
	Rows   map[int][]TableRow
	Unread map[int]error
}
