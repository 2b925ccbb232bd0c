// Package store is the contract between dibs and its databases. A store keeps rows, records, events and a log. It
// knows no rules and decides nothing, so that no logic is written once a dialect.
//
// Keys, owners, tags and the names of records are compared and ordered as bytes.
package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/dibs/dibs/internal/ledger"
)

// SchemaVersion is the layout of the tables that this program reads and writes.
const SchemaVersion = 2

var (
	// ErrMissing says that there is no database, and that none was to be created.
	ErrMissing = errors.New("no dibs database")
	// ErrUnreachable marks a failure to open that may pass by itself, such as a server that is down.
	ErrUnreachable = errors.New("cannot reach the database")
	// ErrDamaged says that the database cannot be trusted.
	ErrDamaged = errors.New("the database is damaged")
	// ErrLocked says that a transaction gave up waiting for a lock, and changed nothing.
	ErrLocked = errors.New("another transaction keeps the database locked")
	// ErrConflict says that a transaction changed nothing, because the unique constraint refused a row, or what it had
	// read was changed meanwhile.
	ErrConflict = errors.New("another writer was first")
)

// CheckVersion refuses a schema that this program does not know.
func CheckVersion(version int) error {
	switch {
	case version > SchemaVersion:
		return fmt.Errorf("made by a newer dibs (schema version %d; this program knows %d): upgrade dibs", version, SchemaVersion)
	case version < SchemaVersion:
		return fmt.Errorf("its tables are of version %d again, as after a restore: restart dibs to migrate them", version)
	}
	return nil
}

// Store is one database. It is safe for concurrent use. Each call sees every commit that came before it. No call is
// made from within another's callback, so one connection is enough.
type Store interface {
	// Read returns the stored rows among keys, in any order, from the same state as the Meta. The stored records among
	// names are from that state or a slightly earlier one. It is the path of every check and write: one round trip.
	Read(ctx context.Context, keys, names []string) (Meta, []ledger.Row, []Record, error)
	// Poll returns the log from entry seq on, in order, cut after PollEntries or about PollBytes but never before entry
	// seq+1. The keys of entry seq itself, which the caller has seen, are left out. It is one state, and one round trip.
	Poll(ctx context.Context, seq int64) (Meta, []Entry, error)
	// View runs fn on a state that does not change meanwhile, and blocks no writer. It may take hours.
	View(ctx context.Context, fn func(Reader) error) error
	// Write runs fn as the database's only writer, and commits durably unless it fails. It returns the state that it
	// committed. If fn reads nothing, the lock, the writes and the commit should take one round trip together. Fn may
	// be run again, after a rollback.
	Write(ctx context.Context, fn func(Tx) error) (Meta, error)

	// Report notes how far a reader has followed the log, in the place of its last report. It needs no lock, and need
	// not be durable.
	Report(ctx context.Context, reader int64, at Cursor) error
	// Reports returns the Seq of the last report of each of these readers, if its Cursor is in the log.
	Reports(ctx context.Context, readers []int64) (map[int64]int64, error)

	// String says where the database is, without any password.
	String() string
	Close() error
}

// Reader reads one state of the database. Its rows have their first member, and the number of the others in More. With
// a limit, results come in the order of their keys; a limit of zero streams all, in any order. A callback makes no
// other call, and its strings are its own to keep.
type Reader interface {
	Meta() (Meta, error)
	// Get returns the stored rows among keys, in any order.
	Get(keys []string) ([]ledger.Row, error)
	Rows(r Range, limit int, fn func(ledger.Row) error) error
	// Keys calls fn with every row's key, in any order. The slice is fn's only until it returns.
	Keys(fn func(key []byte) error) error
	// Lapsed returns up to limit rows that became free before t, and have neither a Ticket nor a Chain.
	Lapsed(t ledger.Time, limit int) ([]ledger.Row, error)
	// Owned returns, in order, the first keys in r under which an owner is a first or further member.
	Owned(owner string, r Range, limit int) ([]string, error)

	// Members returns the further members of a key that are these owners'. The empty owner is one like any other.
	Members(key string, owners []string) ([]ledger.Member, error)
	// Tagged returns up to limit further members of a key whose Tag is in r, in the order of their tags.
	Tagged(key string, r Range, limit int) ([]ledger.Member, error)
	// AllMembers streams the further members of the keys in r.
	AllMembers(r Range, fn func(Member) error) error

	// Records returns the records whose names are in r, in order. A limit of zero is none.
	Records(r Range, limit int) ([]Record, error)
	// Counts returns the Counts, where not empty, of the log's entries after seq.
	Counts(seq int64) ([][]byte, error)

	Events(r Range, limit int, fn func(Event) error) error
	// History returns up to limit events of a key whose At and ID, as a pair, are below these, newest first.
	History(key string, at ledger.Time, id int64, limit int) ([]Event, error)
	// EventsOf returns up to limit events with keys in r whose Owner or Former is this owner, in any order.
	EventsOf(owner string, r Range, limit int) ([]Event, error)
	// Expired returns up to limit events of a generation from before t.
	Expired(generation int64, t ledger.Time, limit int) ([]Event, error)
}

