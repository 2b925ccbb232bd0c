package mysql

import (
	"bytes"
	"slices"

	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/store"
)

// maxList bounds the values in one condition. With many more, MariaDB makes a table of them, and MySQL gives up on
// the index. So many of the longest owners also fit in minPacket.
const maxList = 900

// Each query names its index: after an import the statistics may be far off.
const (
	selectRows    = "SELECT role, k, name, owner, ticket, chain, more, held_until, cooling_until, seq FROM dibs_names "
	selectKeys    = selectRows + "FORCE INDEX (PRIMARY) WHERE k IN (?) AND role > 0"
	selectRecords = "SELECT -2, name, value, NULL, NULL, 0, 0, 0, 0, seq FROM dibs_state FORCE INDEX (PRIMARY) WHERE seq > 0 AND "
	selectNamed   = selectRecords + "name IN (?)"
	selectMembers = "SELECT k, name, owner, role, chain FROM dibs_members "
	selectEvents  = "SELECT k, at, id, generation, owner, former, detail FROM dibs_history "
	inRange       = "k >= ? AND k < ?"
)

// reader reads within a transaction.
type reader struct {
	meta  store.Meta
	query func(query string, fn func(values) error) error
}

func all[T any](r *reader, query string, scan func(values) T) (list []T, err error) {
	err = r.query(query, func(v values) error {
		list = append(list, scan(v))
		return nil
	})
	return list, err
}

// among runs a query for each part of a list, which is its one argument.
func among[T any](r *reader, query string, list []string, scan func(values) T) (found []T, err error) {
	for part := range slices.Chunk(slices.Compact(slices.Sorted(slices.Values(list))), maxList) {
		more, err := all(r, bind(query, part), scan)
		if err != nil {
			return nil, err
		}
		found = append(found, more...)
	}
	return found, nil
}

func (r *reader) Meta() (store.Meta, error) { return r.meta, nil }

func (r *reader) Get(keys []string) ([]ledger.Row, error) {
	return among(r, selectKeys, keys, values.row)
}

func (r *reader) Rows(in store.Range, limit int, fn func(ledger.Row) error) error {
	query := bind(selectRows+"FORCE INDEX (PRIMARY) WHERE role > 0 AND "+inRange, in.From, in.To) + limited("k", limit)
	return r.query(query, func(v values) error { return fn(v.row()) })
}

func (r *reader) Keys(fn func(key []byte) error) error {
	return r.query("SELECT k FROM dibs_names FORCE INDEX (PRIMARY) WHERE k <> "+marker, func(v values) error { return fn(v.bytes(0)) })
}

func (r *reader) Lapsed(t ledger.Time, limit int) ([]ledger.Row, error) {
	return all(r, bind(selectRows+"FORCE INDEX (lapses) WHERE lapses < ?", t)+limited("lapses", limit), values.row)
}

func (r *reader) Owned(owner string, in store.Range, limit int) ([]string, error) {
	owned := bind(" owner = ? AND k <> "+marker+" AND "+inRange, owner, in.From, in.To) + limited("k", limit)
	keys, err := all(r, "SELECT k FROM dibs_names FORCE INDEX (owner) WHERE part IN ("+store.EachPartition+") AND"+owned+
		"; SELECT DISTINCT k FROM dibs_members FORCE INDEX (owner) WHERE"+owned, func(v values) string { return v.text(0) })
	slices.Sort(keys)
	return first(slices.Compact(keys), limit), err
}

func first[T any](list []T, limit int) []T {
	if limit > 0 && len(list) > limit {
		return list[:limit]
	}
	return list
}

func (r *reader) Members(key string, owners []string) ([]ledger.Member, error) {
	return among(r, bind(selectMembers+"FORCE INDEX (PRIMARY) WHERE role > 0 AND k = ?", key)+" AND owner IN (?)", owners, values.member)
}

func (r *reader) Tagged(key string, in store.Range, limit int) ([]ledger.Member, error) {
	query := bind(selectMembers+"FORCE INDEX (tag) WHERE role > 0 AND k = ? AND tag >= ? AND tag < ?", key, in.From, in.To)
	return all(r, query+limited("tag", limit), values.member)
}

func (r *reader) AllMembers(in store.Range, fn func(store.Member) error) error {
	return r.query(bind(selectMembers+"FORCE INDEX (PRIMARY) WHERE role > 0 AND "+inRange, in.From, in.To), func(v values) error {
		return fn(store.Member{Key: v.text(0), Member: v.member()})
	})
}

func (r *reader) Records(in store.Range, limit int) ([]store.Record, error) {
	query := bind(selectRecords+"name >= ? AND name < ? ORDER BY name", in.From, in.To)
	if limit > 0 {
		query += bind(" LIMIT ?", limit)
	}
	return all(r, query, values.record)
}

func (r *reader) Counts(seq int64) ([][]byte, error) {
	query := bind("SELECT counts FROM dibs_log WHERE seq > ? AND counts <> '' ORDER BY seq", seq)
	return all(r, query, func(v values) []byte { return bytes.Clone(v.bytes(0)) })
}

func (r *reader) Events(in store.Range, limit int, fn func(store.Event) error) error {
	query := bind(selectEvents+"FORCE INDEX (PRIMARY) WHERE "+inRange, in.From, in.To) + limited("k, at, id", limit)
	return r.query(query, func(v values) error { return fn(v.event()) })
}

func (r *reader) History(key string, at ledger.Time, id int64, limit int) ([]store.Event, error) {
	query := bind(selectEvents+"FORCE INDEX (PRIMARY) WHERE k = ? AND (at < ? OR at = ? AND id < ?)", key, at, at, id)
	return all(r, query+limited("at DESC, id DESC", limit), values.event)
}

func (r *reader) EventsOf(owner string, in store.Range, limit int) ([]store.Event, error) {
	rest := bind(inRange, in.From, in.To) + limited("k", limit)
	events, err := all(r, bind(selectEvents+"FORCE INDEX (owner) WHERE owner = ? AND "+rest+";"+
		selectEvents+"FORCE INDEX (former) WHERE former = ? AND owner <> former AND "+rest, owner, owner), values.event)
	return first(events, limit), err
}

func (r *reader) Expired(generation int64, t ledger.Time, limit int) ([]store.Event, error) {
	query := bind(selectEvents+"FORCE INDEX (age) WHERE generation = ? AND at < ?", generation, t)
	return all(r, query+limited("at", limit), values.event)
}
