package bloom

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"
	"runtime"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/cpu"
)

// A table is the blocked filter under Filter, Concurrent and Scalable: lines of
// eight little-endian 64-bit words. The kernels read its fields.
//
// A key with hash h sets one bit in each word of linesPerKey lines:
//
//	line = h * lines >> 64
//	h *= stir
//	bit of word i = h >> (16 + 6*i) & 63
//	h *= stir, and repeat for the next line
//
// The line uses up the top bits of h. The product spreads what is left over the
// 48 bits that choose within the line, however many lines there are.
type table struct {
	shape
	hasher hasher
	sign   signBit // of the type of key
	shared bool    // goroutines write to it at once, so Go code must use atomics
	memory
}

const (
	// stir has a good lattice in every low dimension (Steele and Vigna,
	// "Computationally easy, spectrally good multipliers").
	stir = 0xf1357aea2e62a9c5
	// nextLine turns the hash that chose one line of a key into that of the next.
	nextLine = stir * stir % (1 << 64)

	firstField = 16
	fieldBits  = 6
)

// planTable makes the empty table that a constructor's arguments ask for.
func planTable(kind Kind, capacity uint64, rate float64, opts []Option) (table, error) {
	c, err := configure(kind, opts)
	if err != nil {
		return table{}, err
	}
	s, err := planShape(capacity, rate, c.seed)
	if err != nil {
		return table{}, err
	}
	return newTable(s, kind == KindConcurrent)
}

// newTable allocates an empty table. The shape must pass check.
func newTable(s shape, shared bool) (table, error) {
	m, err := allocate(s.size())
	if err != nil {
		return table{}, err
	}
	return tableOver(s, m, shared), nil
}

// tableOver makes a table of m, which must hold s.size() bytes. Unless it is
// shared they may have any alignment, and lookups never write to them.
func tableOver(s shape, m memory, shared bool) table {
	return table{shape: s, hasher: newHasher(s.seed), shared: shared, memory: m}
}

// check refuses a shape that no planner could have made. The kernels trust it.
func (s shape) check() error {
	if s.lines < 1 || s.lines > maxLines || s.linesPerKey < 1 || s.linesPerKey > maxLinesPerKey {
		return fmt.Errorf("bloom: impossible table of %d lines, %d a key", s.lines, s.linesPerKey)
	}
	return checkRequest(s.capacity, s.rate)
}

type line [lineBytes]byte

// line returns line i. The caller keeps t alive while it uses it.
func (t *table) line(i uint64) *line { return (*line)(t.bytes[i*lineBytes:]) }

func (t *table) lineOf(hash uint64) *line { return t.line(reduce(hash, t.lines)) }

// reduce maps the top bits of hash to a number below n.
func reduce(hash, n uint64) uint64 {
	i, _ := bits.Mul64(hash, n)
	return i
}

func (l *line) word(i int) uint64 { return binary.LittleEndian.Uint64(l[8*i:]) }

func (l *line) or(i int, mask uint64) { binary.LittleEndian.PutUint64(l[8*i:], l.word(i)|mask) }

func (l *line) atomicWord(i int) uint64 {
	return littleEndian(atomic.LoadUint64((*uint64)(unsafe.Pointer(&l[8*i]))))
}

func (l *line) atomicOr(i int, mask uint64) {
	atomic.OrUint64((*uint64)(unsafe.Pointer(&l[8*i])), littleEndian(mask))
}

// read returns a line that is safe to read plainly: l itself or, if the table
// is shared, a copy in spare.
func (t *table) read(l, spare *line) *line {
	if !t.shared {
		return l
	}
	for i := range wordsPerLine {
		binary.LittleEndian.PutUint64(spare[8*i:], l.atomicWord(i))
	}
	return spare
}

func littleEndian(x uint64) uint64 {
	if cpu.IsBigEndian {
		return bits.ReverseBytes64(x)
	}
	return x
}

// copyOut fills dst with the table's bytes from offset on. Both offset and
// len(dst) are multiples of lineBytes. It may overlap writers of a shared table.
func (t *table) copyOut(dst []byte, offset uint64) {
	if t.shared {
		src := t.words()[offset/8:][:len(dst)/8]
		for i := range src {
			binary.NativeEndian.PutUint64(dst[8*i:], atomic.LoadUint64(&src[i]))
		}
	} else {
		copy(dst, t.bytes[offset:])
	}
	runtime.KeepAlive(t)
}

func (t *table) clone() (table, error) {
	copied, err := newTable(t.shape, t.shared)
	t.copyOut(copied.bytes, 0)
	return copied, err
}

func (t *table) reset() {
	if t.shared {
		words := t.words()
		for i := range words {
			// A load is far cheaper than an atomic store, and leaves an unused page unbacked.
			if atomic.LoadUint64(&words[i]) != 0 {
				atomic.StoreUint64(&words[i], 0)
			}
		}
	} else {
		clear(t.bytes)
	}
	runtime.KeepAlive(t)
}

func (t *table) checkAlike(other *table) error {
	switch {
	case t.lines != other.lines || t.linesPerKey != other.linesPerKey:
		return fmt.Errorf("%w: one has %d bits and %d probes, the other %d and %d", ErrUnlike,
			t.lines*lineBits, t.linesPerKey*wordsPerLine, other.lines*lineBits, other.linesPerKey*wordsPerLine)
	case t.seed != other.seed:
		return fmt.Errorf("%w: their seeds differ", ErrUnlike)
	}
	return nil
}

// union adds the keys of other.
func (t *table) union(other *table) error {
	if err := t.checkAlike(other); err != nil {
		return err
	}
	if !t.shared {
		t.or(&other.memory)
		return nil
	}
	src := other.words()
	dst := t.words()[:len(src)]
	for i := range src {
		if missing := atomic.LoadUint64(&src[i]) &^ atomic.LoadUint64(&dst[i]); missing != 0 {
			atomic.OrUint64(&dst[i], missing)
		}
	}
	runtime.KeepAlive(t)
	runtime.KeepAlive(other)
	return nil
}

// census reads the whole table, and returns the likeliest number of distinct
// keys in it and the chance that it passes an absent one.
func (t *table) census() (keys uint64, rate float64) {
	var set uint64
	var passes float64
	var spare line
	for i := range t.lines {
		l, ways := t.read(t.line(i), &spare), int64(1)
		for w := range wordsPerLine {
			ones := bits.OnesCount64(l.word(w))
			set += uint64(ones)
			ways *= int64(ones)
		}
		passes += float64(ways)
	}
	runtime.KeepAlive(t)

	// Each entry sets one of the 64*lines bits that belong to word 0, and so on.
	// A table with no clear bit gives the count at which that becomes likely.
	size := float64(t.lines * lineBits)
	fill := min(float64(set), size-0.5) / size
	count := math.Log1p(-fill) / math.Log1p(-wordsPerLine/size) / float64(t.linesPerKey)
	pass := passes / float64(t.lines) / (1 << (fieldBits * wordsPerLine))
	return uint64(math.Round(count)), min(math.Pow(pass, float64(t.linesPerKey))+collisionRate(count), 1)
}
