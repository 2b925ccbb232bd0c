package names

import (
	"fmt"
	"slices"
)

// reserve fills the set of reserved keys, and leaves the list in s in its canonical form.
func (r *Rules) reserve(s *settings) error {
	matched := map[string]bool{}
	for _, text := range s.Unreserved {
		matched[r.keyOf(text)] = false
	}
	var list []string
	for i, text := range slices.Concat(s.Reserved, s.inherited) {
		key := r.keyOf(text)
		_, freed := matched[key]
		switch {
		case key == "":
			return fmt.Errorf("reserved holds the blank name %q", text)
		case freed && i < len(s.Reserved):
			return fmt.Errorf("%q is in both reserved and unreserved", text)
		case freed:
			matched[key] = true
		default:
			r.reserved.add(key)
			list = append(list, text)
		}
	}
	for _, text := range s.Unreserved {
		if !matched[r.keyOf(text)] {
			return fmt.Errorf("unreserved holds %q, which the preset does not reserve", text)
		}
	}
	s.Reserved = canonical(list)
	r.later = amendments{canonical(s.ReservedLater), canonical(s.UnreservedLater)}
	for _, text := range r.later.reserved {
		if key := r.keyOf(text); key != "" {
			r.reserved.add(key)
		}
	}
	for _, text := range r.later.unreserved {
		delete(r.reserved.keys, r.keyOf(text))
	}
	return nil
}

// canonical returns the stored forms of a list's entries, sorted, and each once.
func canonical(list []string) []string {
	out := make([]string, len(list))
	for i, text := range list {
		out[i] = storedForm(Trim(text))
	}
	slices.Sort(out)
	return slices.Compact(out)
}

func (r *Rules) keyOf(text string) string { return string(r.AppendKey(nil, text)) }

// Reserves reports whether text is reserved or denied, whatever other rule it breaks.
func (r *Rules) Reserves(text string) bool {
	key := r.AppendKey(nil, text)
	return len(key) > 0 && r.reserved.has(key)
}

// keySet is a set of keys with a sieve in front, which spares nearly every other key the map's hashing.
type keySet struct {
	sieve [256]uint64
	keys  map[string]struct{}
}

func sieveBit(key []byte) (word uint8, mask uint64) {
	n := len(key)
	h := (uint32(key[0]) | uint32(key[n/2])<<8 | uint32(key[n-1])<<16 | uint32(n)<<24) * 0x9E3779B1
	return uint8(h >> 24), 1 << (h >> 18 & 63)
}

func (s *keySet) add(key string) {
	if s.keys == nil {
		s.keys = map[string]struct{}{}
	}
	s.keys[key] = struct{}{}
	word, mask := sieveBit([]byte(key))
	s.sieve[word] |= mask
}

// has needs a key that is not empty.
func (s *keySet) has(key []byte) bool {
	if word, mask := sieveBit(key); s.sieve[word]&mask == 0 {
		return false
	}
	_, ok := s.keys[string(key)]
	return ok
}
