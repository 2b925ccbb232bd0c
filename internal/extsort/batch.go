package extsort

import (
	"encoding/binary"
	"io"
	"math/bits"
	"slices"
)

const (
	// A word holds wordKeyBytes of a key, and in its last byte how many the key has left, or wordBytes
	// if it goes on past this word. So words compare as keys do, even where a key ends in zeros.
	wordBytes    = 8
	wordKeyBytes = wordBytes - 1

	// smallGroup is the size up to which insertion beats another radix pass.
	smallGroup = 32
)

// word reads the start of key. It may load, but ignores, bytes between the key's length and capacity.
func word(key []byte) uint64 {
	if cap(key) < wordBytes {
		key = append(make([]byte, 0, wordBytes), key...)
	}
	w := binary.BigEndian.Uint64(key[:wordBytes])
	return w&^(^uint64(0)>>(8*min(len(key), wordKeyBytes))) | uint64(min(len(key), wordBytes))
}

func goesOn(word uint64) bool { return byte(word) == wordBytes }

// entry stands for a record while sorting. It has no pointer, so the collector never scans a batch.
type entry struct {
	word               uint64 // of the key, at the depth that the sort has reached
	offset             uint32
	keyLen, payloadLen uint16
}

// batch is the records that are sorted at once in memory.
type batch struct {
	arena   []byte // each key followed by its payload
	entries []entry
	scratch []entry
	out     []byte
	touched byte // keeps the compiler from dropping the loads of touch
}

// grow doubles, where append would add a quarter and copy a large batch five times over.
func grow[T any](s []T, n, limit int) []T {
	if len(s)+n <= cap(s) {
		return s
	}
	return append(make([]T, 0, min(2*cap(s)+n, limit)), s...)
}

func (b *batch) add(key, payload []byte) {
	offset := len(b.arena)
	b.arena = append(append(grow(b.arena, len(key)+len(payload)+wordBytes, batchBytes), key...), payload...)
	b.entries = append(grow(b.entries, 1, batchRecords),
		entry{word(b.arena[offset : offset+len(key)]), uint32(offset), uint16(len(key)), uint16(len(payload))})
}

func (b *batch) record(e entry) []byte {
	return b.arena[e.offset : e.offset+uint32(e.keyLen)+uint32(e.payloadLen)]
}

// next takes the first record off a sorted batch.
func (b *batch) next() (key, payload []byte, err error) {
	if len(b.entries) == 0 {
		return nil, nil, io.EOF
	}
	e := b.entries[0]
	b.entries = b.entries[1:]
	record := slices.Clip(b.record(e))
	return record[:e.keyLen:e.keyLen], record[e.keyLen:], nil
}

func (b *batch) sort() {
	if len(b.scratch) < len(b.entries) {
		b.scratch = make([]entry, cap(b.entries))
	}
	b.sortGroup(b.entries, 0)
}

// sortGroup sorts entries whose keys agree up to depth, and whose words start there. It is a radix sort
// from the first byte that differs, so a common prefix costs one pass for each word, and no comparison.
func (b *batch) sortGroup(group []entry, depth int) {
	for len(group) > 1 {
		var differ uint64
		for i := range group {
			differ |= group[i].word ^ group[0].word
		}
		switch {
		case differ != 0 && len(group) <= smallGroup:
			b.sortSmall(group, depth)
			return
		case differ != 0:
			b.partition(group, depth, uint(max(bits.Len64(differ)-8, 0)))
			return
		case !goesOn(group[0].word):
			return
		}
		depth += wordKeyBytes
		for i := range group {
			e := &group[i]
			e.word = word(b.arena[int(e.offset)+depth : int(e.offset)+int(e.keyLen)])
		}
	}
}

// partition orders group by the eight bits above shift, keeping the order of equals, and sorts each part.
func (b *batch) partition(group []entry, depth int, shift uint) {
	shift &= 63
	var ends [256]uint32
	for i := range group {
		ends[byte(group[i].word>>shift)]++
	}
	var sum uint32
	for i, count := range &ends {
		ends[i] = sum
		sum += count
	}
	scratch := b.scratch
	for _, e := range group {
		end := &ends[byte(e.word>>shift)]
		scratch[*end] = e
		*end++
	}
	copy(group, scratch)
	var start uint32
	for _, end := range &ends {
		if end-start > 1 {
			b.sortGroup(group[start:end], depth)
		}
		start = end
	}
}

func (b *batch) sortSmall(group []entry, depth int) {
	for i := 1; i < len(group); i++ {
		e, j := group[i], i
		for ; j > 0 && group[j-1].word > e.word; j-- {
			group[j] = group[j-1]
		}
		group[j] = e
	}
	for start, end := 0, 1; start < len(group); start, end = end, end+1 {
		for end < len(group) && group[end].word == group[start].word {
			end++
		}
		if end-start > 1 {
			b.sortGroup(group[start:end], depth)
		}
	}
}
