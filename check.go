package dibs

import (
	"context"
	"errors"
	"slices"

	"github.com/dibs/dibs/internal/index"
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
}

// keyRoom holds the key of any ordinary name without an allocation.
const keyRoom = 96

// batchSize is how many names are checked under one view, and in one query.
const batchSize = 1024

// Check says whether a name could be claimed now. Any text gets a Result: an error means that the answer is not known.
func (r *Registry) Check(ctx context.Context, name string) (Result, error) {
	return r.CheckWith(ctx, CheckRequest{Name: name})
}

// CheckWith is Check with options.
func (r *Registry) CheckWith(ctx context.Context, req CheckRequest) (res Result, err error) {
	if req.Suggest != 0 || req.Owner != "" {
		if err := errors.Join(checkSuggestions(req.Suggest), checkOptionalOwner("owner", req.Owner)); err != nil {
			return Result{}, err
		}
	}
	err = r.withView(ctx, func(v *index.View) error {
		var room [keyRoom]byte
		name, key, violation := v.Rules.Check(room[:0], req.Name)
		res = Result{Input: req.Name, Name: name}
		switch {
		case violation != nil:
			res.refuse(violation)
		case v.Absent(key):
			res.settle(true, SourceFilter)
		default:
			return r.confirmOne(ctx, v, req, string(key), &res)
		}
		return nil
	})
	if err != nil {
		return Result{}, err
	}
	r.counts.add(res.Source, 1)
	return res, nil
}

func (r *Registry) confirmOne(ctx context.Context, v *index.View, req CheckRequest, key string, res *Result) error {
	maybe := []doubt{{key: key}}
	if err := r.confirmAll(ctx, v, req.Owner, maybe); err != nil {
		return err
	}
	res.settle(maybe[0].free, maybe[0].source)
	r.counts.confirmed(v, maybe)
	if res.Available || req.Suggest == 0 {
		return nil
	}
	var err error
	res.Suggestions, err = r.suggest(ctx, v, res.Name, req.Suggest)
	return err
}

// CheckAll checks many names, much faster than one by one, and returns their results in order.
func (r *Registry) CheckAll(ctx context.Context, names []string) ([]Result, error) {
	results := make([]Result, len(names))
	for i, name := range names {
		results[i].Input = name
	}
	for batch := range slices.Chunk(results, batchSize) {
		err := r.withView(ctx, func(v *index.View) error {
			maybe, err := r.checkBatch(ctx, v, batch)
			r.counts.confirmed(v, maybe)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	r.counts.addAll(results)
	return results, nil
}

// checkBatch fills in results, which have their inputs, and returns those that the filter left in doubt.
func (r *Registry) checkBatch(ctx context.Context, v *index.View, results []Result) ([]doubt, error) {
	keys := make([][]byte, len(results))
	room := make([]byte, 0, 16*len(results)+keyRoom)
	for i := range results {
		res := &results[i]
		name, grown, violation := v.Rules.Check(room, res.Input)
		*res = Result{Input: res.Input, Name: name}
		if violation != nil {
			res.refuse(violation)
			continue
		}
		keys[i], room = grown[len(room):], grown
	}

	present := make([]bool, len(keys))
	v.MayContainAll(keys, present)
	var maybe []doubt
	for i, key := range keys {
		if key != nil && present[i] {
			maybe = append(maybe, doubt{key: string(key), place: i})
		} else if key != nil {
			results[i].settle(true, SourceFilter)
		}
	}
	if err := r.confirmAll(ctx, v, "", maybe); err != nil {
		return nil, err
	}
	for _, d := range maybe {
		results[d.place].settle(d.free, d.source)
	}
	return maybe, nil
}

// doubt is a key that the filter could not rule out.
type doubt struct {
	key    string
	place  int // the caller's
	free   bool
	own    bool // free only to the owner who asks
	source Source
}

// confirmAll settles doubts from the cache, and the rest in one query.
func (r *Registry) confirmAll(ctx context.Context, v *index.View, owner string, doubts []doubt) error {
	var missed []string
	for i := range doubts {
		d := &doubts[i]
		// The cache knows no owners.
		if free, ok := v.Cached(d.key); ok && (free || owner == "") {
			d.free, d.source = free, SourceCache
		} else {
			d.source, missed = SourceDatabase, append(missed, d.key)
		}
	}
	if len(missed) == 0 {
		return nil
	}
	rows, now, err := r.index.Read(ctx, v, missed)
	if err != nil {
		return err
	}
	for i := range doubts {
		if d := &doubts[i]; d.source == SourceDatabase {
			d.free = rows[0].OpenTo(owner, now)
			d.own = d.free && !rows[0].OpenTo("", now)
			rows = rows[1:]
		}
	}
	return nil
}

// withView runs fn under the lease, and again if the rules change under it.
func (r *Registry) withView(ctx context.Context, fn func(*index.View) error) error {
	const tries = 4
	for try := 1; ; try++ {
		v, err := r.index.Fresh(ctx)
		if err == nil {
			if err = fn(v); err == nil {
				return nil
			}
		}
		if try == tries || !errors.Is(err, index.ErrChanged) {
			return unavailable(ctx, err)
		}
	}
}
