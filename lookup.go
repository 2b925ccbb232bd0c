package dibs

import (
	"context"
	"time"

	"github.com/dibs/dibs/internal/index"
	"github.com/dibs/dibs/internal/ledger"
)

// State is the stage of a name's life.
type State = ledger.State

// The states. To a check, all but Free are Taken.
const (
	Free    = ledger.Free
	Held    = ledger.Held
	Claimed = ledger.Claimed
	Cooling = ledger.Cooling
)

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
	Others []Member  // further owners of the same key, which only imported and attached names have
}

// Lookup returns the record of the name that has the text's key, whether or not the text obeys today's rules. A free
// name is ErrNotFound.
func (r *Registry) Lookup(ctx context.Context, name string) (Record, error) {
	var row ledger.Row
	var now ledger.Time
	err := r.withView(ctx, func(v *index.View) error {
		key := v.Rules.AppendKey(nil, name)
		if v.Absent(key) {
			return nil
		}
		rows, at, err := r.index.Read(ctx, v, []string{string(key)})
		if err == nil {
			row, now = rows[0], at
		}
		return err
	})
	if err != nil {
		return Record{}, err
	}
	current := members(row.Current(now))
	if len(current) == 0 {
		return Record{}, ErrNotFound
	}
	rec := Record{Name: current[0].Name, Owner: current[0].Owner, State: row.State(now), FreeAt: row.FreeAt().Std()}
	if rec.State == Held {
		rec.Until = row.HeldUntil.Std()
	}
	rec.Others = append(rec.Others, current[1:]...)
	return rec, nil
}

func members(of []ledger.Member) []Member {
	out := make([]Member, len(of))
	for i, m := range of {
		out[i] = Member{m.Name, m.Owner}
	}
	return out
}
