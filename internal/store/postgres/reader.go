package postgres

import (
	"slices"

	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/store"
)

// The ORDER BY of each query here chooses its index: see pin.

func (t *tx) Get(keys []string) ([]ledger.Row, error) {
	return list(t, rowResult, "key = ANY($1)", byteas(keys))
}

func (t *tx) Rows(r store.Range, limit int, fn func(ledger.Row) error) error {
	return walk(t, rowResult(), r, "key", limit, fn)
}

func (t *tx) Keys(fn func([]byte) error) error {
	return t.scan("SELECT key FROM dibs_names", func(values [][]byte) error { return fn(values[0]) })
}

func (t *tx) Lapsed(before ledger.Time, limit int) ([]ledger.Row, error) {
	return list(t, rowResult, mayLapse+" AND "+freeAt+" < $1 ORDER BY "+freeAt+" LIMIT $2", int64(before), limit)
}

// byOwner finds the first $4 rows whose column is $1, with keys from $2 up to $3.
func byOwner(column string) string {
	return column + " = ANY(ARRAY[$1::text]) AND " + column + " IS NOT NULL AND key >= $2 AND key < $3 ORDER BY " + column + ", key LIMIT $4"
}

// Owned finds nothing among the first members for the empty owner, whom the index leaves out: a list of names without
// owners would pay for an index that nobody reads.
func (t *tx) Owned(owner string, r store.Range, limit int) (keys []string, err error) {
	var key []byte
	err = t.each("SELECT key FROM unnest('{"+store.EachPartition+"}'::smallint[]) p, "+
		"LATERAL (SELECT key FROM dibs_names WHERE "+partition+" = ANY(ARRAY[p]) AND owner = $1 AND key >= $2 AND key < $3 "+
		"ORDER BY "+partition+", key LIMIT $4) found UNION ALL "+
		"(SELECT DISTINCT ON (owner, key) key FROM dibs_members WHERE "+byOwner("owner")+")",
		[]any{owner, []byte(r.From), []byte(r.To), limit}, []any{&key}, func() error {
			keys = append(keys, string(key))
			return nil
		})
	slices.Sort(keys)
	keys = slices.Compact(keys)
	return keys[:min(len(keys), limit)], err
}

func (t *tx) members(where string, args ...any) ([]ledger.Member, error) {
	members, err := list(t, memberResult, where, args...)
	if len(members) == 0 {
		return nil, err
	}
	return column(members, func(m *store.Member) ledger.Member { return m.Member }), err
}

func (t *tx) Members(key string, owners []string) ([]ledger.Member, error) {
	return t.members("owner = ANY($2) AND key = $1 ORDER BY owner", []byte(key), owners)
}

func (t *tx) Tagged(key string, r store.Range, limit int) ([]ledger.Member, error) {
	return t.members("key = $1 AND tag >= $2 AND tag < $3 ORDER BY tag LIMIT $4", []byte(key), []byte(r.From), []byte(r.To), limit)
}

func (t *tx) AllMembers(r store.Range, fn func(store.Member) error) error {
	return walk(t, memberResult(), r, "", 0, fn)
}

func (t *tx) Records(r store.Range, limit int) ([]store.Record, error) {
	return list(t, recordResult, "name >= $1 AND name < $2 ORDER BY name LIMIT nullif($3::bigint, 0)", []byte(r.From), []byte(r.To), limit)
}

func (t *tx) Counts(seq int64) (all [][]byte, err error) {
	var counts []byte
	err = t.each("SELECT counts FROM dibs_log WHERE seq > $1 AND counts <> '' ORDER BY seq", []any{seq}, []any{&counts}, func() error {
		all = append(all, counts)
		return nil
	})
	return all, err
}

func (t *tx) Events(r store.Range, limit int, fn func(store.Event) error) error {
	return walk(t, eventResult(), r, "key, at, id", limit, fn)
}

func (t *tx) History(key string, at ledger.Time, id int64, limit int) ([]store.Event, error) {
	return list(t, eventResult, "key = $1 AND (at, id) < ($2, $3) ORDER BY at DESC, id DESC LIMIT $4", []byte(key), int64(at), id, limit)
}

func (t *tx) EventsOf(owner string, r store.Range, limit int) (events []store.Event, err error) {
	args := []any{owner, []byte(r.From), []byte(r.To), limit}
	queueList(t, &events, eventResult, byOwner("owner"), args...)
	queueList(t, &events, eventResult, "owner IS DISTINCT FROM $1 AND "+byOwner("former"), args...)
	err = t.flush()
	return events[:min(len(events), limit)], err
}

func (t *tx) Expired(generation int64, before ledger.Time, limit int) ([]store.Event, error) {
	return list(t, eventResult, "generation = $1 AND at < $2 ORDER BY at LIMIT $3", generation, int64(before), limit)
}
