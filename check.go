package dibs

import (
	"context"
	"errors"
	"slices"

	"github.com/dibs/dibs/internal/catalog"
	"github.com/dibs/dibs/internal/index"
	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/store"
	"github.com/dibs/dibs/internal/txn"
	"github.com/dibs/dibs/names"
)

// Reason says why a name is not available: Taken, or one of the reasons of package names.
type Reason = names.Reason

// Taken is the reason for a name that is claimed, held or cooling, or that looks like one which is.
const Taken Reason = "taken"

// Source is the layer that settled a check.
type Source string

// The layers, in the order in which they are asked.
const (
	SourceRules    Source = "rules"
	SourceFilter   Source = "filter"
	SourceCache    Source = "cache"
	SourceDatabase Source = "database"
)

// Result is the answer to a check. It never shows an owner.
type Result struct {
	Input       string   `json:"input"` // the text as given
	Name        string   `json:"name"`  // the form that would be stored and shown
	Available   bool     `json:"available"`
	Reason      Reason   `json:"reason,omitempty"`
	Rule        string   `json:"rule,omitempty"`    // exactly which rule an invalid name broke
	Message     string   `json:"message,omitempty"` // a sentence for the person who typed
	Limit       int      `json:"limit,omitempty"`
	Character   string   `json:"character,omitempty"`
	Allowed     string   `json:"allowed,omitempty"` // see names.Violation
	Source      Source   `json:"source"`
	Suggestions []string `json:"suggestions,omitempty"`
}

func (res *Result) refuse(v *names.Violation) {
	res.Reason, res.Message, res.Limit, res.Character, res.Source = v.Reason, v.Message, v.Limit, v.Character, SourceRules
	res.Rule, res.Allowed = v.Rule, v.Allowed
}

func (res *Result) settle(free bool, source Source) {
	res.Available, res.Source = free, source
	if !free {
		res.Reason, res.Message = Taken, "That name is taken."
	}
}

// CheckRequest is a check with its options.
type CheckRequest struct {
	Name    string
	Owner   string // if set, a name that this owner could claim counts as available
	Suggest int    // how many free names to offer if this one is taken, up to MaxSuggestions
	// PublicOnly makes a private space ErrNoSpace, as for a caller who has no right to know of it.
	PublicOnly bool
}

// keyRoom holds the key of any ordinary name without an allocation.
const keyRoom = 128

// batchSize is how many names are checked under one view, and in one query.
const batchSize = 1024

// Check says whether a name could be claimed now. Any text gets a Result: an error means that the answer is not known.
func (s Space) Check(ctx context.Context, name string) (Result, error) {
	return s.CheckWith(ctx, CheckRequest{Name: name})
}

// CheckWith is Check with options.
func (s Space) CheckWith(ctx context.Context, req CheckRequest) (res Result, err error) {
	if req.Suggest != 0 || req.Owner != "" {
		if err := errors.Join(checkSuggestions(req.Suggest), checkText("owner", req.Owner, MaxOwnerBytes)); err != nil {
			return Result{}, err
		}
	}
	err = s.r.withView(ctx, func(v *index.View) error {
		if space := v.Catalog.Space(s.name); req.PublicOnly && space != nil && !space.Public {
			return catalog.NoSpace(s.name)
		}
		place, err := v.Place(s.name, s.scope)
		if err != nil {
			return err
		}
		var room [keyRoom]byte
		name, key, violation := place.Check(room[:0], req.Name)
		res = Result{Input: req.Name, Name: name}
		switch {
		case violation != nil:
			res.refuse(violation)
		case v.Absent(key):
			res.settle(true, SourceFilter)
		default:
			return s.confirmOne(ctx, v, place, req, string(key), &res)
		}
		return nil
	})
	if err != nil {
		return Result{}, err
	}
	s.counts().add(res.Source, 1)
	return res, nil
}

func (s Space) confirmOne(ctx context.Context, v *index.View, place catalog.Place, req CheckRequest, key string, res *Result) error {
	hits := []hit{{key: key}}
	if err := s.r.confirm(ctx, v, req.Owner, hits); err != nil {
		return err
	}
	res.settle(hits[0].free, hits[0].source)
	s.counts().confirmed(v, hits)
	if res.Available || req.Suggest == 0 {
		return nil
	}
	var err error
	res.Suggestions, err = s.r.suggest(ctx, v, place, res.Name, req.Suggest)
	return err
}

