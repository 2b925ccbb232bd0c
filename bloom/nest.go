package bloom

import (
	"encoding/binary"
	"math/bits"
	"runtime"
	"unsafe"
)

// A nest is the table under Cuckoo (Fan, Andersen, Kaminsky and Mitzenmacher,
// "Cuckoo Filter: Practically Better Than Bloom"): buckets of four slots, packed
// from the low end of each byte. A slot holds a fingerprint, or 0, and a bucket
// fills from its first slot. A key's fingerprint lies in one of two buckets, each
// of which follows from the other and the fingerprint, so it can be moved without
// the key. The kernels read the fields, and count keys.
type nest struct {
	nestShape
	hasher hasher
	sign   signBit // of the type of key
	memory

	printMask  uint64
	bucketBits uint64
	// If a bucket is one load, ones and highs have the low and the high bit of each
	// slot. Otherwise they are 0, and the kernels leave the work to their twins.
	ones, highs uint64

	keys     uint64 // in the table and the overflow, repeats included; not kept in a View
	overflow overflow
}

const (
	// maxMoves ends the search for a free slot. Within the capacity it takes a few.
	maxMoves = 500
	// Past searchLoad percent of the slots, a search is not worth its time.
	searchLoad = 96
)

func newNest(s nestShape) (nest, error) {
	m, err := allocate(s.size())
	return nestOver(s, m), err
}

// nestOver makes a nest of m, which must hold s.size() bytes at any alignment.
func nestOver(s nestShape, m memory) nest {
	n := nest{nestShape: s, hasher: newHasher(s.seed), memory: m, printMask: 1<<s.printBits - 1, bucketBits: bucketSlots * s.printBits}
	if n.bucketBits <= 64 {
		n.ones = 1 | 1<<s.printBits | 1<<(2*s.printBits) | 1<<(3*s.printBits)
		n.highs = n.ones << (s.printBits - 1)
	}
	return n
}

func (n *nest) info() Info {
	return Info{
		Kind: KindCuckoo, Capacity: n.capacity, Rate: n.rate, Seed: n.seed,
		Bits: 8 * (n.size() + n.overflow.entries()*entrySize), Probes: int(n.printBits),
	}
}

func (n *nest) clone() (nest, error) {
	copied, err := newNest(n.nestShape)
	copy(copied.bytes, n.bytes)
	runtime.KeepAlive(n)
	copied.keys, copied.overflow = n.keys, n.overflow.clone()
	return copied, err
}

func (n *nest) reset() {
	clear(n.bytes)
	n.keys, n.overflow = 0, overflow{}
}

// A place is a fingerprint and one of its buckets.
type place struct{ bucket, print uint64 }

func (n *nest) placeOf(hash uint64) place {
	bucket, rest := bits.Mul64(hash, n.buckets)
	return place{bucket, 1 + reduce(rest, n.printMask)}
}

// other returns the fingerprint's other place. The two buckets have a sum that
// depends on the fingerprint alone, which works for any number of buckets.
func (n *nest) other(p place) place {
	bucket := reduce(p.print*stir, n.buckets) - p.bucket
	return place{bucket + n.buckets&uint64(int64(bucket)>>63), p.print}
}

// word returns the eight bytes in which a bit of the table is among the first
// eight. It needs no bounds check, since every bucket is reduced to their number.
// The caller keeps n alive.
func (n *nest) word(bit uint64) []byte {
	return (*[8]byte)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(n.bytes)), bit/8))[:]
}

// slotAt returns what the slot that starts at a bit holds.
func (n *nest) slotAt(bit uint64) uint64 {
	return binary.LittleEndian.Uint64(n.word(bit)) >> (bit % 8) & n.printMask
}

func (n *nest) slot(bucket, i uint64) uint64 { return n.slotAt(bucket*n.bucketBits + i*n.printBits) }

// flip XORs slot i of a bucket with change.
func (n *nest) flip(bucket, i, change uint64) {
	bit := bucket*n.bucketBits + i*n.printBits
	binary.LittleEndian.PutUint64(n.word(bit), binary.LittleEndian.Uint64(n.word(bit))^change<<(bit%8))
}

// isZero returns 1 for an empty slot and 0 for a fingerprint, with no branch to mispredict.
func isZero(slot uint64) uint64 { return (slot - 1) >> 63 }

// matches returns a bit for each slot of a bucket that holds want.
func (n *nest) matches(bucket, want uint64) uint64 {
	bit, width := bucket*n.bucketBits, n.printBits
	return isZero(n.slotAt(bit)^want) | isZero(n.slotAt(bit+width)^want)<<1 |
		isZero(n.slotAt(bit+2*width)^want)<<2 | isZero(n.slotAt(bit+3*width)^want)<<3
}

