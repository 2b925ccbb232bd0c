package dibs

import (
	"context"

	"github.com/dibs/dibs/internal/bulk"
	"github.com/dibs/dibs/internal/rekey"
	"github.com/dibs/dibs/internal/store"
	"github.com/dibs/dibs/names"
)

// Rules returns the database's rules.
func (r *Registry) Rules(ctx context.Context) (*names.Rules, error) {
	_, stored, err := r.storedRules(ctx)
	if err != nil {
		return nil, err
	}
	return names.Parse([]byte(stored.TOML))
}

func (r *Registry) storedRules(ctx context.Context) (meta store.Meta, rules store.Rules, err error) {
	viewCtx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	err = r.store.View(viewCtx, func(v store.View) (err error) {
		meta = v.Meta()
		rules, err = v.Rules()
		return err
	})
	return meta, rules, unavailable(ctx, err)
}

// ApplyOptions control a change of rules.
type ApplyOptions struct {
	DryRun  bool              // count and report, and write nothing
	TempDir string            // takes many names while they are sorted; empty means the system's
	Report  func(RuleFinding) // may be nil
}

// RuleFinding is a name that a change of rules treats in a way worth knowing.
type RuleFinding struct {
	// Kind is one of:
	//   - "collision": Members had different keys and now share one. All keep their names.
	//   - "displaced": Members lose a hold or cooldown, because their new key is taken, or protected for longer.
	//   - "unprotected": an erased name cools under Key, but some of its spellings may now have another key.
	Kind    string   `json:"kind"`
	Key     string   `json:"key"` // under the new rules
	Members []Member `json:"members"`
}

// ApplySummary counts what a change of rules did, or would do.
type ApplySummary struct {
	Names       int64 `json:"names"`
	Rekeyed     int64 `json:"rekeyed"`    // names whose key changed
	Collisions  int64 `json:"collisions"` // findings of each kind
	Displaced   int64 `json:"displaced"`
	Unprotected int64 `json:"unprotected"`
}

// ApplyRules changes the database's rules to a preset or those of a TOML file, and gives the stored names their new
// keys. Checks and writes go on meanwhile, on every node. The change is one commit: until then the old rules hold
// whole, whatever happens to this process. Running holds and cooldowns keep their ends.
func (r *Registry) ApplyRules(ctx context.Context, presetOrPath string, o ApplyOptions) (ApplySummary, error) {
	rules, err := names.Load(presetOrPath)
	if err != nil {
		return ApplySummary{}, err
	}
	if err := r.scans.Acquire(ctx, 1); err != nil {
		return ApplySummary{}, err
	}
	defer r.scans.Release(1)
	meta, old, err := r.storedRules(ctx)
	if err != nil {
		return ApplySummary{}, err
	}
	sum := ApplySummary{Names: meta.Rows}
	job := bulk.Job{Store: r.store, Identity: meta.Identity}
	switch {
	case old.KeyVersion != rules.KeyVersion():
		counts := map[rekey.Kind]*int64{
			rekey.Collision: &sum.Collisions, rekey.Displaced: &sum.Displaced, rekey.Unprotected: &sum.Unprotected,
		}
		sum.Names, sum.Rekeyed, err = rekey.Run(ctx, &job, rekey.Options{
			Old: old, New: rules, DryRun: o.DryRun, TempDir: o.TempDir,
			Report: func(f rekey.Finding) {
				if *counts[f.Kind]++; o.Report != nil {
					o.Report(RuleFinding{string(f.Kind), f.Key, members(f.Members)})
				}
			},
		})
	case o.DryRun:
	case old == store.RulesOf(rules):
		// A new epoch would end running imports. The empty write takes an earlier attempt to the standby.
		err = job.Update(ctx, func(*store.Edit) error { return nil })
	default:
		err = job.Update(ctx, func(e *store.Edit) error { return e.ChangeRules(rules) })
	}
	if err == nil && !o.DryRun {
		err = r.index.Settle(ctx, job.Last)
	}
	return sum, unavailable(ctx, err)
}
