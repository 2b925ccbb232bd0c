package bloom

import (
	"math/bits"
	"slices"
)

const (
	// A shard has from half of shardKeys to all of them, on average.
	shardKeys = 6000

	// With spareRows for each thousand keys, about one shard in twenty has no
	// solution, and is tried again with more blocks.
	spareRows = 62

	// pendingEquations are worked on at once.
	pendingEquations = 256
)

// shardsFor returns a power of two, so that a shard is a prefix of the hash.
func shardsFor(keys uint64) uint64 { return 1 << bits.Len64(keys/shardKeys) }

func blocksFor(keys uint64) uint64 {
	return max((keys+keys*spareRows/1000+blockRows-1)/blockRows, minBlocks)
}

// A solver makes the blocks of one shard after another.
type solver struct {
	columns uint64
	// rows has the equation that starts at each row, or zeros if none does.
	rows    []pivot
	pending [pendingEquations]equation
}

type pivot struct{ coefficients, print uint64 }

// solve appends to words the blocks of a shard of distinct hashes.
func (s *solver) solve(words, hashes []uint64) []uint64 {
	blocks := blocksFor(uint64(len(hashes)))
	for !s.eliminate(hashes, blocks) {
		blocks += 1 + blocks/128
	}
	start := len(words)
	words = slices.Grow(words, int(blocks*s.columns))[:start+int(blocks*s.columns)]
	for column := uint64(0); column < s.columns; column += 4 {
		s.substitute(words[start:], column)
	}
	return words
}

// eliminate brings the equations into echelon form, and reports whether they have
// a solution.
//
// An equation goes from row to row until it finds an empty one. To follow it there
// would wait for each load in turn and mispredict the end, so each pass takes many
// equations one step further.
func (s *solver) eliminate(hashes []uint64, blocks uint64) bool {
	s.rows = append(s.rows[:0], make([]pivot, blocks*blockRows)...)
	for n, printShift := 0, 64-s.columns; n > 0 || len(hashes) > 0; {
		fresh := s.pending[n:min(n+len(hashes), pendingEquations)]
		for i, hash := range hashes[:len(fresh)] {
			fresh[i] = equationOf(hash, blocks, printShift)
		}
		hashes = hashes[len(fresh):]
		if n = step(s.rows, &s.pending, n+len(fresh)); n < 0 {
			return false
		}
	}
	return true
}

// step puts each of n equations in its row, and goes on with its difference from
// the one that was there, if one was. It returns how many are left, or -1 if two
// contradict each other.
func step(rows []pivot, pending *[pendingEquations]equation, n int) int {
	var left uint64
	for _, e := range pending[:n] {
		row := &rows[e.row]
		old := *row
		*row = pivot{e.coefficients, e.print}
		coefficients, sum := e.coefficients^old.coefficients, e.print^old.print
		if coefficients == 0 {
			if sum != 0 {
				return -1
			}
			continue
		}
		skip := uint64(bits.TrailingZeros64(coefficients))
		pending[left%pendingEquations] = equation{e.row + skip, coefficients >> (skip & 63), sum}
		left += old.coefficients & 1
	}
	return int(left)
}

// substitute works out up to four columns, from the last row to the first. Each
// variable holds a column's 64 rows from the present one on. A row that no
// equation starts at is zero.
func (s *solver) substitute(words []uint64, column uint64) {
	var a, b, c, d uint64
	for block := len(s.rows)/blockRows - 1; block >= 0; block-- {
		rows := (*[blockRows]pivot)(s.rows[block*blockRows:])
		for i := blockRows - 1; i >= 0; i-- {
			later, sum := rows[i].coefficients>>1, rows[i].print>>(column&63)
			a = 2*a + parity(a&later) ^ sum&1
			b = 2*b + parity(b&later) ^ sum>>1&1
			c = 2*c + parity(c&later) ^ sum>>2&1
			d = 2*d + parity(d&later) ^ sum>>3&1
		}
		copy(words[uint64(block)*s.columns:][column:s.columns], []uint64{a, b, c, d})
	}
}
