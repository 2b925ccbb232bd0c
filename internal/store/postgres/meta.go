package postgres

import (
	"errors"

	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/store"
)

// metaSelect is part of every read and write. A restore passes through states with a valid log and no names; it makes
// the primary keys last, so they tell that it is over, and their oids that it took place. Either sign of an attachment
// will do: one may have been dropped, or the other restored from before it.
const metaSelect = store.MetaColumns + `, attached OR to_regclass('dibs_attachment') IS NOT NULL, version,
	(SELECT to_regclass('dibs_names_pkey')::oid || '.' || to_regclass('dibs_owners_pkey')::oid || '.' ||
		to_regclass('dibs_log_pkey')::oid || '.' || to_regclass('dibs_rules_pkey')::oid || '.' ||
		to_regclass('dibs_meta_pkey')::oid),
	pg_is_in_recovery(), (date_part('epoch', clock_timestamp()) * 1000)::bigint`

// metaRow receives metaSelect.
type metaRow struct {
	meta    store.Meta
	version int
	layout  *string
	standby bool
}

func (r *metaRow) fields() []any {
	return append(r.meta.Fields(), &r.meta.Attached, &r.version, &r.layout, &r.standby, (*int64)(&r.meta.Now))
}

func (r *metaRow) result() (store.Meta, error) {
	switch {
	case r.layout == nil: // also if there was no row
		return store.Meta{}, errRestoring
	case r.standby:
		return store.Meta{}, errors.New("the server is a standby, whose answers may be stale")
	}
	r.meta.Layout = *r.layout
	return r.meta, store.CheckVersion(r.version)
}

// rowSelect gives the columns of a store.Record from the table aliased n. All are NULL or zero where a join found none.
const rowSelect = `n.key, coalesce(n.name, ''), n.name IS NULL, coalesce(n.owner, ''), coalesce(n.role, 0),
	coalesce(n.held_until, 0), coalesce(n.cooling_until, 0), coalesce(n.seq, 0), n.others`

// namesRow receives rowSelect.
type namesRow struct {
	key []byte
	rec store.Record
}

func (r *namesRow) fields() []any {
	rec := &r.rec
	return []any{&r.key, &rec.Name, &rec.NameIsKey, &rec.Owner, &rec.Role, &rec.HeldUntil, &rec.CoolingUntil, &rec.Seq, &rec.Others}
}

func (r *namesRow) send(fn func(ledger.Row) error) error {
	if r.key == nil {
		return nil
	}
	r.rec.Key = string(r.key)
	row, err := r.rec.Row()
	if err != nil {
		return err
	}
	return fn(row)
}

func collect(rows *[]ledger.Row) func(ledger.Row) error {
	return func(row ledger.Row) error {
		*rows = append(*rows, row)
		return nil
	}
}

func byteas(texts []string) [][]byte {
	out := make([][]byte, len(texts))
	for i, text := range texts {
		out[i] = []byte(text)
	}
	return out
}
