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
//	      | header (header table)+ checksum, for a Scalable
//
// A header is one line long, so the tables of a mapped file are aligned.
const (
	// As in PNG, the first byte and the line ends show a transfer in text mode.
	magic         = "\x89dibs\r\n\x1a"
	formatVersion = 1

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
	table  table  // of a Filter or Concurrent
	series series // of a Scalable
	cells  cells  // of a Classic or Counting
}

// A header describes a filter, or one stage of a Scalable.
type header struct {
	kind     Kind
	scheme   Scheme
	probes   uint64
	seed     uint64
	capacity uint64
	rate     float64
	count    uint64 // of lines, cells or stages
	filled   uint64 // keys in a Scalable's last stage
}

func (h header) put(b *[headerFields]byte) {
	le := binary.LittleEndian
	*b = [headerFields]byte{}
	copy(b[:], magic)
	le.PutUint16(b[8:], formatVersion)
	b[10], b[11] = byte(h.kind), byte(h.scheme)
	le.PutUint32(b[12:], uint32(h.probes))
	le.PutUint64(b[16:], h.seed)
	le.PutUint64(b[24:], h.capacity)
	le.PutUint64(b[32:], math.Float64bits(h.rate))
	le.PutUint64(b[40:], h.count)
	le.PutUint64(b[48:], h.filled)
}

func (h *header) parse(b *[headerFields]byte) error {
	le := binary.LittleEndian
	if version := le.Uint16(b[8:]); version != formatVersion {
		return corruptf("it has format version %d, and this program reads version %d", version, formatVersion)
	}
	h.kind, h.scheme = Kind(b[10]), Scheme(b[11])
	h.probes = uint64(le.Uint32(b[12:]))
	h.seed = le.Uint64(b[16:])
	h.capacity = le.Uint64(b[24:])
	h.rate = math.Float64frombits(le.Uint64(b[32:]))
	h.count = le.Uint64(b[40:])
	h.filled = le.Uint64(b[48:])

	hasCells := h.kind == KindClassic || h.kind == KindCounting
	if le.Uint32(b[56:]) != 0 || h.scheme != 0 && !hasCells || h.filled != 0 && h.kind != KindScalable {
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
	return header{kind: KindScalable, seed: s.last().seed, rate: s.rate, count: uint64(len(s.stages)), filled: s.filled}
}
