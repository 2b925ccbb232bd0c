package catalog

import (
	"encoding/binary"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/dibs/dibs/internal/store"
	"github.com/dibs/dibs/names"
)

// A stored key is a zero byte, the generation, the scope behind its length, and the name's own key. No two places share
// a prefix, whatever bytes the scope holds. The first generation has no scopes, and leaves all that out: its keys are
// those of version 1, and no stored name's key starts with a zero byte.

const (
	// MaxScope is the longest scope, in bytes.
	MaxScope = 256
	// MaxSpaces bounds the catalogue, which every node holds whole.
	MaxSpaces = 1000
)

var (
	// ErrNoSpace says that there is no space of that name.
	ErrNoSpace = errors.New("no such space")
	// ErrScope says that a scope is missing, not wanted, or too long.
	ErrScope = errors.New("wrong scope")
)

var spaceName = regexp.MustCompile(`^[a-z0-9][a-z0-9_.-]{0,63}$`)

// CheckName refuses a name for a new space that would need quoting in a URL, a token file or a metric.
func CheckName(name string) error {
	if !spaceName.MatchString(name) {
		return fmt.Errorf("%q cannot name a space: use up to 64 of a-z, 0-9, '_', '.' and '-', and start with a letter or digit", name)
	}
	return nil
}

// Place is one scope of one generation: the names that compete for keys.
type Place struct {
	*Generation
	Scope string
}

// Known returns a space, or ErrNoSpace.
func (c *Catalog) Known(space string) (*Space, error) {
	if s := c.Space(space); s != nil {
		return s, nil
	}
	return nil, NoSpace(space)
}

// NoSpace is the ErrNoSpace of a name.
func NoSpace(space string) error { return fmt.Errorf("%w: %.80q", ErrNoSpace, space) }

// Find returns a space whose keys this program can make.
func (c *Catalog) Find(space string) (*Space, error) {
	s, err := c.Known(space)
	if err == nil && s.Stale {
		return nil, ErrStaleKeys
	}
	return s, err
}

// Place returns a scope of a space.
func (c *Catalog) Place(space, scope string) (Place, error) {
	s, err := c.Find(space)
	if err != nil {
		return Place{}, err
	}
	return s.Place(scope)
}

// Place returns one of the space's scopes. A space without scopes has the empty one.
func (s *Space) Place(scope string) (Place, error) {
	switch {
	case s.Scoped && scope == "":
		return Place{}, fmt.Errorf("%w: the space %s needs one", ErrScope, s.Name)
	case !s.Scoped && scope != "":
		return Place{}, fmt.Errorf("%w: the space %s has none", ErrScope, s.Name)
	case len(scope) > MaxScope:
		return Place{}, fmt.Errorf("%w: it is longer than %d bytes", ErrScope, MaxScope)
	}
	return Place{&s.Generation, scope}, nil
}

// AppendPrefix appends what comes before the key of a valid name.
func (p Place) AppendPrefix(dst []byte) []byte {
	if p.ID == 0 {
		return dst
	}
	dst = binary.AppendUvarint(append(dst, 0), uint64(p.ID))
	return append(binary.AppendUvarint(dst, uint64(len(p.Scope))), p.Scope...)
}

// AppendKey appends the stored key of any text.
func (p Place) AppendKey(dst []byte, text string) []byte {
	return p.confine(p.Rules.AppendKey(p.AppendPrefix(dst), text), len(dst))
}

// Key returns the stored key of any text.
func (p Place) Key(text string) string {
	var room [128]byte
	return string(p.AppendKey(room[:0], text))
}

// Join returns the stored form of a name's own key.
func (p Place) Join(key []byte) string {
	return string(p.confine(append(p.AppendPrefix(nil), key...), 0))
}

// Check is the rules' Check, and appends the stored key. It appends nothing where the rules give no key.
func (p Place) Check(dst []byte, text string) (name string, key []byte, v *names.Violation) {
	prefixed := p.AppendPrefix(dst)
	name, key, v = p.Rules.Check(prefixed, text)
	if len(key) <= len(prefixed) {
		return name, dst, v
	}
	return name, p.confine(key, len(dst)), v
}

// confine keeps a text that starts with a zero byte from reaching out of the first generation.
func (p Place) confine(key []byte, start int) []byte {
	if p.ID == 0 && len(key) > start && key[start] == 0 {
		return slices.Insert(key, start, 0, 0, 0)
	}
	return key
}

// Range holds the place's stored keys.
func (p Place) Range() store.Range {
	if p.ID == 0 {
		return p.Generation.Range()
	}
	return store.Prefix(string(p.AppendPrefix(nil)))
}

// Range holds the stored keys of all the generation's scopes.
func (g *Generation) Range() store.Range {
	if g.ID == 0 {
		return store.Range{From: "\x01", To: "\xff"} // a stored name is UTF-8
	}
	return store.Prefix(string(binary.AppendUvarint([]byte{0}, uint64(g.ID))))
}

// Within returns the keys of one scope, or those of every scope if scope is empty.
func (g *Generation) Within(scope string) store.Range {
	if scope == "" {
		return g.Range()
	}
	return Place{g, scope}.Range()
}

// Split takes a stored key apart. One that dibs cannot have made is of generation -1.
func Split(stored string) (generation int64, scope, key string) {
	if stored == "" || stored[0] != 0 {
		return 0, "", stored
	}
	head := []byte(stored[1:min(len(stored), 1+2*binary.MaxVarintLen32)])
	id, n := binary.Uvarint(head)
	size, m := binary.Uvarint(head[max(n, 0):])
	if n <= 0 || m <= 0 || size > uint64(len(stored)-1-n-m) {
		return -1, "", stored
	}
	rest := stored[1+n+m:]
	return int64(id), rest[:size], rest[size:]
}

// Rekey returns the key under g of a name that has a stored key under old. The spelling is empty once erased, and the
// new key then may not be that of every spelling which had the old.
func (g *Generation) Rekey(old *Generation, stored, spelling string) (key string, exact bool) {
	_, scope, own := Split(stored)
	place := Place{g, scope}
	if spelling != "" {
		return place.Key(spelling), true
	}
	raw, exact := g.Rules.Rekey(old.Rules, []byte(own))
	return place.Join(raw), exact && !old.Stale
}
