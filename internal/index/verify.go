package index

import (
	"context"
	"errors"

	"github.com/dibs/dibs/internal/job"
	"github.com/dibs/dibs/internal/txn"
)

// What became of the snapshot in VerifySnapshot.
const (
	NoSnapshot = "none"
	Outdated   = "outdated"
	Checked    = "checked"
)

// VerifySnapshot does with the database's snapshot what a starting node would. Then it reports, as a finding of the
// kind "snapshot", each stored key that the filter would call free. A snapshot with a finding is dropped.
func VerifySnapshot(ctx context.Context, db *txn.DB, o job.Options) (outcome string, err error) {
	var saved manifest
	if err := db.Inspect(ctx, func(t *txn.Txn) error { return t.JSON(txn.SnapshotRecord, &saved) }); err != nil || saved.ID == 0 {
		return NoSnapshot, err
	}
	var findings []job.Finding
	s, err := saved.read(ctx, db)
	if err != nil {
		findings = append(findings, job.Finding{Detail: err.Error()})
	} else if findings, err = s.lacks(ctx, db); errors.Is(err, errOutdated) {
		return Outdated, nil
	} else if err != nil {
		return "", err
	}
	if len(findings) == 0 {
		return Checked, nil
	}
	replaced := false
	_, err = db.Update(ctx, func(t *txn.Txn) error {
		var now manifest
		err := t.JSON(txn.SnapshotRecord, &now)
		if replaced = now.ID != saved.ID; !replaced {
			t.SetRecord(txn.SnapshotRecord, nil)
			t.Reset()
		}
		return err
	})
	if replaced || errors.Is(err, txn.ErrUnsealed) {
		return Outdated, nil
	}
	for _, f := range findings {
		f.Kind = "snapshot"
		o.Found(f)
	}
	return Checked, err
}

// lacks returns some of the stored keys that are neither in the filter nor in the log after it.
func (s *snapshot) lacks(ctx context.Context, db *txn.DB) ([]job.Finding, error) {
	const enough = 1 << 20 // more than are written between the first look at the log and the scan's start
	if err := s.catchUp(ctx, db, s.filter.AddAll); err != nil {
		return nil, err
	}
	var suspects []string
	err := db.Inspect(ctx, func(t *txn.Txn) error {
		_, err := job.ScanKeys(t, func(keys [][]byte) {
			for _, key := range keys {
				if !s.filter.MayContain(key) && len(suspects) < enough {
					suspects = append(suspects, string(key))
				}
			}
		})
		return err
	})
	if err == nil && len(suspects) > 0 {
		err = s.catchUp(ctx, db, s.filter.AddAll)
	}
	var findings []job.Finding
	for _, key := range suspects {
		if !s.filter.MayContain([]byte(key)) {
			findings = append(findings, job.Finding{Key: key, Detail: "the snapshot lacked this key, and every node now builds its filter anew"})
		}
	}
	return findings, err
}