// Tx is a write transaction. Its reads see its writes, and its Meta is as of the moment at which it became the only
// writer. A store may delay the lock, a write and their errors until the next read or the commit.
type Tx interface {
	Reader
	// Apply makes changes. The rows and records that it inserts get the Seq of the coming entry.
	Apply(c *Changes) error
	// Append ends the transaction's work with its one entry in the log.
	Append(a *Append) error
}

// Changes are plain writes, made in this order. A change to a row or a record is a delete and an insert.
type Changes struct {
	// Delete and DeleteRecords are ErrConflict unless each is stored, with that Seq.
	Delete        []ledger.Row
	DeleteRecords []Record
	DropRecords   []Range
	DropMembers   []string // all further members of these keys
	DeleteMembers []Member // by key, owner and tag
	DeleteEvents  []Event  // by key, At and ID

	// Insert and InsertRecords are plain inserts: the unique constraint decides, and a duplicate is ErrConflict.
	Insert        []ledger.Row // as Flatten gives them, without their further members
	InsertRecords []Record
	InsertMembers []Member
	InsertEvents  []Event // one that is there already is left alone

	// Trim removes the log's entries up to the last that is older than TrimBefore or whose LogBytes are below
	// TrimBytes, but never the head, and the reports of positions before the first entry that stays. Zeros do nothing.
	TrimBefore ledger.Time
	TrimBytes  int64
}

// Record is a small named value: the catalogue, a job's lease, a ticket's writes, or a megabyte of a snapshot.
type Record struct {
	Name  string // up to 255 bytes
	Value []byte // not empty
	Seq   int64  // the log entry that wrote it
}

// ReadersRecord is the record whose value comes with every Meta.
const ReadersRecord = "readers"

// Event is a line of a name's history. Key, At and ID identify it.
type Event struct {
	Key        string
	At         ledger.Time
	ID         int64
	Generation int64
	Owner      string // may be empty
	Former     string // the owner before a transfer; mostly empty
	Detail     string // JSON
}

// Range is the byte strings from From up to, and without, To. To is never empty.
type Range struct{ From, To string }

// Prefix returns the range of the strings that start with p, which has some byte below 0xff.
func Prefix(p string) Range {
	end := len(p) - 1
	for p[end] == 0xff {
		end--
	}
	return Range{p, p[:end] + string([]byte{p[end] + 1})}
}

// After returns the part of r that follows s.
func (r Range) After(s string) Range { return Range{max(r.From, s+"\x00"), r.To} }

// Contains reports whether s is in r.
func (r Range) Contains(s string) bool { return r.From <= s && s < r.To }

// Notifier is a Store that can wake other nodes. A hint is safe to lose.
type Notifier interface {
	// Notify tells the listeners, outside any transaction, that the log has grown.
	Notify(ctx context.Context) error
	// Listen calls wake for each hint, and reconnects, until ctx ends. It returns at once where it cannot work.
	Listen(ctx context.Context, wake func())
}

// Scrubber is a Store that keeps copies of deleted data until it is told to drop them.
type Scrubber interface {
	// Scrub fails if a reader still needs a copy, and may then be tried again.
	Scrub(ctx context.Context) error
}
