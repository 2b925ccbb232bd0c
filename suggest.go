package dibs

import (
	"context"
	"slices"

	"github.com/dibs/dibs/internal/catalog"
	"github.com/dibs/dibs/internal/index"
	"github.com/dibs/dibs/names"
)

// MaxSuggestions is the most names that one call offers.
const MaxSuggestions = 10

// maxCandidates bounds the search where the rules leave few names free.
const maxCandidates = 4096

func checkSuggestions(n int) error {
	if n < 0 || n > MaxSuggestions {
		return invalid("suggest must be from 0 to %d", MaxSuggestions)
	}
	return nil
}

// Suggest returns n names like the given one, with distinct keys, that could all be claimed now. It returns fewer only
// where the rules leave almost no room. A name that breaks a rule, other than being reserved, is a *RuleError.
func (s Space) Suggest(ctx context.Context, name string, n int) (free []string, err error) {
	if err := checkSuggestions(n); err != nil {
		return nil, err
	}
	err = s.withPlace(ctx, func(v *index.View, place catalog.Place) (err error) {
		valid, _, violation := place.Check(nil, name)
		if violation != nil && violation.Reason != names.Reserved {
			return violation
		}
		if n > 0 {
			free, err = s.r.suggest(ctx, v, place, valid, n)
		}
		return err
	})
	return free, err
}

// suggest sends candidates through the filter in batches. Where the filter says maybe it just takes the next, since
// candidates are cheaper than queries; the database is asked only where there is no filter, or it rules out too few.
func (r *Registry) suggest(ctx context.Context, v *index.View, place catalog.Place, name string, n int) ([]string, error) {
	const trustFilterFor = 256 // candidates
	s := search{want: n, found: make([]string, 0, n), foundKeys: make([][]byte, 0, n), room: make([]byte, 0, 512)}
	s.names, s.keys = make([]string, 0, 2*n), make([][]byte, 0, 2*n)
	size, tried := n, 0
	if !v.HasFilter() {
		size *= 4
	}
	for candidate := range place.Rules.Candidates(name) {
		s.add(place, candidate)
		if tried++; len(s.names) < size {
			continue
		}
		if err := r.sift(ctx, v, &s, !v.HasFilter() || tried > trustFilterFor); err != nil {
			return nil, err
		}
		if len(s.found) == n || tried >= maxCandidates {
			return s.found, nil
		}
		size = 2*(n-len(s.found)) + tried/4
	}
	err := r.sift(ctx, v, &s, true)
	return s.found, err
}

// search is the state of one call of suggest.
type search struct {
	want      int
	found     []string
	foundKeys [][]byte
	names     []string // of the batch
	keys      [][]byte
	room      []byte
}

func (s *search) add(place catalog.Place, name string) {
	grown := place.AppendKey(s.room, name)
	s.names, s.keys, s.room = append(s.names, name), append(s.keys, grown[len(s.room):]), grown
}

// sift moves the batch's free names to those found.
func (r *Registry) sift(ctx context.Context, v *index.View, s *search, confirm bool) error {
	taken := make([]bool, len(s.keys))
	v.MayContainAll(s.keys, taken)
	if confirm {
		var hits []hit
		for i, key := range s.keys {
			if taken[i] {
				hits = append(hits, hit{key: string(key), index: i})
			}
		}
		if err := r.confirm(ctx, v, "", hits); err != nil {
			return err
		}
		for _, h := range hits {
			taken[h.index] = !h.free
		}
	}
	for i, key := range s.keys {
		same := func(other []byte) bool { return string(other) == string(key) }
		if !taken[i] && len(s.found) < s.want && !slices.ContainsFunc(s.foundKeys, same) {
			s.found, s.foundKeys = append(s.found, s.names[i]), append(s.foundKeys, key)
		}
	}
	s.names, s.keys = s.names[:0], s.keys[:0]
	return nil
}
