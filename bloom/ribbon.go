package bloom

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"
	"runtime"
)

// A ribbon is the table under Static (Dillinger and Walzer, "Ribbon filter:
// practically smaller than Bloom and Xor"). It is the solution of a system of
// linear equations over bits, one for each key: some of 64 neighbouring rows,
// XORed together, give the key's fingerprint. An absent key's rows give its
// fingerprint by chance, once in 2^columns. The kernels read the fields.
//
// A block is 64 rows, stored as one word for each column, so a lookup reads two
// neighbouring blocks. The keys are divided into shards, each with blocks of its
// own: a system of a few thousand equations needs few spare rows, and is solved
// in a core's cache. After the blocks, a directory has the first block of each
// shard, and then the number of blocks.
type ribbon struct {
	ribbonShape
	hasher hasher
	sign   signBit // of the type of key
	memory

	blockBytes uint64
	directory  uint64 // where it starts
	lastPair   uint64 // the last block at which a lookup may start
	columnMask uint64 // the low bits of an answer that are columns
	printShift uint64 // cuts a fingerprint to size
}

// A ribbonShape is what a file's header says of a ribbon.
type ribbonShape struct {
	columns, blocks, shards uint64
	seed                    uint64
	keys                    uint64
	rate                    float64
}

const (
	blockRows  = 64
	maxColumns = 63
	// Each shard has at least minBlocks, since a lookup reads two.
	minBlocks = 2
	maxBlocks = math.MaxUint32
)

// ribbonColumns returns the bits of a fingerprint that give rate.
func ribbonColumns(keys uint64, rate float64) (uint64, error) {
	if err := checkRequest(1, rate); err != nil {
		return 0, err
	}
	if err := checkHashFloor(max(keys, 1), rate); err != nil {
		return 0, err
	}
	// A rate such as 1/256 should not cost a whole bit for a share that nobody could measure.
	if collisions := collisionRate(float64(keys)); collisions > rate/1000 {
		rate -= collisions
	}
	_, exponent := math.Frexp(rate)
	return min(uint64(1-exponent), maxColumns), nil
}

// size is the table's length in bytes. The directory takes whole lines, so that a
// kernel may read eight words from anywhere in a block.
func (s ribbonShape) size() uint64 {
	return 8*s.columns*s.blocks + (4*(s.shards+1)+lineBytes-1)&^(lineBytes-1)
}

// check refuses a shape that no builder could have made. The kernels trust it.
func (s ribbonShape) check() error {
	if s.columns < 1 || s.columns > maxColumns || s.shards < 1 || s.shards > s.blocks/minBlocks {
		return fmt.Errorf("bloom: impossible table of %d columns, %d blocks and %d shards", s.columns, s.blocks, s.shards)
	}
	if s.blocks > maxBlocks || s.size() > MaxBits/8 {
		return errPastLimit(s.keys, s.rate)
	}
	return checkRequest(1, s.rate)
}

func (s ribbonShape) info() Info {
	return Info{Kind: KindStatic, Capacity: s.keys, Rate: s.rate, Seed: s.seed, Bits: 8 * s.size(), Probes: int(s.columns)}
}

func (s ribbonShape) actualRate() float64 {
	if s.keys == 0 {
		return 0
	}
	return math.Ldexp(1, -int(s.columns))
}

// ribbonOver makes a ribbon of m, which must hold s.size() bytes at any alignment.
func ribbonOver(s ribbonShape, m memory) ribbon {
	r := ribbon{
		ribbonShape: s, hasher: newHasher(s.seed), memory: m,
		blockBytes: 8 * s.columns, directory: 8 * s.columns * s.blocks, lastPair: s.blocks - 2,
		columnMask: 1<<s.columns - 1, printShift: 64 - s.columns,
	}
	if s.keys == 0 {
		r.printShift = 0 // rows of zeros do not give a fingerprint of 64 bits
	}
	return r
}

// An equation says that the rows picked by the bits of coefficients, counted from
// row, XOR to print. Bit 0 is always set.
type equation struct{ row, coefficients, print uint64 }

// equationOf returns that of a hash in a shard of so many blocks. Their number
// also serves as the shard's seed: with one block more, all equations are new.
func equationOf(hash, blocks, printShift uint64) equation {
	x := (hash ^ blocks*stir) * stir
	row := reduce(x, (blocks-1)*blockRows)
	x *= stir
	return equation{row, x | 1, x * stir >> (printShift & 63)}
}

// locate returns the equation of a hash, and the offset of its first block. That
// is inside the table whatever the directory holds.
func (r *ribbon) locate(hash uint64) (e equation, offset uint64) {
	entry := binary.LittleEndian.Uint64(r.bytes[r.directory+4*reduce(hash, r.shards):])
	first := uint32(entry)
	e = equationOf(hash, uint64(uint32(entry>>32)-first), r.printShift)
	return e, min(uint64(first)+e.row/blockRows, r.lastPair) * r.blockBytes
}

func hasRibbonPortable(r *ribbon, hash uint64) bool {
	e, offset := r.locate(hash)
	low, high := e.coefficients<<(e.row%blockRows), e.coefficients>>1>>(^e.row%blockRows)
	first, second := r.bytes[offset:][:r.blockBytes], r.bytes[offset+r.blockBytes:][:r.blockBytes]
	var sum uint64
	for i := len(first) - 8; i >= 0; i -= 8 {
		picked := binary.LittleEndian.Uint64(first[i:])&low ^ binary.LittleEndian.Uint64(second[i:])&high
		sum = sum<<1 | parity(picked)
	}
	runtime.KeepAlive(r)
	return sum == e.print
}

func parity(x uint64) uint64 { return uint64(bits.OnesCount64(x) & 1) }

// hasRibbonHashesPortable prefetches the blocks of ahead[i], if there is one, as
// it tests hashes[i].
func hasRibbonHashesPortable(r *ribbon, hashes, ahead []uint64, out []bool) {
	for i, hash := range hashes {
		if i < len(ahead) {
			fetchRibbonPortable(r, ahead[i:i+1])
		}
		out[i] = hasRibbonPortable(r, hash)
	}
}

func fetchRibbonPortable(r *ribbon, hashes []uint64) {
	for _, hash := range hashes {
		_, offset := r.locate(hash)
		last := offset + 2*r.blockBytes - 1
		for ; offset < last; offset += lineBytes {
			prefetch(&r.bytes[offset])
		}
		prefetch(&r.bytes[last])
	}
}

func hasRibbonKeys[K Key](r *ribbon, keys []K, out []bool) {
	checkOut(len(keys), len(out))
	if len(keys) >= fewKeys {
		r.hasAll(batchOf(keys), out)
		return
	}
	for i, key := range keys {
		out[i] = hasRibbonKey(r, key)
	}
}

func (r *ribbon) hasAll(keys batch, out []bool) {
	p := pipeline{hasher: r.hasher, keys: keys}
	for p.next() {
		first, ahead := p.toFetch(&r.memory)
		fetchRibbon(r, first)
		hasRibbonHashes(r, p.chunk(), ahead, out[p.offset:])
	}
}
