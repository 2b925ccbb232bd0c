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

	// For trimming only: Poll leaves them out.
	At     ledger.Time
	Offset int64 // Meta.LogBytes before this entry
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
			return nil, errors.New("the names were re-keyed")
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