// find returns the first slot of a bucket that holds want, or else bucketSlots.
func (n *nest) find(bucket, want uint64) uint64 {
	return uint64(bits.TrailingZeros64(n.matches(bucket, want) | 1<<bucketSlots))
}

func (n *nest) inTable(p place) bool {
	found := n.matches(p.bucket, p.print) | n.matches(n.other(p).bucket, p.print)
	runtime.KeepAlive(n)
	return found != 0
}

// canonical returns the one of a fingerprint's places that the overflow goes by.
func (n *nest) canonical(p place) place { return place{min(p.bucket, n.other(p).bucket), p.print} }

func (n *nest) inOverflow(p place) bool {
	return n.overflow.homeless > 0 && n.overflow.has(n.canonical(p))
}

func (n *nest) has(hash uint64) bool {
	p := n.placeOf(hash)
	return n.inTable(p) || n.inOverflow(p)
}

// push counts a key, and puts its fingerprint in the emptier of its buckets. If both
// are full it returns false, and the caller must call makeRoom.
func (n *nest) push(hash uint64) bool {
	n.keys++
	p := n.placeOf(hash)
	second := n.other(p).bucket
	free, secondFree := n.find(p.bucket, 0), n.find(second, 0)
	if secondFree < free {
		p.bucket, free = second, secondFree
	}
	if free == bucketSlots {
		return false
	}
	n.flip(p.bucket, free, p.print)
	runtime.KeepAlive(n)
	return true
}

func (n *nest) add(hash uint64) {
	if !n.push(hash) {
		n.makeRoom(hash)
	}
}

// hasRoom returns 1 if the last slot of p's bucket is empty, and otherwise 0.
func (n *nest) hasRoom(p place) uint64 {
	return isZero(n.slotAt((p.bucket+1)*n.bucketBits - n.printBits))
}

// makeRoom stores the fingerprint of a hash whose buckets are both full. If one in
// the bucket has room in its other bucket, that one moves there. If none has, the
// newcomer takes the slot of one at random, which goes on in the same way.
func (n *nest) makeRoom(hash uint64) {
	p := n.placeOf(hash)
	hopeless := 100*n.keys > searchLoad*bucketSlots*n.buckets || n.overflow.entries() > 0 && n.overflow.has(n.canonical(p))
	for moves := 0; moves < maxMoves && !hopeless; moves++ {
		// All four are loaded before any is tested, so that their cache misses overlap.
		bit, width := p.bucket*n.bucketBits, n.printBits
		roomy := n.hasRoom(n.other(place{p.bucket, n.slotAt(bit)})) |
			n.hasRoom(n.other(place{p.bucket, n.slotAt(bit + width)}))<<1 |
			n.hasRoom(n.other(place{p.bucket, n.slotAt(bit + 2*width)}))<<2 |
			n.hasRoom(n.other(place{p.bucket, n.slotAt(bit + 3*width)}))<<3
		hash = hash*stir + 1
		i := uint64(bits.TrailingZeros64(roomy|1<<bucketSlots<<(hash>>62))) % bucketSlots
		moved := n.slotAt(bit + i*width)
		n.flip(p.bucket, i, moved^p.print)
		p = n.other(place{p.bucket, moved})
		if roomy != 0 {
			n.flip(p.bucket, n.find(p.bucket, 0), p.print)
			runtime.KeepAlive(n)
			return
		}
	}
	n.overflow.add(n.canonical(p), 1, !n.inTable(p))
}

// remove takes from the overflow first, so that a copy in the table stays for as
// long as the overflow relies on it.
func (n *nest) remove(hash uint64) bool {
	p := n.placeOf(hash)
	if n.overflow.entries() > 0 && n.overflow.remove(n.canonical(p)) || n.removeFrom(p) || n.removeFrom(n.other(p)) {
		n.keys--
		return true
	}
	return false
}

// removeFrom fills the gap with the bucket's last fingerprint.
func (n *nest) removeFrom(p place) bool {
	gap := n.find(p.bucket, p.print)
	if gap == bucketSlots {
		return false
	}
	last := max(n.find(p.bucket, 0), gap+1) - 1
	moved := n.slot(p.bucket, last)
	n.flip(p.bucket, gap, p.print^moved)
	n.flip(p.bucket, last, moved)
	return true
}

// countKeys reads the whole table, and refuses one that has a gap in a bucket.
func (n *nest) countKeys() error {
	const allSlots = 1<<bucketSlots - 1
	var gaps uint64
	for bucket := range n.buckets {
		used := n.matches(bucket, 0) ^ allSlots
		gaps |= used & (used + 1)
		n.keys += uint64(bits.OnesCount64(used))
	}
	if gaps != 0 {
		return corruptf("a bucket does not fill from its first slot")
	}
	return nil
}
