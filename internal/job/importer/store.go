package importer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"

	"github.com/dibs/dibs/internal/catalog"
	"github.com/dibs/dibs/internal/job"
	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/store"
	"github.com/dibs/dibs/internal/txn"
	"github.com/dibs/dibs/internal/write"
)

// Store stores what was read, in transactions so short that claims go on. A dry run only counts and reports.
func (im *Importer) Store(ctx context.Context) error {
	if im.o.DryRun {
		return im.rehearse(ctx)
	}
	return job.Run(ctx, im.db, fmt.Sprint("import/", store.NewToken()), 0, func(ctx context.Context, j *job.Job) error {
		if _, err := j.Update(ctx, im.addSpaces); err != nil {
			return err
		}
		err := job.Load(ctx, j, im.names, func(t *txn.Txn, c job.Chunk, rows []txn.Change) (tally, error) {
			return im.adopt(c, rows, t.Meta.Now), im.check(t.Catalog)
		}, im.count)
		if err != nil {
			return err
		}
		err = job.Each(ctx, j, im.eventChunks(), func(t *txn.Txn, events []store.Event, _ bool) (struct{}, error) {
			t.AddEvents(events...)
			return struct{}{}, im.check(t.Catalog)
		}, func(struct{}) error { return nil })
		if err != nil || len(im.tickets) == 0 {
			return err
		}
		_, err = j.Update(ctx, func(t *txn.Txn) error { return write.Restore(t, im.tickets) })
		return err
	})
}

// addSpaces stores the spaces that the input brought.
func (im *Importer) addSpaces(t *txn.Txn) error {
	if string(im.draft.Encode()) == string(im.found.Encode()) {
		return nil
	}
	counts, err := t.Counts()
	if err != nil {
		return err
	}
	own := im.found.Space(catalog.Default)
	if t.Catalog.Epoch != im.found.Epoch || counts[own.ID] > 0 && own.KeyVersion != im.draft.Space(catalog.Default).KeyVersion {
		return job.ErrRekeyed
	}
	return t.SetCatalog(im.draft)
}

// check fails if keys that were made have lost their meaning.
func (im *Importer) check(c *catalog.Catalog) error {
	for generation, version := range im.used {
		if s := c.SpaceOf(generation); s == nil || s.KeyVersion != version {
			return job.ErrRekeyed
		}
	}
	return nil
}

// tally is what became of a chunk.
type tally struct {
	Summary
	findings []job.Finding
}

func (im *Importer) adopt(c job.Chunk, rows []txn.Change, now ledger.Time) (t tally) {
	var verdicts []ledger.Verdict
	for i, g := range c.Groups {
		row := &rows[i]
		row.New, verdicts = ledger.Adopt(row.Old, c.Entries[g.From:g.To], now, verdicts[:0])
		for j, verdict := range verdicts {
			kind := t.note(verdict)
			if kind != "" && im.o.Report != nil {
				t.findings = append(t.findings, job.Finding{
					Kind: kind, Line: c.Lines[g.From+j], Members: []ledger.Member{c.Entries[g.From+j].Member}, Detail: detail(verdict, row),
				})
			}
		}
	}
	return t
}

// note counts a verdict, and returns the kind of finding that it is, if any.
func (t *tally) note(verdict ledger.Verdict) string {
	switch verdict {
	case ledger.Present:
		t.AlreadyPresent++
	case ledger.Displaced:
		t.Added++
		t.Displaced++
		return "displaced"
	case ledger.Shared:
		t.Collisions++
		return "collision"
	case ledger.Outranked:
		t.Skipped++
		return "skipped"
	default:
		t.Added++
	}
	return ""
}

func detail(verdict ledger.Verdict, c *txn.Change) string {
	switch {
	case verdict == ledger.Shared:
		return "shares its key with " + describe(c.New.Members[0])
	case verdict == ledger.Outranked:
		return "a hold or cooldown of a name that is taken"
	case c.Old.Exists() && c.Old.Members[0].Name != "":
		return "ended a hold or cooldown of " + describe(c.Old.Members[0])
	}
	return "ended a hold or cooldown"
}

func describe(m ledger.Member) string {
	if m.Owner == "" {
		return m.Name
	}
	return m.Name + " (owner " + m.Owner + ")"
}

// count takes the tally of a chunk that is stored.
func (im *Importer) count(t tally) error {
	im.Added, im.AlreadyPresent, im.Collisions = im.Added+t.Added, im.AlreadyPresent+t.AlreadyPresent, im.Collisions+t.Collisions
	im.Skipped, im.Displaced = im.Skipped+t.Skipped, im.Displaced+t.Displaced
	for _, f := range t.findings {
		im.o.Found(f)
	}
	im.o.Tell("storing names", im.Added+im.AlreadyPresent+im.Collisions+im.Skipped, im.Summary.Read)
	return nil
}

// rehearse decides as Store does, and keeps the results to itself.
func (im *Importer) rehearse(ctx context.Context) error {
	for c, err := range im.names.Chunks(true) {
		if err != nil {
			return err
		}
		var result tally
		err := im.db.View(ctx, func(t *txn.Txn) error {
			needs, rows := make([]txn.Need, len(c.Groups)), make([]txn.Change, len(c.Groups))
			for i, g := range c.Groups {
				needs[i] = txn.NeedFor(g.Key, c.Entries[g.From:g.To]...)
			}
			if err := t.Load(needs...); err != nil {
				return err
			}
			for i, g := range c.Groups {
				rows[i].Old = t.Row(g.Key)
			}
			result = im.adopt(c, rows, t.Meta.Now)
			return nil
		})
		if err := errors.Join(err, im.count(result)); err != nil {
			return err
		}
	}
	return nil
}

func (im *Importer) eventChunks() iter.Seq2[[]store.Event, error] {
	const size = 2048
	return func(yield func([]store.Event, error) bool) {
		var events []store.Event
		err := im.events.Sort()
		for err == nil {
			var key, value []byte
			if key, value, err = im.events.Next(); err != nil {
				break
			}
			var e store.Event
			err = json.Unmarshal(value, &e)
			e.Key = string(key)
			if events = append(events, e); len(events) == size && err == nil {
				if !yield(events, nil) {
					return
				}
				events = nil
			}
		}
		if !errors.Is(err, io.EOF) {
			yield(nil, err)
		} else if len(events) > 0 {
			yield(events, nil)
		}
	}
}
