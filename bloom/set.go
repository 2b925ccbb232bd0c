package bloom

import (
	"fmt"
	"io"
	"time"
)

// Key is what a filter holds. A string and its bytes are the same key. An integer
// is the same key in any type that holds its value: its eight bytes as an int64 or
// uint64, in little-endian order.
type Key interface {
	~string | ~[]byte |
		~int | ~int8 | ~int16 | ~int32 | ~int64 |
		~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uintptr
}

// Querier is what every kind of filter does, and a [View] of one.
type Querier[K Key] interface {
	// MayContain is false only if key was never added.
	MayContain(key K) bool
	// MayContainAll sets out[i] to MayContain(keys[i]), and is faster. It
	// panics if out is shorter than keys.
	MayContainAll(keys []K, out []bool)
	// Info describes the filter, in constant time.
	Info() Info
}

// Set is what every kind of filter does but [Static]. Readers may overlap each
// other but never a writer, except in a [Concurrent] or a [Window], where any calls
// may overlap.
type Set[K Key] interface {
	Querier[K]
	// Add records key. The filter keeps no reference to it.
	Add(key K)
	// AddAll is Add for each key, and faster.
	AddAll(keys []K)
	io.WriterTo
}

// Kind tells the types of filter apart. Files store these numbers.
type Kind uint8

// The kinds of filter.
const (
	KindBlocked    Kind = iota + 1 // a Filter
	KindConcurrent                 // a Concurrent
	KindScalable                   // a Scalable
	KindClassic                    // a Classic
	KindCounting                   // a Counting
	KindStatic                     // a Static
	KindCuckoo                     // a Cuckoo
	KindWindow                     // a Window
)

var kindNames = [...]string{
	KindBlocked:    "blocked",
	KindConcurrent: "concurrent",
	KindScalable:   "scalable",
	KindClassic:    "classic",
	KindCounting:   "counting",
	KindStatic:     "static",
	KindCuckoo:     "cuckoo",
	KindWindow:     "window",
}

// String returns the kind's name in lower case.
func (k Kind) String() string {
	if k == 0 || int(k) >= len(kindNames) {
		return fmt.Sprintf("Kind(%d)", uint8(k))
	}
	return kindNames[k]
}

// Scheme is the way that a [Classic] or [Counting] filter turns a key into
// positions. The zero value is this package's own.
type Scheme uint8

// Info describes a filter's shape. It does not depend on the keys, except that
// a [Scalable] grows, as does an overfull [Cuckoo].
type Info struct {
	Kind     Kind
	Capacity uint64        // keys that it holds at Rate; for a Scalable, before it next grows
	Rate     float64       // false-positive rate that was asked for
	Bits     uint64        // memory of the table
	Probes   int           // bits or counters that one key sets; for Static and Cuckoo, bits of its fingerprint
	Lines    int           // 64-byte lines that one key sets them in; 0 for the kinds without lines
	Stages   int           // tables of a Scalable; 0 for the other kinds
	Scheme   Scheme        // of a Classic or Counting
	Seed     uint64        // of the hash; do not publish it if it is a secret
	Span     time.Duration // of a Window
}