// CheckAll checks many names, much faster than one by one, and returns their results in order.
func (s Space) CheckAll(ctx context.Context, names []string) ([]Result, error) {
	results := make([]Result, len(names))
	for i, name := range names {
		results[i].Input = name
	}
	for batch := range slices.Chunk(results, batchSize) {
		if err := s.withPlace(ctx, func(v *index.View, place catalog.Place) error { return s.checkBatch(ctx, v, place, batch) }); err != nil {
			return nil, err
		}
		s.counts().addAll(batch)
	}
	return results, nil
}

func (s Space) withPlace(ctx context.Context, fn func(*index.View, catalog.Place) error) error {
	return s.r.withView(ctx, func(v *index.View) error {
		place, err := v.Place(s.name, s.scope)
		if err != nil {
			return err
		}
		return fn(v, place)
	})
}

// checkBatch fills in results, which have their inputs.
func (s Space) checkBatch(ctx context.Context, v *index.View, place catalog.Place, results []Result) error {
	keys := make([][]byte, len(results))
	room := make([]byte, 0, (20+len(s.scope))*len(results)+keyRoom)
	for i := range results {
		res := &results[i]
		name, grown, violation := place.Check(room, res.Input)
		*res = Result{Input: res.Input, Name: name}
		if violation != nil {
			res.refuse(violation)
			continue
		}
		keys[i], room = grown[len(room):], grown
	}

	present := make([]bool, len(keys))
	v.MayContainAll(keys, present)
	var hits []hit
	for i, key := range keys {
		if key != nil && present[i] {
			hits = append(hits, hit{key: string(key), index: i})
		} else if key != nil {
			results[i].settle(true, SourceFilter)
		}
	}
	if err := s.r.confirm(ctx, v, "", hits); err != nil {
		return err
	}
	for _, h := range hits {
		results[h.index].settle(h.free, h.source)
	}
	s.counts().confirmed(v, hits)
	return nil
}

// hit is a key that the filter could not rule out.
type hit struct {
	key    string
	index  int // the caller's
	free   bool
	own    bool // free only to the owner who asks
	source Source
}

// confirm settles hits from the cache, and the rest in one query.
func (r *Registry) confirm(ctx context.Context, v *index.View, owner string, hits []hit) error {
	var missed []string
	for i := range hits {
		h := &hits[i]
		// The cache knows no owners.
		if free, ok := v.Cached(h.key); ok && (free || owner == "") {
			h.free, h.source = free, SourceCache
		} else {
			h.source, missed = SourceDatabase, append(missed, h.key)
		}
	}
	if len(missed) == 0 {
		return nil
	}
	rows, now, err := r.read(ctx, v, missed)
	for i := 0; err == nil && i < len(hits); i++ {
		h := &hits[i]
		if h.source != SourceDatabase {
			continue
		}
		row := rows[0]
		if rows = rows[1:]; owner != "" && row.More > 0 {
			err = r.viewRows(ctx, v, func(t *txn.Txn) ([]ledger.Row, error) {
				err := t.Load(txn.Need{Key: h.key, Owners: []string{owner}})
				row = t.Row(h.key)
				return []ledger.Row{row}, err
			})
		}
		h.free = row.OpenTo(owner, now)
		h.own = h.free && !row.OpenTo("", now)
	}
	return err
}

// read returns the rows of keys, once the tickets on them have been resolved as far as they can be.
func (r *Registry) read(ctx context.Context, v *index.View, keys []string) ([]ledger.Row, ledger.Time, error) {
	rows, now, err := r.index.Read(ctx, v, keys)
	var tickets []string
	for _, row := range rows {
		if row.Ticket != "" {
			tickets = append(tickets, row.Ticket)
		}
	}
	if len(tickets) == 0 {
		return rows, now, err
	}
	gone, err := r.writer.Resolve(ctx, tickets...)
	if err != nil || !gone {
		return rows, now, err
	}
	return r.index.Read(ctx, v, keys)
}

// viewRows reads more than a check does, under v's catalogue. Fn returns the rows that its result tells of.
func (r *Registry) viewRows(ctx context.Context, v *index.View, fn func(*txn.Txn) ([]ledger.Row, error)) error {
	var meta store.Meta
	var rows []ledger.Row
	err := r.view(ctx, func(t *txn.Txn) (err error) {
		if meta = t.Meta; meta.Epoch == v.Meta().Epoch {
			rows, err = fn(t)
		}
		return err
	})
	if err != nil {
		return err
	}
	return r.index.Confirm(ctx, v, meta, rows...)
}
