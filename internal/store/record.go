package store

import (
	"encoding/json"
	"fmt"

	"github.com/dibs/dibs/internal/ledger"
)

// RowColumns are the columns of a Record, in order.
const RowColumns = "seq, key, name, owner, role, held_until, cooling_until, others"

// Columns returns as many of RowColumns, from the first, as rows need, and their number. The defaults of the others
// describe a plain claim. Sending a value costs about as much as storing it, so an import gains much by this.
func Columns(rows []ledger.Row) (list string, count int) {
	list, count = "seq, key, name", 3
	for i := range rows {
		if m := rows[i].Members; len(m) > 1 || m[0].Role != ledger.Owner {
			return RowColumns, 8
		} else if m[0].Owner != "" {
			list, count = "seq, key, name, owner", 4
		}
	}
	return list, count
}

// Record is a row in the shape of the names table: its first member has columns, and the rare others are JSON.
type Record struct {
	Key          string
	Name         string
	NameIsKey    bool // stored as a NULL name: most names are their own key, and are then stored once
	Owner        string
	Role         int64
	HeldUntil    int64
	CoolingUntil int64
	Seq          int64
	Others       []byte
}

// Flatten returns the record of a row that exists.
func Flatten(r ledger.Row) Record {
	first := r.Members[0]
	rec := Record{
		Key: r.Key, Name: first.Name, NameIsKey: first.Name == r.Key, Owner: first.Owner, Role: int64(first.Role),
		HeldUntil: int64(r.HeldUntil), CoolingUntil: int64(r.CoolingUntil), Seq: r.Seq,
	}
	if len(r.Members) > 1 {
		rec.Others, _ = json.Marshal(r.Members[1:]) // strings and numbers cannot fail
	}
	return rec
}

// Row is the inverse of Flatten.
func (rec Record) Row() (ledger.Row, error) {
	if rec.NameIsKey {
		rec.Name = rec.Key
	}
	row := ledger.Row{
		Key:       rec.Key,
		Members:   []ledger.Member{{Name: rec.Name, Owner: rec.Owner, Role: ledger.Role(rec.Role)}},
		HeldUntil: ledger.Time(rec.HeldUntil), CoolingUntil: ledger.Time(rec.CoolingUntil), Seq: rec.Seq,
	}
	if len(rec.Others) > 0 {
		var others []ledger.Member
		if err := json.Unmarshal(rec.Others, &others); err != nil {
			return ledger.Row{}, fmt.Errorf("%w: the further owners of a name: %w", ErrDamaged, err)
		}
		row.Members = append(row.Members, others...)
	}
	return row, nil
}

// Rows are stored rows by their keys.
type Rows map[string]ledger.Row

// ByKey indexes rows. Of two with one key, the later counts.
func ByKey(rows []ledger.Row) Rows {
	byKey := make(Rows, len(rows))
	for _, row := range rows {
		byKey[row.Key] = row
	}
	return byKey
}

// Row returns the row of any key, stored or not.
func (r Rows) Row(key string) ledger.Row {
	row := r[key]
	row.Key = key
	return row
}
