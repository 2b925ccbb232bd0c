package dibs

import (
	"cmp"
	"context"
	"errors"

	"github.com/dibs/dibs/internal/catalog"
	"github.com/dibs/dibs/internal/job"
	"github.com/dibs/dibs/internal/job/rekey"
	"github.com/dibs/dibs/internal/txn"
	"github.com/dibs/dibs/names"
)

// Rules returns the space's rules.
func (s Space) Rules(ctx context.Context) (rules *names.Rules, err error) {
	err = s.r.run(ctx, func() error {
		return s.r.view(ctx, func(t *txn.Txn) error {
			space, err := t.Catalog.Known(s.name)
			if err == nil {
				rules = space.Rules
			}
			return err
		})
	})
	return rules, err
}

// ApplyOptions control a change of rules.
type ApplyOptions struct {
	DryRun  bool   // count and report, and write nothing
	TempDir string // takes many names while they are sorted; empty means the system's

	// Report gets the findings, if it is not nil. They are of these kinds:
	//   - "collision": Members had different keys and now share one. All keep their names.
	//   - "displaced": Members lose a hold or cooldown, because their new key is taken, or protected for longer.
	//   - "unprotected": an erased name cools under Key, but some of its spellings may now have another key.
	//   - "reserved": Members keep a name that the new rules reserve or deny. A change that leaves the keys alone reads no
	//     names, and so finds these only in a dry run.
	Report func(RuleFinding)
	// Progress is called now and then while names are copied.
	Progress func(stage string, done, total int64)
}

// RuleFinding is a name that a change of rules treats in a way worth knowing. Its Key is under the new rules.
type RuleFinding = Finding

// ApplySummary counts what a change of rules did, or would do.
type ApplySummary struct {
	Names       int64 `json:"names"`
	Rekeyed     int64 `json:"rekeyed"`    // names whose key changed
	Collisions  int64 `json:"collisions"` // findings of each kind
	Displaced   int64 `json:"displaced"`
	Unprotected int64 `json:"unprotected"`
	Reserved    int64 `json:"reserved"`
}

// ApplyRules is SetRules with a preset, or the path of a TOML file.
func (s Space) ApplyRules(ctx context.Context, presetOrPath string, o ApplyOptions) (ApplySummary, error) {
	rules, err := names.Load(presetOrPath)
	if err != nil {
		return ApplySummary{}, err
	}
	return s.SetRules(ctx, rules, o)
}

// SetRules changes the space's rules, and gives the stored names their new keys. Checks and writes go on meanwhile, on
// every node. The change is one commit: until then the old rules hold whole, whatever happens to this process. Running
// holds and cooldowns keep their ends, and what Reserve and Unreserve did stays. While
// another change of the space's rules runs, it is ErrBusy.
func (s Space) SetRules(ctx context.Context, rules *names.Rules, o ApplyOptions) (sum ApplySummary, err error) {
	counts := map[string]*int64{
		rekey.Collision: &sum.Collisions, rekey.Displaced: &sum.Displaced, rekey.Unprotected: &sum.Unprotected, rekey.Reserved: &sum.Reserved,
	}
	options := job.Options{TempDir: o.TempDir, Progress: o.Progress, Report: func(f job.Finding) {
		*counts[f.Kind]++
		if o.Report != nil {
			o.Report(s.r.finding(f))
		}
	}}
	var done rekey.Summary
	err = s.r.scan(ctx, func() (err error) {
		if o.DryRun {
			done, err = rekey.Survey(ctx, s.r.db, s.name, rules, options)
			return err
		}
		if done, err = rekey.Apply(ctx, s.r.db, s.name, rules, s.r.catchUp, options); err != nil {
			return err
		}
		if err := s.r.settle(ctx); err != nil || !done.Copied {
			return err
		}
		return rekey.Tidy(ctx, s.r.db, tidyPatience)
	})
	sum.Names, sum.Rekeyed = done.Names, done.Rekeyed
	return sum, err
}

// ReserveRequest names a name to reserve, or to take off the reserved list.
type ReserveRequest struct {
	Name string

	Actor, Note string // as in ClaimRequest
}

// Reservation is the result of Reserve and Unreserve.
type Reservation struct {
	Name     string `json:"name"`
	Reserved bool   `json:"reserved"`
	Changed  bool   `json:"changed"`         // false for a repeat
	Owner    string `json:"owner,omitempty"` // who has the name, and keeps it
	State    State  `json:"state,omitempty"` // empty if nobody does
}

// Reserve adds one name to the reserved list of the space's rules, for all its scopes, and leaves the rest as they are.
// In a scoped space, only a call with a scope says who has the name there, and shows in that scope's history.
func (s Space) Reserve(ctx context.Context, req ReserveRequest) (Reservation, error) {
	return s.amend(ctx, req, "reserve", (*names.Rules).Reserve)
}

// Unreserve is the opposite of Reserve. It also makes an exception for a name that the rules deny.
func (s Space) Unreserve(ctx context.Context, req ReserveRequest) (Reservation, error) {
	return s.amend(ctx, req, "unreserve", (*names.Rules).Unreserve)
}

func (s Space) amend(ctx context.Context, req ReserveRequest, op string, edit func(*names.Rules, string) (*names.Rules, error)) (Reservation, error) {
	res := Reservation{Name: names.Trim(req.Name), Reserved: op == "reserve"}
	err := cmp.Or(checkText("name", req.Name, MaxNoteBytes), checkText("actor", req.Actor, MaxOwnerBytes), checkText("note", req.Note, MaxNoteBytes))
	if err != nil {
		return Reservation{}, err
	}
	var placed bool
	err = s.r.changeCatalog(ctx, func(t *txn.Txn, c *catalog.Catalog) error {
		space, err := c.Find(s.name)
		if err != nil {
			return err
		}
		place, err := space.Place(s.scope)
		if placed = err == nil; !placed && s.scope != "" {
			return err
		}
		before := space.Rules
		for _, g := range []*catalog.Generation{&space.Generation, space.Next} {
			if g == nil {
				continue
			}
			rules, err := edit(g.Rules, req.Name)
			if err != nil {
				return invalid("%v", err)
			}
			g.SetRules(rules)
		}
		if res.Changed = !space.Rules.Equal(before); res.Changed && placed {
			t.Happened(place.Key(req.Name), "", "", txn.Detail{Op: op, Name: res.Name, Actor: req.Actor, Note: req.Note})
		}
		return nil
	})
	if err == nil && placed {
		var rec Record
		rec, err = s.Lookup(ctx, req.Name)
		res.Owner, res.State = rec.Owner, rec.State
	}
	if err != nil && !errors.Is(err, ErrNotFound) {
		return Reservation{}, err
	}
	return res, nil
}
