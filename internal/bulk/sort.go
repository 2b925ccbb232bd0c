package bulk

import (
	"encoding/binary"
	"errors"
	"io"
	"iter"
	"slices"

	"github.com/dibs/dibs/internal/extsort"
	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/store"
)

// A chunk is small enough to store in a fraction of a Turn.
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

// Origin says where an entry came from.
type Origin struct {
	Line   int64  // of an imported file
	OldKey string // under the old rules, if it differs
}

// Chunk is entries in the order of their keys.
type Chunk struct {
	Entries []ledger.Entry
	Origins []Origin // of each entry
	Groups  []Group
}

// Group is the entries of one key: Entries[From:To].
type Group struct {
	Key      string
	From, To int
}

// Names sorts entries by key, in bounded memory. Those of one key keep their order.
type Names struct {
	sorter  *extsort.Sorter
	payload []byte
}

// NewNames returns a sorter that spills into dir, or the system's temporary folder.
func NewNames(dir string) *Names { return &Names{sorter: extsort.New(dir)} }

// Close frees the memory and the spill file.
func (n *Names) Close() { _ = n.sorter.Close() }

// An entry is encoded as a byte of flags, its line, and then only what the flags announce.
const (
	hasName = 1 << (iota + 3) // below them is the role
	hasOwner
	hasTimes
	hasOldKey
)

// Add takes an entry.
func (n *Names) Add(key []byte, e ledger.Entry, from Origin) error {
	p := binary.AppendUvarint(append(n.payload[:0], byte(e.Role)), uint64(from.Line))
	text := func(flag byte, s string) {
		p[0] |= flag
		p = append(binary.AppendUvarint(p, uint64(len(s))), s...)
	}
	if e.Name != string(key) {
		text(hasName, e.Name)
	}
	if e.Owner != "" {
		text(hasOwner, e.Owner)
	}
	if from.OldKey != "" {
		text(hasOldKey, from.OldKey)
	}
	if e.HeldUntil != 0 || e.CoolingUntil != 0 {
		p[0] |= hasTimes
		p = binary.AppendUvarint(binary.AppendUvarint(p, uint64(e.HeldUntil)), uint64(e.CoolingUntil))
	}
	n.payload = p
	return n.sorter.Add(key, p)
}

func decode(p pair, e *ledger.Entry, from *Origin) {
	flags, rest := p.payload[0], p.payload[1:]
	number := func() uint64 {
		n, size := binary.Uvarint([]byte(rest[:min(len(rest), binary.MaxVarintLen64)]))
		rest = rest[size:]
		return n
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
	e.Role, from.Line = ledger.Role(flags%hasName), int64(number())
	e.Name, e.Owner, from.OldKey = text(hasName, p.key), text(hasOwner, ""), text(hasOldKey, "")
	if flags&hasTimes != 0 {
		e.HeldUntil, e.CoolingUntil = ledger.Time(number()), ledger.Time(number())
	}
}

// Chunks ends the input and yields it sorted. Unless whole is set, a key with very many entries spans chunks.
func (n *Names) Chunks(whole bool) iter.Seq2[Chunk, error] {
	return func(yield func(Chunk, error) bool) {
		for pairs, err := range chunks(n.sorter, whole) {
			c := Chunk{make([]ledger.Entry, len(pairs)), make([]Origin, len(pairs)), make([]Group, 0, len(pairs))}
			for i, p := range pairs {
				decode(p, &c.Entries[i], &c.Origins[i])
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

// Links sorts links, in bounded memory.
type Links struct {
	sorter *extsort.Sorter
	from   []byte
}

// NewLinks returns a sorter that spills into dir, or the system's temporary folder.
func NewLinks(dir string) *Links { return &Links{sorter: extsort.New(dir)} }

// Close frees the memory and the spill file.
func (l *Links) Close() { _ = l.sorter.Close() }

// Add takes a link.
func (l *Links) Add(from string, to []byte) error {
	l.from = append(l.from[:0], from...)
	return l.sorter.Add(l.from, to)
}

// Chunks ends the input and yields it sorted.
func (l *Links) Chunks() iter.Seq2[[]store.Link, error] {
	return func(yield func([]store.Link, error) bool) {
		for pairs, err := range chunks(l.sorter, false) {
			links := make([]store.Link, len(pairs))
			for i, p := range pairs {
				links[i] = store.Link{From: p.key, To: p.payload}
			}
			slices.SortFunc(links, store.Link.Compare) // the sorter knows only From
			if !yield(links, err) {
				return
			}
		}
	}
}
