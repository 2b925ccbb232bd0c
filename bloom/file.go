package bloom

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
)

// The format is defined in docs/bloom-format.md. In short:
//
//	file  = header table checksum
//	      | header (header table)+ checksum, for a Scalable or Window
//
// A header is one line long, so the tables of a mapped file are aligned.
const (
	// As in PNG, the first byte and the line ends show a transfer in text mode.
	magic         = "\x89dibs\r\n\x1a"
	newestVersion = 2

	checksumSize = 4
	headerSize   = 64
	headerFields = headerSize - checksumSize

	// fileChunk bytes are moved and summed at a time, while they are in the cache.
	fileChunk = 256 << 10
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

var (
	// ErrCorrupt means that data is not a filter in the format asked for, or is
	// damaged or cut short. In the last case it is [io.ErrUnexpectedEOF] too.
	ErrCorrupt = errors.New("bloom: bad filter file")
	// ErrFormat is the ErrCorrupt of data that lacks this package's magic number,
	// and so may be another library's filter.
	ErrFormat = corruptf("it does not start as a dibs filter does")
)

func corruptf(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrCorrupt, fmt.Errorf(format, args...))
}

// contents is a filter of any kind, without its type of key.
type contents struct {
	kind   Kind
	table  table   // of a Filter or Concurrent
	series series  // of a Scalable
	cells  cells   // of a Classic or Counting
	ribbon ribbon  // of a Static
	nest   nest    // of a Cuckoo
	window *window // of a Window
}

// keyedBy readies the tables for a type of key.
func (c *contents) keyedBy(sign signBit) {
	c.table.sign, c.cells.sign, c.ribbon.sign, c.nest.sign = sign, sign, sign, sign
}

// A header describes a filter, or one table of a Scalable or Window.
type header struct {
	kind     Kind
	scheme   Scheme
	probes   uint64
	seed     uint64
	capacity uint64
	rate     float64
	count    uint64 // of lines, cells, stages, blocks or buckets; or a span
	extra    uint64 // keys in a Scalable's last stage, shards or overflow entries; or a time
}

// version is the first that had the kind, so that older programs read what they can.
func (k Kind) version() uint16 {
	if k < KindStatic {
		return 1
	}
	return 2
}

func (h header) put(b *[headerFields]byte) {
	le := binary.LittleEndian
	*b = [headerFields]byte{}
	copy(b[:], magic)
	le.PutUint16(b[8:], h.kind.version())
	b[10], b[11] = byte(h.kind), byte(h.scheme)
	le.PutUint32(b[12:], uint32(h.probes))
	le.PutUint64(b[16:], h.seed)
	le.PutUint64(b[24:], h.capacity)
	le.PutUint64(b[32:], math.Float64bits(h.rate))
	le.PutUint64(b[40:], h.count)
	le.PutUint64(b[48:], h.extra)
}

func (h *header) parse(b *[headerFields]byte) error {
	le := binary.LittleEndian
	h.kind, h.scheme = Kind(b[10]), Scheme(b[11])
	switch version := le.Uint16(b[8:]); {
	case version > newestVersion:
		return corruptf("it has format version %d, and this program reads up to version %d", version, newestVersion)
	case version != h.kind.version():
		return corruptf("format version %d has no %s filter", version, h.kind)
	}
	h.probes = uint64(le.Uint32(b[12:]))
	h.seed = le.Uint64(b[16:])
	h.capacity = le.Uint64(b[24:])
	h.rate = math.Float64frombits(le.Uint64(b[32:]))
	h.count = le.Uint64(b[40:])
	h.extra = le.Uint64(b[48:])

	hasCells := h.kind == KindClassic || h.kind == KindCounting
	hasExtra := h.kind == KindScalable || h.kind >= KindStatic
	if le.Uint32(b[56:]) != 0 || h.scheme != 0 && !hasCells || h.extra != 0 && !hasExtra {
		return corruptf("a field that a %s filter does not use is set", h.kind)
	}
	return nil
}

func (s shape) header(kind Kind) header {
	return header{kind: kind, probes: s.linesPerKey * wordsPerLine, seed: s.seed, capacity: s.capacity, rate: s.rate, count: s.lines}
}

func (h *header) shape() (shape, error) {
	s := shape{lines: h.count, linesPerKey: h.probes / wordsPerLine, seed: h.seed, capacity: h.capacity, rate: h.rate}
	if h.probes%wordsPerLine != 0 {
		return s, fmt.Errorf("%d probes do not make whole lines", h.probes)
	}
	return s, s.check()
}

func (l layout) header() header {
	return header{kind: l.kind, scheme: l.scheme, probes: l.k, seed: l.seed, capacity: l.capacity, rate: l.rate, count: l.m}
}

func (h *header) layout() layout {
	return layout{kind: h.kind, scheme: h.scheme, k: h.probes, seed: h.seed, capacity: h.capacity, rate: h.rate, m: h.count}
}

func (s *series) header() header {
	return header{kind: KindScalable, seed: s.last().seed, rate: s.rate, count: uint64(len(s.stages)), extra: s.filled}
}

func (s ribbonShape) header() header {
	return header{kind: KindStatic, probes: s.columns, seed: s.seed, capacity: s.keys, rate: s.rate, count: s.blocks, extra: s.shards}
}

func (h *header) ribbonShape() ribbonShape {
	return ribbonShape{columns: h.probes, seed: h.seed, keys: h.capacity, rate: h.rate, blocks: h.count, shards: h.extra}
}

func (n *nest) header() header {
	return header{
		kind: KindCuckoo, probes: n.printBits, seed: n.seed, capacity: n.capacity, rate: n.rate,
		count: n.buckets, extra: n.overflow.entries(),
	}
}

func (h *header) nestShape() nestShape {
	return nestShape{printBits: h.probes, seed: h.seed, capacity: h.capacity, rate: h.rate, buckets: h.count}
}

func (w *window) header(p *period) header {
	return header{kind: KindWindow, seed: w.tables[0].seed, rate: w.rate, count: uint64(w.span), extra: uint64(p.start.UnixNano())}
}
