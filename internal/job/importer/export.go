package importer

import (
	"bufio"
	"context"
	"net/url"
	"slices"

	"github.com/dibs/dibs/internal/catalog"
	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/namefile"
	"github.com/dibs/dibs/internal/store"
	"github.com/dibs/dibs/internal/txn"
	"github.com/dibs/dibs/internal/write"
	"github.com/dibs/dibs/names"
)

// line is a line of an export that is not about a name.
type line struct {
	Kind  string `json:"dibs"`
	Space string `json:"space,omitempty"`

	Scoped bool   `json:"scoped,omitempty"`
	Public bool   `json:"public,omitempty"`
	Rules  string `json:"rules,omitempty"`

	Scope     string      `json:"scope,omitempty"` // escaped as in a URL, like Key
	Key       string      `json:"key,omitempty"`
	At        ledger.Time `json:"at,omitempty"`
	ID        int64       `json:"id,omitempty,string"`
	Owner     string      `json:"owner,omitempty"`
	FromOwner string      `json:"from_owner,omitempty"`
	Event     *txn.Detail `json:"event,omitempty"`

	Pending *write.Pending `json:"pending,omitempty"`
}

// The kinds of line.
const (
	spaceLine  = "space"
	eventLine  = "event"
	ticketLine = "ticket"
)

// Selection says what to export. Without a Space it is all.
type Selection struct {
	Space, Scope string
	History      bool
}

type exporter struct {
	Selection
	t     *txn.Txn
	out   *bufio.Writer
	lines int64
}

// Export writes one state of the database, and counts the lines.
func Export(ctx context.Context, db *txn.DB, out *bufio.Writer, what Selection) (lines int64, err error) {
	x := &exporter{Selection: what, out: out}
	err = db.View(ctx, func(t *txn.Txn) error {
		x.t = t
		spaces := t.Catalog.Spaces
		if what.Space != "" {
			s, err := t.Catalog.Known(what.Space)
			if err == nil && what.Scope != "" {
				_, err = s.Place(what.Scope)
			}
			if err != nil {
				return err
			}
			spaces = []*catalog.Space{s}
		}
		for _, s := range spaces {
			if err := x.space(s); err != nil {
				return err
			}
		}
		return x.tickets()
	})
	return x.lines, err
}

func (x *exporter) write(text []byte) error {
	x.lines++
	_, err := x.out.Write(text)
	return err
}

func (x *exporter) writeLine(l line) error { return x.write(append(txn.Encode(l), '\n')) }

// untouched reports whether a space is as a new database has it.
func untouched(s *catalog.Space) bool {
	preset, err := names.Load("default")
	return err == nil && s.Name == catalog.Default && s.Public && s.Rules.Equal(preset)
}

func (x *exporter) space(s *catalog.Space) error {
	name := s.Name
	if name == catalog.Default {
		name = ""
	}
	if !untouched(s) {
		if err := x.writeLine(line{Kind: spaceLine, Space: name, Scoped: s.Scoped, Public: s.Public, Rules: s.TOML}); err != nil {
			return err
		}
	}
	var key []byte
	_, err := x.t.Entries(s.Within(x.Scope), func(stored string, e ledger.Entry) error {
		if e.Role == ledger.Left && e.Chain == 0 { // it serves only to know a repeat
			return nil
		}
		_, scope, own := catalog.Split(stored)
		key = append(key[:0], own...)
		line := namefile.Export{
			Key: key, State: stateOf(e), Space: name, Scope: scope, Chain: e.Chain,
			HeldUntil: e.HeldUntil.Std(), CoolingUntil: e.CoolingUntil.Std(), Forever: e.CoolingUntil == ledger.Never,
		}
		if e.Name == "" {
			line.KeyVersion = s.KeyVersion
		}
		return x.write(namefile.AppendExport(x.out.AvailableBuffer(), e.Name, e.Owner, line))
	})
	if err != nil || !x.History {
		return err
	}
	return x.history(s, name)
}

func stateOf(e ledger.Entry) string {
	switch {
	case e.Owns():
		return namefile.Claimed
	case e.Role == ledger.Left:
		return namefile.Left
	case e.HeldUntil != 0:
		return namefile.Held
	case e.CoolingUntil != 0:
		return namefile.Cooling
	}
	return namefile.Moved
}

func (x *exporter) history(s *catalog.Space, name string) error {
	reader, err := x.t.Reader()
	for _, g := range x.t.Catalog.Lineage(s.Name) {
		if err != nil {
			break
		}
		err = reader.Events(g.Within(x.Scope), 0, func(e store.Event) error {
			d, err := txn.DetailOf(e)
			if err != nil {
				return err
			}
			if g.ID != s.ID {
				e.Key, _ = s.Rekey(g, e.Key, d.Name)
			}
			_, scope, key := catalog.Split(e.Key)
			return x.writeLine(line{
				Kind: eventLine, Space: name, Scope: url.PathEscape(scope), Key: url.PathEscape(key),
				At: e.At, ID: e.ID, Owner: e.Owner, FromOwner: e.Former, Event: &d,
			})
		})
	}
	return err
}

func (x *exporter) tickets() error {
	list, err := write.List(x.t)
	for _, p := range list {
		p.Keys, p.Ops = nil, slices.DeleteFunc(p.Ops, func(op write.Op) bool {
			return x.Space != "" && op.Space != x.Space || x.Scope != "" && len(op.Scope) > 0 && string(op.Scope) != x.Scope
		})
		for i := 0; x.Scope != "" && i < len(p.Ops); i++ { // a Forget may span all scopes
			op := &p.Ops[i]
			op.Scope = []byte(x.Scope)
			op.Met = slices.DeleteFunc(op.Met, func(met write.Spelling) bool { return string(met.Scope) != x.Scope })
		}
		if err == nil && len(p.Ops) > 0 {
			err = x.writeLine(line{Kind: ticketLine, Pending: &p})
		}
	}
	return err
}
