package dibs

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/dibs/dibs/internal/catalog"
	"github.com/dibs/dibs/internal/index"
	"github.com/dibs/dibs/internal/job"
	"github.com/dibs/dibs/internal/job/verify"
	"github.com/dibs/dibs/internal/store"
	"github.com/dibs/dibs/internal/txn"
)

// VerifyOptions control Verify.
type VerifyOptions struct {
	// Recount sets the stored number of names to the true one. That accepts the loss of any that are gone, and lets
	// nodes answer which refused to because of it.
	Recount bool
	Space   string // limits the findings to one space's names; empty means all
	TempDir string // takes many names while they are sorted; empty means the system's

	// Report gets the findings, if it is not nil. They are of these kinds:
	//   - "snapshot": it was damaged or lacked Key, and has been dropped.
	//   - "key": a spelling does not give the key under which it is stored.
	//   - "members": a shared key has lost or gained owners.
	//   - "pending": a name is kept for a ticket whose writes are gone.
	//   - "count": the stored number of names is not the true one.
	//   - "triggers": an attached table's changes are not being recorded.
	//   - "stranded": a name belongs to a table that is no longer attached, and nobody can release it before a Detach.
	//   - "missing", "extra", "differs": dibs lacks a row, has one that the table lacks, or has another spelling.
	//   - "conflict": a row has a name that was claimed or imported for somebody else.
	//   - "collision": rows share a key. Dibs mirrors them as they are, so this alone is no difference.
	//   - "ticket": a ticket has been pending for over a minute, which is no difference either.
	Report func(Finding)
}

// Finding is something that Verify or a change of rules has to tell.
type Finding struct {
	Kind    string   `json:"kind"`
	Space   string   `json:"space,omitempty"` // empty for the default
	Scope   string   `json:"scope,omitempty"`
	Key     string   `json:"key,omitempty"`
	Members []Member `json:"members,omitempty"`
	Detail  string   `json:"detail,omitempty"`
}

func (r *Registry) finding(f job.Finding) Finding {
	generation, scope, key := catalog.Split(f.Key)
	out := Finding{Kind: f.Kind, Scope: scope, Key: key, Members: members(f.Members), Detail: f.Detail}
	if s := r.db.Catalog().SpaceOf(generation); s != nil && s.Name != DefaultSpace {
		out.Space = s.Name
	}
	return out
}

// VerifySummary tells what Verify compared, and counts its findings.
type VerifySummary struct {
	Names       int64  `json:"names"`           // stored keys, lapsed or not
	Snapshot    string `json:"snapshot"`        // "checked", "none", or "outdated" if no node would use it any more
	Table       string `json:"table,omitempty"` // the attached ones, with commas between them
	Rows        int64  `json:"rows"`            // in them
	Differences int64  `json:"differences"`
	Collisions  int64  `json:"collisions"`
	Tickets     int64  `json:"tickets"`   // that have been pending for long
	Recounted   int64  `json:"recounted"` // what Recount added to the stored number
}

// Verify compares the filter's snapshot, the names and the attached tables, in bounded memory. Writes may go on
// meanwhile, and cause no finding. It first resolves tickets and finishes any backfill that is due. Beyond that and
// Recount it only drops a bad snapshot, and stops all nodes from answering if names are missing.
func (r *Registry) Verify(ctx context.Context, o VerifyOptions) (s VerifySummary, err error) {
	options := job.Options{TempDir: o.TempDir, Report: func(f job.Finding) {
		found := r.finding(f)
		if o.Space != "" && f.Key != "" && r.In(found.Space, "").name != o.Space {
			return
		}
		switch f.Kind {
		case "collision":
			s.Collisions++
		case verify.OldTicket:
			s.Tickets++
		default:
			s.Differences++
		}
		if o.Report != nil {
			o.Report(found)
		}
	}}
	err = r.scan(ctx, func() error {
		if err := r.catchUp(ctx); err != nil && !errors.Is(err, store.ErrDamaged) && !errors.Is(err, txn.ErrUnsealed) {
			return err
		}
		census, err := verify.Names(ctx, r.db, o.Space, options)
		if err != nil {
			return err
		}
		for _, space := range census.Catalog.Spaces {
			if o.Space == "" || o.Space == space.Name {
				s.Names += census.Found[space.ID]
			}
		}
		s.Snapshot = index.NoSnapshot
		if whole, err := r.judge(ctx, census, o.Recount, &s, options); err != nil || !whole {
			return err
		}
		if s.Snapshot, err = index.VerifySnapshot(ctx, r.db, options); err != nil {
			return err
		}
		tables, rows, err := r.mirror.Verify(ctx, options)
		slices.Sort(tables)
		s.Table, s.Rows = strings.Join(tables, ", "), rows
		return err
	})
	return s, err
}

// judge seals a database that is whole, or whose damage is accepted, and unseals any other. It reports which.
func (r *Registry) judge(ctx context.Context, census *txn.Census, accept bool, s *VerifySummary, o job.Options) (whole bool, err error) {
	damage := census.Damage()
	switch {
	case damage == nil && census.Meta.Sealed():
		return true, nil
	case damage != nil && !accept:
		o.Found(job.Finding{Kind: verify.WrongCount, Detail: damage.Error()})
		if census.Meta.Sealed() {
			err = r.db.Unseal(ctx, damage)
		}
		return false, err
	}
	if _, err := r.db.Accept(ctx, census); err != nil {
		return false, err
	}
	s.Recounted = census.Rows() - census.Meta.Rows()
	return true, r.settle(ctx)
}
