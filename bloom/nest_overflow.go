package bloom

import (
	"cmp"
	"encoding/binary"
	"maps"
	"slices"
	"sort"
)

const (
	// entrySize is that of a bucket, a fingerprint and a count in a file.
	entrySize = 24
	// maxCopies is out of any program's reach, and leaves a count room to grow.
	maxCopies = 1 << 62
)

// An overflow counts the fingerprints that a nest's table has no room for.
type overflow struct {
	// homeless is the number of entries that may have no copy in the table. While
	// it is 0 the table answers alone, so a key added again and again slows no lookup.
	homeless uint64
	copies   uint64 // of all entries

	counts map[place]overflowEntry
	listed []byte // in place of counts in a View: the entries of the file, in order
}

type overflowEntry struct {
	copies   uint64
	homeless bool
}

func (o *overflow) entries() uint64 { return uint64(len(o.counts) + len(o.listed)/entrySize) }

func (o *overflow) clone() overflow {
	copied := *o
	copied.counts = maps.Clone(o.counts)
	return copied
}

func (o *overflow) has(p place) bool {
	if o.listed == nil {
		return o.counts[p].copies > 0
	}
	_, found := sort.Find(len(o.listed)/entrySize, func(i int) int {
		listed, _ := parseEntry(o.listed[i*entrySize:])
		return comparePlaces(p, listed)
	})
	return found
}

func (o *overflow) add(p place, copies uint64, homeless bool) {
	if o.counts == nil {
		o.counts = map[place]overflowEntry{}
	}
	e := o.counts[p]
	if homeless && !e.homeless {
		e.homeless = true
		o.homeless++
	}
	e.copies += copies
	o.copies += copies
	o.counts[p] = e
}

func (o *overflow) remove(p place) bool {
	e := o.counts[p]
	if e.copies == 0 {
		return false
	}
	e.copies--
	o.copies--
	if e.copies > 0 {
		o.counts[p] = e
		return true
	}
	delete(o.counts, p)
	if e.homeless {
		o.homeless--
	}
	return true
}

func comparePlaces(a, b place) int {
	return cmp.Or(cmp.Compare(a.bucket, b.bucket), cmp.Compare(a.print, b.print))
}

func parseEntry(b []byte) (p place, copies uint64) {
	le := binary.LittleEndian
	return place{le.Uint64(b), le.Uint64(b[8:])}, le.Uint64(b[16:])
}

// list returns the entries as a file has them.
func (o *overflow) list() []byte {
	if o.listed != nil {
		return o.listed
	}
	le, b := binary.LittleEndian, make([]byte, 0, len(o.counts)*entrySize)
	for _, p := range slices.SortedFunc(maps.Keys(o.counts), comparePlaces) {
		b = le.AppendUint64(le.AppendUint64(le.AppendUint64(b, p.bucket), p.print), o.counts[p].copies)
	}
	return b
}

// checkList refuses entries that list could not have returned.
func (n *nest) checkList(list []byte) error {
	var last place
	for entry := range slices.Chunk(list, entrySize) {
		p, copies := parseEntry(entry)
		inRange := p.bucket < n.buckets && p.print >= 1 && p.print <= n.printMask && copies >= 1 && copies < maxCopies
		if !inRange || p != n.canonical(p) || comparePlaces(last, p) >= 0 {
			return corruptf("its overflow list has an impossible entry")
		}
		last = p
	}
	return nil
}

// adoptList makes the overflow, which can then change, of entries that passed checkList.
func (n *nest) adoptList(list []byte) {
	for entry := range slices.Chunk(list, entrySize) {
		p, copies := parseEntry(entry)
		n.overflow.add(p, copies, !n.inTable(p))
	}
}
