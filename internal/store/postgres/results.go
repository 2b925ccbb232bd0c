package postgres

import (
	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/store"
)

// result receives the rows of one table, one at a time.
type result[T any] struct {
	query string // up to its WHERE
	into  []any
	value func() T
}

// rowSelect gives the columns of the table aliased n. The key is NULL where a join found none.
const rowSelect = `n.key, n.name, coalesce(n.owner, ''), coalesce(n.role, 0), coalesce(n.chain, 0), coalesce(n.more, 0),
	coalesce(n.held_until, 0), coalesce(n.cooling_until, 0), coalesce(n.ticket, ''), coalesce(n.seq, 0)`

func rowResult() result[ledger.Row] {
	var f store.Flat
	var key, name []byte
	into := []any{&key, &name, &f.Owner, &f.Role, &f.Chain, &f.More, &f.HeldUntil, &f.CoolingUntil, &f.Ticket, &f.Seq}
	return result[ledger.Row]{"SELECT " + rowSelect + " FROM dibs_names n WHERE ", into, func() ledger.Row {
		if key == nil {
			return ledger.Row{}
		}
		f.Key, f.Name, f.NameIsKey = string(key), string(name), name == nil
		return f.Row()
	}}
}

func memberResult() result[store.Member] {
	var m store.Member
	var key []byte
	into := []any{&key, &m.Name, &m.Owner, (*int8)(&m.Role), &m.Chain}
	return result[store.Member]{"SELECT key, name, owner, role, chain FROM dibs_members WHERE ", into, func() store.Member {
		m.Key = string(key)
		return m
	}}
}

func recordResult() result[store.Record] {
	var r store.Record
	var name []byte
	return result[store.Record]{"SELECT name, value, seq FROM dibs_state WHERE ", []any{&name, &r.Value, &r.Seq}, func() store.Record {
		r.Name = string(name)
		return r
	}}
}

func eventResult() result[store.Event] {
	const query = "SELECT key, at, id, generation, coalesce(owner, ''), coalesce(former, ''), detail FROM dibs_history WHERE "
	var e store.Event
	var key []byte
	into := []any{&key, (*int64)(&e.At), &e.ID, &e.Generation, &e.Owner, &e.Former, &e.Detail}
	return result[store.Event]{query, into, func() store.Event {
		e.Key = string(key)
		return e
	}}
}

func queueList[T any](t *tx, out *[]T, kind func() result[T], where string, args ...any) {
	r := kind()
	t.queueEach(r.query+where, args, r.into, func() error {
		*out = append(*out, r.value())
		return nil
	})
}

func list[T any](t *tx, kind func() result[T], where string, args ...any) (out []T, err error) {
	queueList(t, &out, kind, where, args...)
	err = t.flush()
	return out, err
}

// walk calls fn with the first rows, in this order, whose keys are in a range, or with all if limit is zero.
func walk[T any](t *tx, r result[T], keys store.Range, order string, limit int, fn func(T) error) error {
	query, args := r.query+"key >= $1 AND key < $2", []any{[]byte(keys.From), []byte(keys.To)}
	send := func() error { return fn(r.value()) }
	if limit == 0 {
		return t.stream(query, args, r.into, send)
	}
	return t.each(query+" ORDER BY "+order+" LIMIT $3", append(args, limit), r.into, send)
}

// column returns one field of each item, to be sent as an array.
func column[T, F any](items []T, field func(*T) F) []F {
	out := make([]F, len(items))
	for i := range items {
		out[i] = field(&items[i])
	}
	return out
}

func byteas(texts []string) [][]byte {
	return column(texts, func(s *string) []byte { return []byte(*s) })
}
