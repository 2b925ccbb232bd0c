package dibs

import (
	"context"
	"fmt"

	"github.com/dibs/dibs/internal/bulk"
	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/store"
)

// maxSharers keeps a column of one name and endless owners from making a row that nothing can read in time.
const maxSharers = 100_000

// store writes the owners' links and then the names, each in its table's order, which is what makes an import fast.
// The links come first because one without a name is harmless, while Forget would miss a name without one.
func (im *importer) store(ctx context.Context) error {
	var done int64
	err := bulk.Each(ctx, &im.job, im.links.Chunks(), func(e *store.Edit, links []store.Link) error {
		done += int64(len(links))
		return e.Link(store.Live.Owners, links)
	}, func() error {
		im.progress("storing owners", done, im.linked)
		return nil
	})
	if err != nil {
		return err
	}
	im.links.Close()

	left := im.sum.Read - im.sum.Skipped
	var changes []store.Change
	return bulk.Each(ctx, &im.job, im.names.Chunks(false), func(e *store.Edit, c bulk.Chunk) error {
		stored, err := rowsOf(e, c)
		if err != nil {
			return err
		}
		changes = im.adopt(changes[:0], c, stored, e.State.Now)
		err = e.Save(changes, !im.job.Interrupted)
		left -= int64(len(c.Entries))
		e.State.Expected = e.State.Rows + left
		return err
	}, im.committed)
}

// rowsOf returns the stored rows of a chunk's keys, and maybe others. A new database has few in the chunk's range, and
// one look at the range then saves a lookup for each key.
func rowsOf(e *store.Edit, c bulk.Chunk) ([]ledger.Row, error) {
	limit := len(c.Groups) + len(c.Groups)/8 + 1
	rows, err := e.Between(c.Groups[0].Key, c.Groups[len(c.Groups)-1].Key, limit)
	if err != nil || len(rows) < limit {
		return rows, err
	}
	return e.Get(store.Live, keysOf(c))
}

func keysOf(c bulk.Chunk) []string {
	keys := make([]string, len(c.Groups))
	for i, g := range c.Groups {
		keys[i] = g.Key
	}
	return keys
}

// rehearse decides as store does, and keeps the results to itself.
func (im *importer) rehearse(ctx context.Context) error {
	var changes []store.Change
	for c, err := range im.names.Chunks(false) {
		if err != nil {
			return err
		}
		meta, stored, err := im.job.Store.Read(ctx, keysOf(c))
		if err != nil {
			return unavailable(ctx, err)
		}
		if meta.Identity != im.job.Identity {
			return bulk.ErrChanged
		}
		if len(changes) > 0 { // the last key may go on in this chunk
			stored = append(stored, changes[len(changes)-1].New)
		}
		changes = im.adopt(changes[:0], c, stored, meta.Now)
		if err := im.committed(); err != nil {
			return err
		}
	}
	return nil
}

// adopt appends one change for each key of the chunk, and notes the verdicts.
func (im *importer) adopt(changes []store.Change, c bulk.Chunk, stored []ledger.Row, now ledger.Time) []store.Change {
	byKey := store.ByKey(stored)
	var verdicts []ledger.Verdict
	for _, g := range c.Groups {
		old, entries := byKey.Row(g.Key), c.Entries[g.From:g.To]
		row := old
		if len(old.Members) < maxSharers {
			row, verdicts = ledger.Adopt(old, entries, now, verdicts[:0])
		} else {
			verdicts = verdicts[:0]
			for range entries {
				verdicts = append(verdicts, ledger.Outranked)
			}
		}
		changes = append(changes, store.Change{Old: old, New: row})
		for i, verdict := range verdicts {
			im.note(verdict, entries[i], c.Origins[g.From+i].Line, old, row)
		}
	}
	return changes
}

func (im *importer) note(verdict ledger.Verdict, e ledger.Entry, line int64, old, row ledger.Row) {
	f := finding{line: line, Member: e.Member}
	switch verdict {
	case ledger.Added:
		im.pending.Added++
		return
	case ledger.Present:
		im.pending.AlreadyPresent++
		return
	case ledger.Displaced:
		im.pending.Added++
		im.pending.Displaced++
		f.kind, f.detail = "displaced", "ended a hold or cooldown"
		if old.Exists() && old.Members[0].Name != "" {
			f.detail += " of " + describe(old.Members[0])
		}
	case ledger.Shared:
		im.pending.Collisions++
		f.kind, f.detail = "collision", "shares its key with "+describe(row.Members[0])
	case ledger.Outranked:
		im.pending.Skipped++
		f.kind, f.detail = "skipped", "a hold or cooldown of a name that is taken"
		if e.Owns() {
			f.detail = fmt.Sprintf("the name has %d owners already", maxSharers)
		}
	}
	if im.Report != nil {
		im.findings = append(im.findings, f)
	}
}

func describe(m ledger.Member) string {
	if m.Owner == "" {
		return m.Name
	}
	return m.Name + " (owner " + m.Owner + ")"
}

// committed counts and reports what is now stored.
func (im *importer) committed() error {
	s, p := &im.sum, im.pending
	s.Added, s.AlreadyPresent, s.Collisions = s.Added+p.Added, s.AlreadyPresent+p.AlreadyPresent, s.Collisions+p.Collisions
	s.Skipped, s.Displaced = s.Skipped+p.Skipped, s.Displaced+p.Displaced
	for _, f := range im.findings {
		if err := im.report.Write(f.line, f.kind, f.Name, f.Owner, f.detail); err != nil {
			return err
		}
	}
	im.pending, im.findings = ImportSummary{}, im.findings[:0]
	im.progress("storing names", s.Added+s.AlreadyPresent+s.Collisions+s.Skipped, s.Read)
	return nil
}

func (im *importer) progress(stage string, done, total int64) {
	if im.Progress != nil {
		im.Progress(stage, done, total)
	}
}
