// Package store is the contract between dibs and its databases. A store keeps rows and a log; it knows no rules and
// decides nothing, so that no logic is written once a dialect.
package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/dibs/dibs/internal/ledger"
)

// SchemaVersion is the layout of the tables that this program reads and writes.
const SchemaVersion = 1

var (
	// ErrMissing says that there is no database, and that none was to be created.
	ErrMissing = errors.New("no dibs database")
	// ErrDamaged says that the database cannot be trusted.
	ErrDamaged = errors.New("the database is damaged")
	// ErrLocked says that a transaction gave up waiting for a lock, and changed nothing.
	ErrLocked = errors.New("another transaction keeps the database locked")
	// ErrDuplicate says that the unique constraint refused a key.
	ErrDuplicate = errors.New("a key exists already")
)

// CheckVersion refuses a schema that this program does not know.
func CheckVersion(version int) error {
	if version > SchemaVersion {
		return fmt.Errorf("made by a newer dibs (schema version %d; this program knows %d): upgrade dibs", version, SchemaVersion)
	}
	return nil
}

// Store is one database. Any goroutines may use it. Each call sees one consistent state, which holds every commit
// that came before the call.
type Store interface {
	// Read returns the stored rows among keys, in any order.
	Read(ctx context.Context, keys []string) (Meta, []ledger.Row, error)
	// Poll returns the log from entry seq on, in order and cut after about PollBytes. The keys of entry seq itself,
	// which the caller has seen, are left out.
	Poll(ctx context.Context, seq int64) (Meta, []Entry, error)
	// View runs fn on a state that does not change meanwhile, and blocks no writer.
	View(ctx context.Context, fn func(View) error) error
	// Write runs fn as the database's only writer, and commits durably unless it fails.
	Write(ctx context.Context, fn func(Tx) error) error
	// String says where the database is, without any password.
	String() string
	Close() error
}

// View reads one state of the database.
type View interface {
	Meta() Meta
	Rules() (Rules, error)
	// Keys calls fn with every key, in any order. The slice is fn's only until it returns.
	Keys(fn func(key []byte) error) error
	// Rows calls fn with every row, in any order.
	Rows(fn func(ledger.Row) error) error
	// Owners calls fn with every link from an owner to a key, in any order.
	Owners(fn func(Link) error) error
}

// Tx is a write transaction. It offers plain statements; Edit keeps the tables in step with each other. A store may
// delay a write, and its error, until the next read or the commit.
type Tx interface {
	// Meta is as of the moment at which the transaction became the only writer.
	Meta() Meta
	Rules() (Rules, error)
	// Get returns the stored rows among keys, in any order.
	Get(t Tables, keys []string) ([]ledger.Row, error)
	// Between returns up to limit rows with keys from first to last, in order.
	Between(first, last string, limit int) ([]ledger.Row, error)
	// Lapsed returns up to limit rows that became free before t.
	Lapsed(t ledger.Time, limit int) ([]ledger.Row, error)
	// Insert is a plain INSERT, so that the unique constraint has the last word.
	Insert(t Tables, rows []ledger.Row) error
	Delete(t Tables, keys []string) error

	// Links returns the links that start at any of from.
	Links(t LinkTable, from []string) ([]Link, error)
	// Link adds those of links that are not there.
	Link(t LinkTable, links []Link) error
	Unlink(t LinkTable, links []Link) error

	// Append adds e to the log, and stores m, whose head it is.
	Append(m Meta, e Entry) error
	// Trim removes the entries up to the last that is older than t or has an Offset below offset, but never the head.
	Trim(t ledger.Time, offset int64) error

	SetRules(Rules) error
	// Shadow does one step in the life of the shadow tables.
	Shadow(step ShadowStep) error
}

// Tables names a table of names, and the links from their owners to their keys.
type Tables struct {
	Names  string
	Owners LinkTable
}

// The tables in use, and those that a change of rules fills.
var (
	Live   = Tables{"dibs_names", "dibs_owners"}
	Shadow = Tables{"dibs_names_next", "dibs_owners_next"}
)

// LinkTable is a set of links, ordered by their start.
//
// Owners are found through such a table, not an index, so that an import can fill both tables in their own order.
type LinkTable string

// Moves links, both ways, the old and the new key of each name that a change of rules moves.
const Moves LinkTable = "dibs_moves"

// Link is a pair of byte strings.
type Link struct{ From, To string }

// Compare orders links as their tables do.
func (l Link) Compare(other Link) int {
	return cmp.Or(strings.Compare(l.From, other.From), strings.Compare(l.To, other.To))
}

// ShadowStep is a change to the set of tables.
type ShadowStep int8

// The steps.
const (
	CreateShadow  ShadowStep = iota // makes Shadow and Moves anew, empty
	PromoteShadow                   // puts Shadow in the place of Live
	DropShadow                      // removes whatever the other steps left beside Live
)

// Rules are the name rules as stored.
type Rules struct {
	TOML       string
	KeyVersion string // what the stored keys depend on
}

// Identity changes whenever keys may have changed their meaning.
type Identity struct {
	Epoch  int64  // random, and new with each change of rules
	Layout string // differs after the tables were replaced, as by a restore
}

// Meta is the database's one row of state, with the circumstances of its reading.
type Meta struct {
	Identity
	Lease     time.Duration
	Rows      int64 // in the table of names, lapsed or not
	Swept     int64 // rows ever deleted from it
	Head      Cursor
	LogBytes  int64       // ever logged
	WrittenAt ledger.Time // of the head
	// Until BulkUntil a long job counts on what it has prepared, which nobody may tidy away: an import on the links
	// that it made ahead of its names, a change of rules on its shadow tables.
	BulkUntil  ledger.Time
	Expected   int64 // the Rows that an import may reach, so that filters grow once and not many times
	RekeyToken int64 // tells whose the shadow tables are

	Now     ledger.Time // the database's clock
	Leasing Leasing     // set by Poll

	Attached bool // the database follows a table of the application's; an Edit does not store it
}

// InBulk reports whether a long job is running.
func (m *Meta) InBulk() bool { return m.Now < m.BulkUntil }

// Leasing says which nodes may answer from memory under a lease.
type Leasing int8

// The ways in which a database is shared.
const (
	AllLease   Leasing = iota // every node: each write waits the lease out
	OnlyThis                  // this node alone: its own writes need not wait
	OnlyOthers                // not this node: it polls before each check
)

// Seed is the first state of a new database.
type Seed struct {
	Rules Rules
	Lease time.Duration
}

// Fields returns the stored fields of m, in the order of MetaColumns, for scanning.
func (m *Meta) Fields() []any {
	return []any{
		&m.Epoch, (*int64)(&m.Lease), &m.Rows, &m.Swept, &m.Head.Seq, &m.Head.Token, &m.LogBytes,
		(*int64)(&m.WrittenAt), (*int64)(&m.BulkUntil), &m.Expected, &m.RekeyToken,
	}
}

// MetaColumns are the columns of Meta.Fields.
const MetaColumns = "epoch, lease_ns, row_count, swept, head_seq, head_token, log_bytes, written_at, " +
	"bulk_until, expected, rekey_token"

// First returns the meta row and the log entry with which a database starts.
func (s Seed) First() (Meta, Entry) {
	head := Cursor{Seq: 1, Token: NewToken()}
	return Meta{Identity: Identity{Epoch: NewToken()}, Lease: s.Lease, Head: head}, Entry{Cursor: head}
}
