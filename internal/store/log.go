package store

import (
	"encoding/binary"
	"errors"
	"iter"
	"math/rand/v2"

	"github.com/dibs/dibs/internal/ledger"
)

// Bounds on one poll, so that a node far behind catches up in pieces.
const (
	PollEntries = 1024
	PollBytes   = 4 << 20
)

// Cursor is a place in the log. Seq has no gaps; Token tells apart histories that a restore has split.
type Cursor struct {
	Seq, Token int64
}

// NewToken returns a number that no other history has.
func NewToken() int64 { return rand.Int64() | 1 }

// Entry is the log's record of one transaction.
type Entry struct {
	Cursor
	Keys  KeyList // those that changed in any way
	Reset bool    // every key may have changed
}

// Totals are running sums over the log. Each entry has them, so that no row is rewritten by every transaction.
type Totals struct {
	Added, Removed int64 // rows of names
	Pending        int64 // tickets whose writes wait
	LogBytes       int64
}

// Rows is the number of stored keys, lapsed or not.
func (t Totals) Rows() int64 { return t.Added - t.Removed }

// Meta is the state of the database as a whole.
type Meta struct {
	Head Cursor // the log's last entry, which also has the next two
	Totals
	Epoch   int64       // random, and new with each change of the catalogue
	Readers []byte      // the value of ReadersRecord, if there is one
	Now     ledger.Time // the database's clock

	// Stamp changes when another program writes or replaces the tables, as far as the store can tell, and is never
	// negative. Maintenance that changes no data leaves it alone. Seal is the Stamp that dibs last vouched for.
	Stamp, Seal int64
}

// Sealed reports whether dibs vouches for the tables.
func (m *Meta) Sealed() bool { return m.Stamp == m.Seal }

// Append is a new entry. It gets the next Seq, and the database's clock.
type Append struct {
	Token  int64
	Keys   KeyList
	Reset  bool
	Counts []byte // for Reader.Counts
	Delta  Totals // added to the head's

	// The transaction is ErrConflict unless the head has Epoch, and the database is sealed or Seal is given.
	Epoch, NextEpoch int64
	Seal             *int64
}

// Since returns the entries of a poll that follow c, or the reason why they do not tell of every change since.
func Since(c Cursor, meta Meta, polled []Entry) ([]Entry, error) {
	if len(polled) == 0 || polled[0].Cursor != c {
		return nil, errors.New("the log no longer holds this position: it was trimmed, or the database is another or was restored")
	}
	if len(polled) == 1 && c != meta.Head {
		return nil, errors.New("the log ends before its head")
	}
	for i, e := range polled[1:] {
		if e.Reset {
			return nil, errors.New("another program wrote the tables")
		}
		if e.Seq != polled[i].Seq+1 || !e.Keys.Valid() {
			return nil, errors.New("the log is broken")
		}
	}
	return polled[1:], nil
}

// KeyList is keys in a row, each after its length.
type KeyList []byte

// Append returns the list with one more key.
func (l KeyList) Append(key string) KeyList {
	return append(binary.AppendUvarint(l, uint64(len(key))), key...)
}

// All yields the keys, which share the list's memory. It stops at damage, which Valid reports.
func (l KeyList) All() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) { l.each(yield) }
}

// Valid reports whether the list is whole.
func (l KeyList) Valid() bool { return l.each(func([]byte) bool { return true }) }

func (l KeyList) each(yield func([]byte) bool) bool {
	for len(l) > 0 {
		size, n := binary.Uvarint(l)
		if n <= 0 || size > uint64(len(l)-n) {
			return false
		}
		end := n + int(size)
		if !yield(l[n:end]) {
			return false
		}
		l = l[end:]
	}
	return true
}
