package job

import (
	"encoding/binary"
	"errors"
	"io"
	"iter"

	"github.com/dibs/dibs/internal/extsort"
	"github.com/dibs/dibs/internal/ledger"
)

// A chunk is small enough to store in a fraction of a turn.
const (
	chunkRecords = 8192
	chunkBytes   = 1 << 20
)

// pair is a sorted record, cut from its chunk's one string.
type pair struct{ key, payload string }

// chunks sorts, and yields the records in pieces. The slice is reused; the strings stay valid. If whole is set, the
// records of one key stay in one piece.
func chunks(s *extsort.Sorter, whole bool) iter.Seq2[[]pair, error] {
	return func(yield func([]pair, error) bool) {
		var raw, last []byte
		var ends []int
		var pairs []pair
		flush := func() bool {
			text, start := string(raw), 0
			pairs = pairs[:0]
			for i := 0; i < len(ends); i += 2 {
				pairs = append(pairs, pair{text[start:ends[i]], text[ends[i]:ends[i+1]]})
				start = ends[i+1]
			}
			raw, ends = raw[:0], ends[:0]
			return len(pairs) == 0 || yield(pairs, nil)
		}
		err := s.Sort()
		for err == nil {
			var key, payload []byte
			if key, payload, err = s.Next(); err != nil {
				break
			}
			full := len(ends) >= 2*chunkRecords || len(raw) >= chunkBytes
			if full && (!whole || string(key) != string(last)) && !flush() {
				return
			}
			start := len(raw)
			raw = append(append(raw, key...), payload...)
			ends, last = append(ends, start+len(key), len(raw)), raw[start:start+len(key)]
		}
		if errors.Is(err, io.EOF) {
			flush()
		} else {
			yield(nil, err)
		}
	}
}

// Chunk is entries in the order of their keys.
type Chunk struct {
	Entries []ledger.Entry
	Lines   []int64 // the number that each entry was added with
	Groups  []Group
}

// Group is the entries of one key: Entries[From:To].
type Group struct {
	Key      string
	From, To int
}

// Sorter sorts entries by key, in bounded memory. Those of one key keep their order.
type Sorter struct {
	sorter  *extsort.Sorter
	payload []byte
	total   int64
}

// NewSorter returns a sorter that spills into dir, or the system's temporary folder.
func NewSorter(dir string) *Sorter { return &Sorter{sorter: extsort.New(dir)} }

// Close frees the memory and the spill file.
func (s *Sorter) Close() { _ = s.sorter.Close() }

// Len is the number of entries.
func (s *Sorter) Len() int64 { return s.total }

// Add takes an entry, with a number of the caller's that is not negative, such as its line in a file.
func (s *Sorter) Add(key []byte, e ledger.Entry, line int64) error {
	s.total++
	s.payload = encode(s.payload[:0], key, e, line)
	return s.sorter.Add(key, s.payload)
}

// An entry is encoded as a byte of flags, its line, and then only what the flags announce.
const (
	hasName = 1 << (iota + 3) // below them is the role
	hasOwner
	hasMore
)

func encode(p, key []byte, e ledger.Entry, line int64) []byte {
	flags := len(p)
	p = binary.AppendUvarint(append(p, byte(e.Role)), uint64(line))
	text := func(flag byte, s string) {
		p[flags] |= flag
		p = append(binary.AppendUvarint(p, uint64(len(s))), s...)
	}
	if e.Name != string(key) {
		text(hasName, e.Name)
	}
	if e.Owner != "" {
		text(hasOwner, e.Owner)
	}
	if e.HeldUntil != 0 || e.CoolingUntil != 0 || e.Chain != 0 {
		p[flags] |= hasMore
		for _, n := range [...]int64{int64(e.HeldUntil), int64(e.CoolingUntil), e.Chain} {
			p = binary.AppendUvarint(p, uint64(n))
		}
	}
	return p
}

func decode(p pair, e *ledger.Entry) (line int64) {
	flags, rest := p.payload[0], p.payload[1:]
	number := func() int64 {
		n, size := binary.Uvarint([]byte(rest[:min(len(rest), binary.MaxVarintLen64)]))
		rest = rest[size:]
		return int64(n)
	}
	text := func(flag byte, otherwise string) string {
		if flags&flag == 0 {
			return otherwise
		}
		size := number()
		s := rest[:size]
		rest = rest[size:]
		return s
	}
	e.Role, line = ledger.Role(flags%hasName), number()
	e.Name, e.Owner = text(hasName, p.key), text(hasOwner, "")
	if flags&hasMore != 0 {
		e.HeldUntil, e.CoolingUntil, e.Chain = ledger.Time(number()), ledger.Time(number()), number()
	}
	return line
}

// Chunks ends the input and yields it sorted. Unless whole is set, a key with very many entries spans chunks.
func (s *Sorter) Chunks(whole bool) iter.Seq2[Chunk, error] {
	return func(yield func(Chunk, error) bool) {
		for pairs, err := range chunks(s.sorter, whole) {
			c := Chunk{make([]ledger.Entry, len(pairs)), make([]int64, len(pairs)), make([]Group, 0, len(pairs))}
			for i, p := range pairs {
				c.Lines[i] = decode(p, &c.Entries[i])
				if i == 0 || p.key != pairs[i-1].key {
					c.Groups = append(c.Groups, Group{Key: p.key, From: i})
				}
				c.Groups[len(c.Groups)-1].To = i + 1
			}
			if !yield(c, err) {
				return
			}
		}
	}
}
