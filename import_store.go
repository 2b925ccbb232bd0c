package dibs

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"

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
	return bulk.Each(ctx, &im.job, im.plans(), func(e *store.Edit, p plan) error {
		stored, err := bulk.RowsOf(e, p.Chunk)
		if err != nil {
			return err
		}
		im.revise(p, stored, e.State.Now)
		err = e.Save(p.changes, !im.job.Interrupted)
		left -= int64(len(p.Entries))
		e.State.Expected = e.State.Rows + left
		return err
	}, im.committed)
}

// plan is what storing a chunk does.
type plan struct {
	bulk.Chunk
	changes  []store.Change   // one a group
	verdicts []ledger.Verdict // one an entry
}

// plans decides each chunk as if its keys were new. Most are, and this needs no transaction, so it runs beside them.
func (im *importer) plans() iter.Seq2[plan, error] {
	return func(yield func(plan, error) bool) {
		for c, err := range im.names.Chunks(false) {
			p := plan{c, make([]store.Change, len(c.Groups)), make([]ledger.Verdict, len(c.Entries))}
			for i, g := range c.Groups {
				p.adopt(i, ledger.Row{Key: g.Key}, im.began)
			}
			if !yield(p, err) {
				return
			}
		}
	}
}

func (p plan) adopt(group int, old ledger.Row, now ledger.Time) {
	g, change := p.Groups[group], &p.changes[group]
	if change.Old = old; len(old.Members) < maxSharers {
		change.New, _ = ledger.Adopt(old, p.Entries[g.From:g.To], now, p.verdicts[g.From:g.From])
		return
	}
	change.New = old
	for i := g.From; i < g.To; i++ {
		p.verdicts[i] = ledger.Outranked
	}
}

// revise decides again for the keys that are not new, and notes the verdicts.
func (im *importer) revise(p plan, stored []ledger.Row, now ledger.Time) {
	for _, row := range stored {
		if i, ok := slices.BinarySearchFunc(p.Groups, row.Key, func(g bulk.Group, key string) int {
			return strings.Compare(g.Key, key)
		}); ok {
			p.adopt(i, row, now)
		}
	}
	for group, g := range p.Groups {
		for i := g.From; i < g.To; i++ {
			im.note(p.verdicts[i], &p.Entries[i], p.Origins[i].Line, &p.changes[group])
		}
	}
}

// rehearse decides as store does, and keeps the results to itself.
func (im *importer) rehearse(ctx context.Context) error {
	var last ledger.Row // its key may go on in the next chunk
	for p, err := range im.plans() {
		if err != nil {
			return err
		}
		meta, stored, err := im.job.Store.Read(ctx, p.Keys())
		if err != nil {
			return err
		}
		if meta.Identity != im.job.Identity {
			return bulk.ErrChanged
		}
		im.revise(p, append(stored, last), meta.Now)
		last = p.changes[len(p.changes)-1].New
		if err := im.committed(); err != nil {
			return err
		}
	}
	return nil
}

func (im *importer) note(verdict ledger.Verdict, e *ledger.Entry, line int64, c *store.Change) {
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
		if c.Old.Exists() && c.Old.Members[0].Name != "" {
			f.detail += " of " + describe(c.Old.Members[0])
		}
	case ledger.Shared:
		im.pending.Collisions++
		f.kind, f.detail = "collision", "shares its key with "+describe(c.New.Members[0])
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
