// Package importer stores names that exist already, and writes the export that it reads back.
package importer

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strings"

	"github.com/dibs/dibs/internal/catalog"
	"github.com/dibs/dibs/internal/extsort"
	"github.com/dibs/dibs/internal/job"
	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/namefile"
	"github.com/dibs/dibs/internal/store"
	"github.com/dibs/dibs/internal/txn"
	"github.com/dibs/dibs/internal/write"
	"github.com/dibs/dibs/names"
)

// Options describe an import. Each finding has one member, and is of the kind "skipped", "collision" or "displaced".
type Options struct {
	job.Options
	Space, Scope string // of the rows that name none
	MaxOwner     int    // of the rows that are not an export's
	KeepRules    bool   // the default space's rules were chosen, so an export's do not replace them
	DryRun       bool
}

// Summary counts the rows of an input.
type Summary struct {
	Read, Added, AlreadyPresent, Collisions, Skipped, Displaced, BreakRules int64
}

// Importer is one import. It reads all of its input before it stores anything.
type Importer struct {
	Summary
	o  Options
	db *txn.DB

	found    *catalog.Catalog // as the import began
	draft    *catalog.Catalog // with the spaces that the input brings
	counts   txn.Counts
	used     map[int64]string // the key versions of the generations that get anything
	place    catalog.Place    // of the last row
	placeIn  string
	oneScope string // the input's, where the import has its own

	names   *job.Sorter
	events  *extsort.Sorter
	tickets []write.Pending
	key     []byte
}

// New starts an import, which must be closed.
func New(ctx context.Context, db *txn.DB, o Options) (*Importer, error) {
	im := &Importer{o: o, db: db, used: map[int64]string{}}
	err := db.View(ctx, func(t *txn.Txn) (err error) {
		im.found, im.draft = t.Catalog, t.Catalog.Clone()
		im.counts, err = t.Counts()
		return err
	})
	if err != nil {
		return nil, err
	}
	im.names, im.events = job.NewSorter(o.TempDir), extsort.New(o.TempDir)
	return im, nil
}

// Close frees the memory and the temporary files.
func (im *Importer) Close() {
	im.names.Close()
	_ = im.events.Close()
}

// Rules are those that the input's names should mostly obey.
func (im *Importer) Rules() *names.Rules {
	return cmp.Or(im.found.Space(im.o.Space), im.found.Space(catalog.Default)).Rules
}

// Read gives each row its key, and hands it to a sorter.
func (im *Importer) Read(ctx context.Context, rows *namefile.Reader) error {
	for n := 1; ; n++ {
		row, err := rows.Next()
		switch {
		case errors.Is(err, io.EOF):
			_, err = im.draft.Find(im.o.Space)
			return err
		case err != nil:
			return err
		case n%4096 == 0 && ctx.Err() != nil:
			return ctx.Err()
		case row.Export != nil && row.Export.Other != "":
			err = im.addOther(row.Export.Other)
		case row.Skip != "":
			im.Summary.Read++
			im.Skipped++
			im.o.Found(job.Finding{Kind: "skipped", Line: row.Line, Members: []ledger.Member{{Name: row.Name, Owner: row.Owner}}, Detail: row.Skip})
		default:
			im.Summary.Read++
			err = im.addName(&row)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", rows.Place(row.Line), err)
		}
	}
}

// spaceFor returns the space that a line goes to.
func (im *Importer) spaceFor(named string) (string, error) {
	if named != "" && named != im.o.Space && im.o.Space != catalog.Default {
		return "", fmt.Errorf("the line is of the space %.80q, and the import is into %s: name no space to restore an export's own", named, im.o.Space)
	}
	return cmp.Or(named, im.o.Space), nil
}

// placeFor returns where a line goes. The import's own scope wins, so that a tenant can be moved.
func (im *Importer) placeFor(space, scope string) (catalog.Place, error) {
	if im.o.Scope != "" && scope != "" {
		if im.oneScope = cmp.Or(im.oneScope, scope); scope != im.oneScope {
			return catalog.Place{}, errors.New("the input has several scopes, and the import is into one")
		}
	}
	scope = cmp.Or(im.o.Scope, scope)
	if im.place.Generation != nil && space == im.placeIn && scope == im.place.Scope {
		return im.place, nil
	}
	name, err := im.spaceFor(space)
	if err != nil {
		return catalog.Place{}, err
	}
	place, err := im.draft.Place(name, scope)
	if err == nil {
		im.place, im.placeIn, im.used[place.ID] = place, space, place.KeyVersion
	}
	return place, err
}

var errOtherRules = errors.New("the export was made under rules that give other keys: " +
	"import it into a new database or space that has the old one's rules, as `dibs rules show` prints them")

