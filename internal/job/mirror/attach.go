package mirror

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/dibs/dibs/internal/job"
	"github.com/dibs/dibs/internal/store"
	"github.com/dibs/dibs/internal/txn"
)

func refuse(format string, args ...any) error { return store.TargetError(fmt.Sprintf(format, args...)) }

// Plan looks a target up, and changes nothing.
func (m *Mirror) Plan(ctx context.Context, target store.Target) (store.Source, error) {
	if m.feed == nil {
		return store.Source{}, ErrNoFeed
	}
	return m.feed.Resolve(ctx, target)
}

// Attach starts following a table, and returns when the names are the table's. If it is followed already, and well, the
// table is compared with the names while checks go on.
func (m *Mirror) Attach(ctx context.Context, target store.Target, o job.Options) (Summary, error) {
	if m.feed == nil {
		return Summary{}, ErrNoFeed
	}
	w := m.newWorker(o)
	var source store.Source
	err := w.run(ctx, nil, func(ctx context.Context) error {
		// A table that is leaving may have the same prefix.
		if s, err := w.look(ctx); err != nil {
			return err
		} else if s.leaving() {
			if err := w.keepAsClaims(ctx); err != nil {
				return err
			}
		}
		err := w.update(ctx, func(t *txn.Txn, in store.Inbox, _ state) (err error) {
			source, err = install(t, in, target)
			return err
		})
		if err != nil {
			return err
		}
		w.doubted[source.Number] = true
		if err := w.finish(ctx); err != nil {
			return err
		}
		s, err := w.look(ctx)
		if a := s.table(source.Number); a != nil {
			return a.Broken
		}
		return errors.Join(err, s.Missing)
	})
	return w.read[source.Target], err
}

// install gives a table triggers, unless it has good ones.
func install(t *txn.Txn, in store.Inbox, target store.Target) (source store.Source, err error) {
	space, err := t.Catalog.Find(target.Space)
	if err != nil {
		return source, err
	}
	switch {
	case target.ScopeColumn == "":
		_, err = space.Place(target.Scope)
	case target.Scope != "":
		err = refuse("give either a scope or a column of scopes")
	case !space.Scoped:
		err = refuse("the space %s has no scopes, so it takes no column of them", space.Name)
	}
	if err != nil {
		return source, err
	}
	if err := in.Prepare(); err != nil {
		return source, err
	}
	if source, err = in.Resolve(target); err != nil {
		return source, err
	}
	_, s, err := lookIn(t)
	if err != nil {
		return source, err
	}
	for _, a := range s.Tables {
		if err := compatible(source, a); err != nil {
			return source, err
		}
	}
	if !space.Attached {
		c := t.Catalog.Clone()
		c.Space(space.Name).Attached = true
		if err := t.SetCatalog(c); err != nil {
			return source, err
		}
	}
	if a := s.table(source.Number); a != nil && a.Broken == nil {
		return source, in.Remember(source)
	}
	return source, in.Install(source)
}

// compatible refuses to change an attachment, and to add one whose owners could be taken for another's.
func compatible(source store.Source, a store.Attachment) error {
	if a.Number == source.Number {
		if source.Target != a.Asked && source.Target != a.Target {
			return refuse("the column %q of %s is attached with another id, space, scope or prefix: detach the table first", a.Column, a.Table)
		}
		return nil
	}
	apart := source.Space != a.Space || source.ScopeColumn == "" && a.ScopeColumn == "" && source.Scope != a.Scope
	if !apart && (couldHave(source, a.Prefix) || couldHave(a.Source, source.Prefix)) {
		return refuse("the space %s follows %s with the owner prefix %q, and the prefix %q would not keep their rows apart: "+
			"choose one such as \"org:\"", a.Space, a.Table, a.Prefix, source.Prefix)
	}
	return nil
}

// startOfID matches what a number, a UUID or store.NoID can start with.
var startOfID = regexp.MustCompile(`^[0-9a-f.-]*$|^[(NI]`)

// couldHave reports whether an owner from a table could start with a prefix that is no shorter than the table's own.
func couldHave(s store.Source, prefix string) bool {
	rest, nested := strings.CutPrefix(prefix, s.Prefix)
	return nested && (s.TextID || s.IDType == "" || startOfID.MatchString(rest))
}
