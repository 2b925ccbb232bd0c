// Package rekey changes a space's rules while it is in use, and removes the rows that no space needs any more.
//
// Rules that make other keys get a new generation. From then on every write goes to both, while the job copies the rest.
// One commit then makes the new generation the space's. Until that commit nothing that the service reads has changed.
package rekey

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dibs/dibs/internal/catalog"
	"github.com/dibs/dibs/internal/job"
	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/store"
	"github.com/dibs/dibs/internal/txn"
	"github.com/dibs/dibs/internal/write"
	"github.com/dibs/dibs/names"
)

// switchPatience is how long to wait for one of two open transactions whose names the new rules make the same.
const switchPatience = 10 * time.Minute

// JobName is that of the job which changes a space's rules.
func JobName(space string) string { return "rules/" + space }

// Apply gives a space other rules. Resolve ends the tickets whose transactions have ended.
func Apply(ctx context.Context, db *txn.DB, space string, rules *names.Rules, resolve func(context.Context) error, o job.Options) (sum Summary, err error) {
	err = job.Run(ctx, db, JobName(space), job.Term+time.Second, func(ctx context.Context, j *job.Job) (err error) {
		var sameKeys bool
		_, err = j.Update(ctx, func(t *txn.Txn) error {
			c := t.Catalog.Clone()
			s, err := c.Known(space)
			if err != nil {
				return err
			}
			counts, err := t.Counts()
			if err != nil {
				return err
			}
			sum.Names, sameKeys = counts[s.ID], s.KeyVersion == rules.KeyVersion()
			amended := carryAmendments(s.Rules, rules)
			if !sameKeys || s.Rules.Equal(amended) {
				return nil // a commit still takes an earlier attempt to the standby
			}
			c.Abandon(s)
			s.SetRules(amended)
			return t.SetCatalog(c)
		})
		if err != nil || sameKeys {
			return err
		}
		if sum, err = Survey(ctx, db, space, rules, o); err != nil {
			return err
		}
		sum.Copied = true
		return (&change{j: j, space: space, resolve: resolve}).run(ctx, rules, sum.rows, o)
	})
	return sum, err
}

// carryAmendments keeps the names that were reserved and unreserved one by one, which a file may be older than. A name
// that the new rules amend themselves, or cannot express, is left to them.
func carryAmendments(old, rules *names.Rules) *names.Rules {
	own := slices.Concat(rules.Amendments())
	carry := func(list []string, amend func(*names.Rules, string) (*names.Rules, error)) {
		for _, name := range list {
			if amended, err := amend(rules, name); err == nil && !slices.Contains(own, name) {
				rules = amended
			}
		}
	}
	reserved, unreserved := old.Amendments()
	carry(reserved, (*names.Rules).Reserve)
	carry(unreserved, (*names.Rules).Unreserve)
	return rules
}

// change is the copying of one generation into the next.
type change struct {
	j       *job.Job
	space   string
	resolve func(context.Context) error
	from    store.Range
	next    int64
}

func (ch *change) run(ctx context.Context, rules *names.Rules, rows int64, o job.Options) error {
	ch.j.Expect(rows)
	_, err := ch.j.Update(ctx, func(t *txn.Txn) error {
		c := t.Catalog.Clone()
		s, err := c.Known(ch.space)
		if err != nil {
			return err
		}
		c.Abandon(s)
		s.Next = new(c.NewGeneration(carryAmendments(s.Rules, rules)))
		ch.from, ch.next = s.Range(), s.Next.ID
		return t.SetCatalog(c)
	})
	if err != nil {
		return err
	}
	var done int64
	err = ch.j.Walk(ctx, ch.from, func(t *txn.Txn, stored []ledger.Row) error {
		if err := ch.check(t.Catalog); err != nil {
			return err
		}
		changes := make([]txn.Change, len(stored))
		for i, row := range stored {
			changes[i] = txn.Change{Old: ledger.Row{Key: row.Key}, New: row}
		}
		done = min(done+int64(len(stored)), rows)
		ch.j.Expect(rows - done)
		o.Tell("copying names", done, rows)
		return t.Carry(changes)
	})
	if err != nil {
		return err
	}
	for deadline := time.Now().Add(switchPatience); ; {
		// What has committed must take effect under the keys of its day, and must not be waited for. With stale
		// keys it cannot, until this change has replaced them.
		if err := ch.resolve(ctx); err != nil && !errors.Is(err, catalog.ErrStaleKeys) {
			return err
		}
		_, err := ch.j.Update(ctx, ch.flip)
		if !errors.Is(err, write.ErrPending) {
			return err
		}
		if time.Now().After(deadline) || txn.Sleep(ctx, time.Second) != nil {
			return fmt.Errorf("two open transactions want names that the new rules make the same: %w", err)
		}
	}
}

// check fails if the job seemed dead for a while, and its generation was given up.
func (ch *change) check(c *catalog.Catalog) error {
	if s := c.Space(ch.space); s == nil || s.Next == nil || s.Next.ID != ch.next {
		return job.ErrSuperseded
	}
	return nil
}

func (ch *change) flip(t *txn.Txn) error {
	if err := ch.check(t.Catalog); err != nil {
		return err
	}
	c := t.Catalog.Clone()
	s := c.Space(ch.space)
	c.Retired = append(c.Retired, catalog.Retired{Generation: s.Generation, Heir: s.Name})
	s.Generation, s.Next = *s.Next, nil
	if err := t.SetCatalog(c); err != nil {
		return err
	}
	return write.Rekey(t, ch.space)
}