func (im *Importer) addName(row *namefile.Row) error {
	x := row.Export
	if x == nil {
		x = &namefile.Export{Scope: row.Scope}
	}
	place, err := im.placeFor(x.Space, x.Scope)
	if err != nil {
		return err
	}
	// An attached table's ids may be longer, and what was exported must import.
	if longest := im.o.MaxOwner; len(row.Owner) > longest && (row.Export == nil || len(row.Owner) > store.MaxOwner) {
		return fmt.Errorf("the owner is longer than %d bytes", longest)
	}
	prefix := place.AppendPrefix(im.key[:0])
	key, broken := place.Rules.CheckKey(prefix, row.Name)
	if broken != nil && row.Name != "" {
		im.BreakRules++
	}
	entry := ledger.Entry{Member: ledger.Member{Name: row.Name, Owner: row.Owner, Role: ledger.Owner, Chain: x.Chain}}
	if row.Export != nil {
		if row.Name == "" && x.KeyVersion == place.KeyVersion && x.Key[0] != 0 {
			key = append(key[:len(prefix)], x.Key...)
		}
		if string(key[len(prefix):]) != string(x.Key) || len(key) > store.MaxKey {
			return errOtherRules
		}
		complete(&entry, x)
	}
	im.key = key
	return im.names.Add(key, entry, row.Line)
}

func complete(e *ledger.Entry, x *namefile.Export) {
	switch x.State {
	case namefile.Claimed:
	case namefile.Left:
		e.Role = ledger.Left
	default:
		e.Role, e.HeldUntil, e.CoolingUntil = ledger.Waiting, ledger.At(x.HeldUntil), ledger.At(x.CoolingUntil)
		if x.Forever {
			e.CoolingUntil = ledger.Never
		}
	}
}

func (im *Importer) addOther(text string) error {
	var l line
	if err := json.Unmarshal([]byte(text), &l); err != nil {
		return fmt.Errorf("not a line that an export wrote: %w", err)
	}
	switch {
	case l.Kind == spaceLine:
		return im.addSpace(l)
	case l.Kind == eventLine && l.Event != nil:
		return im.addEvent(l)
	case l.Kind == ticketLine && l.Pending != nil:
		return im.addTicket(*l.Pending)
	}
	return fmt.Errorf("a line of the kind %.40q is of a newer dibs, or is not whole", l.Kind)
}

// addSpace leaves a space that exists as it is, unless it is a new database's empty default.
func (im *Importer) addSpace(l line) error {
	name, err := im.spaceFor(l.Space)
	if err != nil {
		return err
	}
	rules, err := names.Parse([]byte(l.Rules))
	if err != nil {
		return fmt.Errorf("the rules of the space %.80q: %w", name, err)
	}
	switch s := im.draft.Space(name); {
	case s == nil && len(im.draft.Spaces) >= catalog.MaxSpaces:
		return fmt.Errorf("a database has at most %d spaces", catalog.MaxSpaces)
	case s == nil:
		im.draft.Add(&catalog.Space{Name: name, Scoped: l.Scoped, Public: l.Public, Generation: im.draft.NewGeneration(rules)})
		return catalog.CheckName(name)
	case untouched(s) && im.counts[s.ID] == 0 && im.used[s.ID] == "" && !s.Attached && s.Next == nil:
		if s.Public = l.Public; !im.o.KeepRules {
			s.SetRules(rules)
		}
	}
	return nil
}

func (im *Importer) addEvent(l line) error {
	scope, badScope := url.PathUnescape(l.Scope)
	key, badKey := url.PathUnescape(l.Key)
	if badScope != nil || badKey != nil || key == "" || strings.ContainsRune(l.Owner+l.FromOwner, 0) {
		return errors.New("not an event that an export wrote")
	}
	place, err := im.placeFor(l.Space, scope)
	if err != nil || im.o.DryRun {
		return err
	}
	e := store.Event{At: l.At, ID: l.ID, Generation: place.ID, Owner: l.Owner, Former: l.FromOwner, Detail: string(txn.Encode(l.Event))}
	if key = place.Join([]byte(key)); len(key) > store.MaxKey || max(len(l.Owner), len(l.FromOwner)) > store.MaxOwner {
		return errors.New("the event's key or owner is too long")
	}
	return im.events.Add([]byte(key), txn.Encode(e))
}

func (im *Importer) addTicket(p write.Pending) error {
	for i, op := range p.Ops {
		if op.Space == catalog.Default {
			op.Space = ""
		}
		name, err := im.spaceFor(op.Space)
		if err != nil {
			return err
		}
		if op.Kind < ledger.Claim || op.Kind > ledger.Transfer || p.Ticket == "" || len(p.Ticket) > store.MaxTicket {
			return errors.New("not a ticket that an export wrote")
		}
		if p.Ops[i].Space = name; im.o.Scope != "" {
			p.Ops[i].Scope = []byte(im.o.Scope)
		}
	}
	if len(p.Ops) > 0 {
		im.tickets = append(im.tickets, p)
	}
	return nil
}
