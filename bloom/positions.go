package bloom

import (
	"fmt"
	"runtime"
)

// Positions returns the bits that key sets, counted from the start of the table.
// It is for explaining an answer, and allocates.
func (f *Filter[K]) Positions(key K) []uint64 {
	return f.table.positions(nil, 0, keyBytes(key, new(integerBytes)))
}

// Bit reports whether bit i is set. It panics unless i is below Info().Bits.
func (f *Filter[K]) Bit(i uint64) bool { return f.table.bit(i) }

// Positions is like [Filter.Positions].
func (c *Concurrent[K]) Positions(key K) []uint64 {
	return c.table.positions(nil, 0, keyBytes(key, new(integerBytes)))
}

// Bit is like [Filter.Bit].
func (c *Concurrent[K]) Bit(i uint64) bool { return c.table.bit(i) }

// Positions is like [Filter.Positions], for each stage in turn, as if their tables
// lay end to end. The filter passes key if any one stage has all its bits set.
func (s *Scalable[K]) Positions(key K) (positions []uint64) {
	var start uint64
	for i, text := 0, keyBytes(key, new(integerBytes)); i < len(s.series.stages); i++ {
		stage := &s.series.stages[i]
		positions = stage.positions(positions, start, text)
		start += stage.lines * lineBits
	}
	return positions
}

// Bit is like [Filter.Bit].
func (s *Scalable[K]) Bit(i uint64) bool {
	stages := s.series.stages
	for ; len(stages) > 1 && i >= stages[0].lines*lineBits; stages = stages[1:] {
		i -= stages[0].lines * lineBits
	}
	return stages[0].bit(i)
}

// positions appends the bits of key, each plus start.
func (t *table) positions(dst []uint64, start uint64, key string) []uint64 {
	hash := t.hasher.sum(key)
	for range t.linesPerKey {
		line := reduce(hash, t.lines)
		hash *= stir
		for word := range wordsPerLine {
			dst = append(dst, start+line*lineBits+uint64(word)*64+bitOf(word, hash))
		}
		hash *= stir
	}
	return dst
}

func (t *table) bit(i uint64) bool {
	if i/lineBits >= t.lines {
		panic(fmt.Sprintf("bloom: bit %d of a table with %d", i, t.lines*lineBits))
	}
	var spare line
	set := t.read(t.line(i/lineBits), &spare)[i%lineBits/8]>>(i%8)&1 != 0
	runtime.KeepAlive(t)
	return set
}
