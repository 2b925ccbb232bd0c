package dibs

import (
	"context"
	"fmt"

	"github.com/dibs/dibs/internal/attach"
	"github.com/dibs/dibs/internal/bulk"
	"github.com/dibs/dibs/internal/store"
	"github.com/dibs/dibs/internal/verify"
)

// VerifyOptions control Verify.
type VerifyOptions struct {
	// Recount sets the stored number of names to the true one. That accepts the loss of any that are gone, and lets
	// nodes answer which refused to because of it.
	Recount bool
	TempDir string        // takes many names while they are sorted; empty means the system's
	Report  func(Finding) // may be nil
}

// Finding is a difference, or a collision.
type Finding struct {
	// Kind is one of:
	//   - "snapshot": it is damaged, is another database's, or lacks Key.
	//   - "key": a spelling does not give the key under which it is stored.
	//   - "link": a name cannot be found by its owner.
	//   - "count": the stored number of names is not the true one.
	//   - "triggers": the attached table's changes are not being recorded.
	//   - "missing", "extra", "differs": dibs lacks a row, has one that the table lacks, or has another spelling.
	//   - "conflict": a row has a name that was claimed or imported for somebody else.
	//   - "collision": rows share a key. Dibs mirrors them as they are, so this alone is no difference.
	Kind    string   `json:"kind"`
	Key     string   `json:"key,omitempty"`
	Members []Member `json:"members,omitempty"`
	Detail  string   `json:"detail"`
}

// VerifySummary tells what Verify compared, and counts its findings.
type VerifySummary struct {
	Names       int64  `json:"names"`           // stored keys, lapsed or not
	Snapshot    string `json:"snapshot"`        // "checked", "none", or "outdated" if no node would use it any more
	Table       string `json:"table,omitempty"` // the attached one
	Rows        int64  `json:"rows"`            // in it
	Differences int64  `json:"differences"`
	Collisions  int64  `json:"collisions"`
	Recounted   int64  `json:"recounted"` // what Recount added to the stored number
}

// Verify compares the snapshot in Config.StateDir, the names and the attached table, in bounded memory. Writes may go
// on meanwhile, and cause no finding. It first finishes any backfill that is due, and otherwise repairs nothing.
func (r *Registry) Verify(ctx context.Context, o VerifyOptions) (s VerifySummary, err error) {
	if err := r.scans.Acquire(ctx, 1); err != nil {
		return s, err
	}
	defer r.scans.Release(1)
	report := func(f verify.Finding) {
		if f.Kind == verify.Collision {
			s.Collisions++
		} else {
			s.Differences++
		}
		if o.Report != nil {
			o.Report(Finding{string(f.Kind), f.Key, members(f.Members), f.Detail})
		}
	}
	if s.Snapshot, err = verify.Snapshot(ctx, r.store, r.config.StateDir, report); err != nil {
		return s, unavailable(ctx, err)
	}
	var meta store.Meta
	if meta, s.Names, err = verify.Names(ctx, r.store, o.TempDir, report); err != nil {
		return s, unavailable(ctx, err)
	}
	if s.Names != meta.Rows && o.Recount {
		if err := r.recount(ctx, meta, s.Names); err != nil {
			return s, unavailable(ctx, err)
		}
		s.Recounted = s.Names - meta.Rows
	} else if s.Names != meta.Rows {
		report(verify.Finding{Kind: verify.WrongCount, Detail: fmt.Sprintf(
			"the database has %d names and should have %d; restore it whole, or accept that with `dibs verify --recount`", s.Names, meta.Rows)})
	}
	if meta.Attached {
		s.Table, s.Rows, err = r.follower.Verify(ctx, attach.Options{TempDir: o.TempDir}, report)
	}
	return s, unavailable(ctx, err)
}

// recount corrects the count by what it was off in an earlier state: the writes since have kept it in step. Rows that
// dibs did not write are in no log, so every node builds its filter anew.
func (r *Registry) recount(ctx context.Context, then store.Meta, rows int64) error {
	meta, err := bulk.Update(ctx, r.store, func(e *store.Edit) error {
		if e.State.Identity != then.Identity {
			return bulk.ErrChanged
		}
		e.State.Rows += rows - then.Rows
		e.Reset = true
		return nil
	})
	if err != nil {
		return err
	}
	return r.index.Settle(ctx, meta)
}
