// Package verify checks a database's own tables against each other. It reads one state, so writes may go on.
package verify

import (
	"context"
	"fmt"
	"time"

	"github.com/dibs/dibs/internal/catalog"
	"github.com/dibs/dibs/internal/job"
	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/store"
	"github.com/dibs/dibs/internal/txn"
	"github.com/dibs/dibs/internal/write"
)

// The kinds of finding.
const (
	WrongKey     = "key"
	WrongMembers = "members"
	WrongCount   = "count"
	StrayTicket  = "pending"
	OldTicket    = "ticket"
)

// LongOpen is the age from which a pending ticket is worth a look.
const LongOpen = time.Minute

// Names checks the keys, members and tickets of one space, or with the empty name of all. It returns the census of the
// whole database, which may be unsealed.
func Names(ctx context.Context, db *txn.DB, space string, o job.Options) (census *txn.Census, err error) {
	err = db.Inspect(ctx, func(t *txn.Txn) (err error) {
		spaces := t.Catalog.Spaces
		if space != "" {
			s, err := t.Catalog.Known(space)
			if err != nil {
				return err
			}
			spaces = []*catalog.Space{s}
		}
		if census, err = t.Census(); err != nil {
			return err
		}
		pending, err := write.List(t)
		if err != nil {
			return err
		}
		tickets := map[string]bool{}
		for _, p := range pending {
			tickets[p.Ticket] = true
			if age := t.Meta.Now.Std().Sub(p.Since.Std()); age > LongOpen {
				o.Found(job.Finding{Kind: OldTicket, Detail: fmt.Sprintf(
					"the ticket %q has kept its names for %v: its transaction is open, or its table cannot be reached", p.Ticket, age.Round(time.Second))})
			}
		}
		for _, s := range spaces {
			if err := checkSpace(t, s, tickets, o); err != nil {
				return err
			}
		}
		return nil
	})
	return census, err
}

func checkSpace(t *txn.Txn, s *catalog.Space, tickets map[string]bool, o job.Options) error {
	if s.Stale {
		o.Found(job.Finding{Kind: WrongKey, Detail: s.Name + ": " + catalog.ErrStaleKeys.Error()})
	}
	reader, err := t.Reader()
	if err != nil {
		return err
	}
	var room []byte
	checkKey := func(key string, m ledger.Member) {
		_, scope, _ := catalog.Split(key)
		if room = (catalog.Place{Generation: &s.Generation, Scope: scope}).AppendKey(room[:0], m.Name); m.Name != "" && string(room) != key {
			_, _, right := catalog.Split(string(room))
			o.Found(job.Finding{Kind: WrongKey, Key: key, Members: []ledger.Member{m}, Detail: fmt.Sprintf("the spelling gives the key %q", right)})
		}
	}
	unmatched := map[string]int64{} // the further members that shared keys count, less those that they have
	err = reader.Rows(s.Range(), 0, func(row ledger.Row) error {
		checkKey(row.Key, row.Members[0])
		if row.More != 0 {
			unmatched[row.Key] = row.More
		}
		if row.Ticket != "" && !tickets[row.Ticket] {
			o.Found(job.Finding{Kind: StrayTicket, Key: row.Key, Detail: "the name is kept for a ticket whose writes are gone"})
		}
		return nil
	})
	if err != nil {
		return err
	}
	err = reader.AllMembers(s.Range(), func(m store.Member) error {
		checkKey(m.Key, m.Member)
		unmatched[m.Key]--
		return nil
	})
	for key, n := range unmatched {
		if n != 0 && err == nil {
			o.Found(job.Finding{Kind: WrongMembers, Key: key, Detail: fmt.Sprintf("the number of the key's further owners is off by %d", -n)})
		}
	}
	return err
}
