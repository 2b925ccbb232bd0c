// Package verify checks a database's own tables, and a snapshot of its filter, against each other. Each check reads
// one state of the database, so writes may go on.
package verify

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/dibs/dibs/internal/extsort"
	"github.com/dibs/dibs/internal/index"
	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/store"
)

// Kind is the type of a Finding.
type Kind string

// The kinds of finding.
const (
	BadSnapshot Kind = "snapshot"
	WrongKey    Kind = "key"
	NoLink      Kind = "link"
	WrongCount  Kind = "count"

	Untrusted Kind = "triggers"
	Missing   Kind = "missing"
	Extra     Kind = "extra"
	Differs   Kind = "differs"
	Conflict  Kind = "conflict"
	Collision Kind = "collision"
)

// Finding is something that a check lists.
type Finding struct {
	Kind    Kind
	Key     string
	Members []ledger.Member
	Detail  string
}

// Report takes findings.
type Report func(Finding)

// What became of a snapshot.
const (
	NoSnapshot = "none"
	Outdated   = "outdated"
	Checked    = "checked"
)

// Snapshot checks the snapshot in a state folder, if there is one.
func Snapshot(ctx context.Context, db store.Store, dir string, report Report) (outcome string, err error) {
	if dir == "" {
		return NoSnapshot, nil
	}
	s, err := index.ReadSnapshot(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return NoSnapshot, nil
	} else if _, unreadable := errors.AsType[*fs.PathError](err); unreadable {
		return "", err
	} else if err != nil {
		report(Finding{Kind: BadSnapshot, Detail: err.Error()})
		return Checked, nil
	}
	err = s.Verify(ctx, db, func(key []byte) {
		report(Finding{Kind: BadSnapshot, Key: string(key), Detail: "the snapshot lacks this key: stop its server, and delete " + index.SnapshotName})
	})
	switch {
	case errors.Is(err, index.ErrOutdated):
		return Outdated, nil
	case errors.Is(err, index.ErrForeign):
		report(Finding{Kind: BadSnapshot, Detail: err.Error()})
		return Checked, nil
	}
	return Checked, err
}

// Names checks that each spelling gives its row's key, and that each owner has a link to it. It returns the state that
// it read, and the true number of rows in it.
func Names(ctx context.Context, db store.Store, tempDir string, report Report) (meta store.Meta, rows int64, err error) {
	links := linkSorter{Sorter: extsort.New(tempDir)}
	defer links.Close()
	err = db.View(ctx, func(v store.View) error {
		meta = v.Meta()
		stored, err := v.Rules()
		if err != nil {
			return err
		}
		rules, err := index.CompileRules(stored)
		if errors.Is(err, index.ErrStaleKeys) {
			report(Finding{Kind: WrongKey, Detail: err.Error()})
		} else if err != nil {
			return err
		}
		if err := v.Owners(func(l store.Link) error { return links.add(l, nil) }); err != nil {
			return err
		}
		var key []byte
		return v.Rows(func(row ledger.Row) error {
			rows++
			for _, m := range row.Members {
				if key = rules.AppendKey(key[:0], m.Name); m.Name != "" && string(key) != row.Key {
					report(Finding{WrongKey, row.Key, []ledger.Member{m}, fmt.Sprintf("the spelling gives the key %q", key)})
				}
				if m.Owner != "" {
					if err := links.add(store.Link{From: m.Owner, To: row.Key}, needed); err != nil {
						return err
					}
				}
			}
			return nil
		})
	})
	if err != nil {
		return meta, 0, err
	}
	return meta, rows, links.unmet(ctx, func(l store.Link) {
		report(Finding{NoLink, l.To, []ledger.Member{{Owner: l.From}}, "the name cannot be found by its owner, so forget would miss it"})
	})
}

// linkSorter brings each link that is needed next to the one that is stored, which must be added first. A link that
// nothing needs is what a killed import leaves, and harmless.
type linkSorter struct {
	*extsort.Sorter
	record []byte
}

var needed = []byte{1}

func (s *linkSorter) add(l store.Link, payload []byte) error {
	s.record = append(append(s.record[:0], l.To...), l.From...)
	s.record = binary.BigEndian.AppendUint16(s.record, uint16(len(l.To)))
	return s.Add(s.record, payload)
}

func (s *linkSorter) unmet(ctx context.Context, fn func(store.Link)) error {
	if err := s.Sort(); err != nil {
		return err
	}
	var last []byte
	for ctx.Err() == nil {
		record, payload, err := s.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		if len(payload) > 0 && !bytes.Equal(record, last) {
			end := len(record) - 2
			split := binary.BigEndian.Uint16(record[end:])
			fn(store.Link{From: string(record[split:end]), To: string(record[:split])})
		}
		last = append(last[:0], record...)
	}
	return ctx.Err()
}
