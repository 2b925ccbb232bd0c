package dibs

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/dibs/dibs/internal/catalog"
	"github.com/dibs/dibs/internal/index"
	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/store"
	"github.com/dibs/dibs/internal/txn"
)

const (
	// MaxPage is the most names or events that one call returns.
	MaxPage     = 1000
	defaultPage = 100
)

var errAfter = invalid("after is not the next of an earlier page")

func pageSize(limit int) (int, error) {
	if limit < 0 || limit > MaxPage {
		return 0, invalid("limit must be from 1 to %d", MaxPage)
	}
	return cmp.Or(limit, defaultPage), nil
}

// NamesRequest asks for a page of an owner's names.
type NamesRequest struct {
	Owner string
	After string // the Next of the page before; empty for the first
	Limit int    // zero means 100
}

// NamesPage is some of an owner's names.
type NamesPage struct {
	Names []OwnedName `json:"names"`
	Next  string      `json:"next,omitempty"` // empty on the last page
}

// OwnedName is a name that an owner has, holds, or has released and could still take back.
type OwnedName struct {
	Name  string `json:"name"`
	Scope string `json:"scope"`
	State State  `json:"state"`
}

// Names lists an owner's names. In a scoped space it may be asked without a scope, and then covers all.
func (s Space) Names(ctx context.Context, req NamesRequest) (page NamesPage, err error) {
	limit, err := pageSize(req.Limit)
	after, badAfter := base64.RawURLEncoding.DecodeString(req.After)
	switch {
	case strings.TrimSpace(req.Owner) == "":
		err = invalid("the owner is empty")
	case badAfter != nil || len(after) > store.MaxKey:
		err = errAfter
	}
	if err := cmp.Or(err, checkText("owner", req.Owner, store.MaxOwner)); err != nil {
		return page, err
	}
	err = s.r.withView(ctx, func(v *index.View) error {
		space, err := v.Catalog.Find(s.name)
		if err := cmp.Or(err, v.Fault(s.name)); err != nil {
			return err
		}
		r := space.Range()
		if s.scope != "" {
			place, err := space.Place(s.scope)
			if err != nil {
				return err
			}
			r = place.Range()
		}
		if len(after) > 0 {
			_, scope, key := catalog.Split(string(after)) // its generation may be an older one
			r = r.After(catalog.Place{Generation: &space.Generation, Scope: scope}.Join([]byte(key)))
		}
		if err := s.r.catchUp(ctx); err != nil {
			return err
		}
		return s.r.viewRows(ctx, v, func(t *txn.Txn) (rows []ledger.Row, err error) {
			page = NamesPage{Names: []OwnedName{}}
			err = eachOwned(t, req.Owner, r, limit+1, func(row ledger.Row, m ledger.Member) bool {
				state := State(row.State(t.Meta.Now))
				if state == Free || m.Role == ledger.Left {
					return true
				}
				if len(rows) >= limit && rows[len(rows)-1].Key != row.Key {
					page.Next = base64.RawURLEncoding.EncodeToString([]byte(rows[len(rows)-1].Key))
					return false
				}
				_, scope, _ := catalog.Split(row.Key)
				page.Names, rows = append(page.Names, OwnedName{m.Name, scope, state}), append(rows, row)
				return true
			})
			return rows, err
		})
	})
	return page, err
}

// HistoryRequest asks for a page of a name's history.
type HistoryRequest struct {
	Name  string
	After string // the Next of the page before; empty for the first
	Limit int    // zero means 100
}

// HistoryPage is some of a name's history, newest first.
type HistoryPage struct {
	Events []Event `json:"events"`
	Next   string  `json:"next,omitempty"` // empty on the last page
}

// Event is something that happened to a name. After Forget, it has no owner, spellings or note.
type Event struct {
	At time.Time `json:"at"`
	// Op is "claim", "rename", "release", "transfer", "forget", "reserve" or "unreserve", or "hold" if forced.
	Op        string `json:"op"`
	Name      string `json:"name"`
	Owner     string `json:"owner"` // after a transfer, the new one
	Actor     string `json:"actor"`
	Note      string `json:"note"`
	From      string `json:"from,omitempty"`       // the name that the owner renamed to this one
	To        string `json:"to,omitempty"`         // the name that the owner renamed this one to
	FromOwner string `json:"from_owner,omitempty"` // before a transfer
	Forced    bool   `json:"forced,omitempty"`
}

// History lists what happened to the names that have the text's key, for as long as the rules keep it.
func (s Space) History(ctx context.Context, req HistoryRequest) (page HistoryPage, err error) {
	limit, err := pageSize(req.Limit)
	if err != nil {
		return page, err
	}
	at, id := int64(math.MaxInt64), int64(0)
	if req.After != "" {
		if _, err := fmt.Sscanf(req.After, "%d-%d", &at, &id); err != nil {
			return page, errAfter
		}
	}
	err = s.withPlace(ctx, func(v *index.View, place catalog.Place) error {
		if err := s.r.catchUp(ctx); err != nil { // a Forget erases events under keys that it does not keep
			return err
		}
		return s.r.viewRows(ctx, v, func(t *txn.Txn) ([]ledger.Row, error) {
			reader, err := t.Reader()
			if err != nil {
				return nil, err
			}
			events, err := reader.History(place.Key(req.Name), ledger.Time(at), id, limit+1)
			if err == nil {
				page, err = pageOf(events, limit, t.Meta.Now, place.Rules.History())
			}
			return nil, err
		})
	})
	return page, err
}

// pageOf leaves out the events that only wait for the sweep.
func pageOf(events []store.Event, limit int, now ledger.Time, keep time.Duration) (HistoryPage, error) {
	page := HistoryPage{Events: []Event{}}
	for i, e := range events {
		if e.At.Add(keep) < now {
			break
		}
		if i == limit {
			page.Next = fmt.Sprintf("%d-%d", events[i-1].At, events[i-1].ID)
			break
		}
		d, err := txn.DetailOf(e)
		if err != nil {
			return page, err
		}
		page.Events = append(page.Events, Event{e.At.Std(), d.Op, d.Name, e.Owner, d.Actor, d.Note, d.From, d.To, e.Former, d.Forced})
	}
	return page, nil
}
