package dibs

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/dibs/dibs/internal/catalog"
	"github.com/dibs/dibs/internal/index"
	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/txn"
	"github.com/dibs/dibs/internal/write"
)

// State is the stage of a name's life.
type State string

// The states. To a check, all but Free are Taken.
const (
	Free    State = "free"
	Held    State = "held"
	Claimed State = "claimed"
	Cooling State = "cooling"
)

// MaxOthers is the most further owners that a Record lists.
const MaxOthers = 100

// Member is one spelling of a name, and whose it is.
type Member struct {
	Name  string `json:"name"`
	Owner string `json:"owner"`
}

// Record tells whose a name is. After Forget, a cooling name has neither Name nor Owner.
type Record struct {
	Name   string
	Owner  string
	State  State
	Until  time.Time // the end of a hold
	FreeAt time.Time // when anybody may have the name; zero for never
	// Pending says that an open transaction is changing the name. The record is as before that, except that a name
	// which was free is Held, for whoever would get it.
	Pending    bool
	Others     []Member // further owners of the same key, which only imported and attached names have
	MoreOthers bool     // there are more than MaxOthers
}

// Lookup returns the record of the name that has the text's key, whether or not the text obeys today's rules. A free
// name is ErrNotFound.
func (s Space) Lookup(ctx context.Context, name string) (rec Record, err error) {
	err = s.withPlace(ctx, func(v *index.View, place catalog.Place) error {
		key := place.AppendKey(nil, name)
		if rec = (Record{}); v.Absent(key) {
			return nil
		}
		rows, now, err := s.r.read(ctx, v, []string{string(key)})
		if err != nil {
			return err
		}
		if row := rows[0]; row.More == 0 && row.Ticket == "" {
			rec = recordOf(row, now)
			return nil
		}
		return s.r.viewRows(ctx, v, func(t *txn.Txn) (rows []ledger.Row, err error) {
			rec, err = wholeRecord(t, string(key))
			return []ledger.Row{t.Row(string(key))}, err
		})
	})
	if err == nil && rec.State == "" {
		err = ErrNotFound
	}
	return rec, err
}

func recordOf(row ledger.Row, now ledger.Time) Record {
	current := row.Current(now)
	if len(current) == 0 {
		return Record{}
	}
	rec := Record{Name: current[0].Name, Owner: current[0].Owner, State: State(row.State(now)), FreeAt: row.FreeAt().Std()}
	if rec.State == Held {
		rec.Until = row.HeldUntil.Std()
	}
	return rec
}

// wholeRecord also reads a key's further owners, and its ticket.
func wholeRecord(t *txn.Txn, key string) (Record, error) {
	if err := t.Prefetch([]string{key}, nil); err != nil {
		return Record{}, err
	}
	row := t.Row(key)
	rec := recordOf(row, t.Meta.Now)
	if rec.Pending = row.Ticket != ""; rec.Pending && rec.State == "" {
		taker, err := write.Taker(t, key)
		return Record{Name: taker.Name, Owner: taker.Owner, State: Held, Pending: true}, err
	}
	reader, err := t.Reader()
	if err != nil || row.More == 0 {
		return rec, err
	}
	others, err := reader.Tagged(key, txn.Owning, MaxOthers+1)
	rec.Others, rec.MoreOthers = members(others[:min(len(others), MaxOthers)]), len(others) > MaxOthers
	slices.SortFunc(rec.Others, func(a, b Member) int {
		return cmp.Or(strings.Compare(a.Owner, b.Owner), strings.Compare(a.Name, b.Name))
	})
	return rec, err
}

func members(of []ledger.Member) (out []Member) {
	for _, m := range of {
		out = append(out, Member{m.Name, m.Owner})
	}
	return out
}
