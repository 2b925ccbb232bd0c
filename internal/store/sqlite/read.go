package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"time"

	lib "modernc.org/sqlite/lib"

	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/store"
)

// reading runs fn in a read transaction.
func (s *Store) reading(ctx context.Context, fn func(*reader) error) error {
	return s.use(ctx, s.readers, func(c *conn) error {
		return c.reading(func() error {
			meta, err := c.meta()
			if err != nil {
				return err
			}
			return fn(&reader{c, ctx, meta})
		})
	})
}

// meta checks the version each time, since a restore can bring any database into the open file. The Stamp is always
// zero: SQLite does not tell who wrote.
func (c *conn) meta() (m store.Meta, err error) {
	var version int
	if err := c.get("PRAGMA user_version", nil, &version); err != nil {
		return m, err
	}
	if version == 0 {
		return m, fmt.Errorf("%w: it was emptied, as by a restore from a file that does not exist", store.ErrDamaged)
	}
	if err := store.CheckVersion(version); err != nil {
		return m, err
	}
	err = c.get(`SELECT seq, token, epoch, added, removed, pending, log_bytes, seal,
			(SELECT value FROM dibs_state WHERE name = CAST('`+store.ReadersRecord+`' AS BLOB))
		FROM dibs_log CROSS JOIN dibs_meta ORDER BY seq DESC LIMIT 1`, nil,
		&m.Head.Seq, &m.Head.Token, &m.Epoch, &m.Added, &m.Removed, &m.Pending, &m.LogBytes, &m.Seal, &m.Readers)
	m.Now = ledger.At(time.Now())
	return m, unsound(err)
}

// unsound explains the failure of a query that has a result in every sound database.
func unsound(err error) error {
	switch {
	case errors.Is(err, sql.ErrNoRows):
		return fmt.Errorf("%w: its settings or its log are missing", store.ErrDamaged)
	case code(err) == lib.SQLITE_ERROR:
		return fmt.Errorf("%w: %w", store.ErrDamaged, err)
	}
	return err
}

// Read implements store.Store.
func (s *Store) Read(ctx context.Context, keys, names []string) (meta store.Meta, rows []ledger.Row, records []store.Record, err error) {
	err = s.reading(ctx, func(r *reader) error {
		meta = r.meta
		if rows, err = r.Get(keys); err != nil {
			return err
		}
		for chunk := range chunks(distinct(names)) {
			if err := r.records("name IN ("+repeat("?", len(chunk))+")", blobs(chunk), into(&records)); err != nil {
				return err
			}
		}
		return nil
	})
	return meta, rows, records, err
}

var errEnough = errors.New("enough")

// Poll implements store.Store.
func (s *Store) Poll(ctx context.Context, seq int64) (meta store.Meta, entries []store.Entry, err error) {
	err = s.reading(ctx, func(r *reader) error {
		meta = r.meta
		var e store.Entry
		size := 0
		err := r.each("SELECT seq, token, reset, CASE WHEN seq > ?1 THEN keys END FROM dibs_log WHERE seq >= ?1 ORDER BY seq",
			[]any{seq}, []any{&e.Seq, &e.Token, &e.Reset, (*[]byte)(&e.Keys)}, func() error {
				entries, size = append(entries, e), size+len(e.Keys)
				if len(entries) > store.PollEntries || size >= store.PollBytes {
					return errEnough
				}
				return nil
			})
		if errors.Is(err, errEnough) {
			return nil
		}
		return err
	})
	return meta, entries, err
}

// View implements store.Store.
func (s *Store) View(ctx context.Context, fn func(store.Reader) error) error {
	return s.reading(ctx, func(r *reader) error { return fn(r) })
}

// reader implements store.Reader.
type reader struct {
	*conn
	ctx  context.Context
	meta store.Meta
}

func (r *reader) Meta() (store.Meta, error) { return r.meta, nil }

// stream scans each result into fields, which point into v, and hands a copy of v to fn.
func stream[T any](r *reader, query string, args []any, v *T, fields []any, fn func(T) error) error {
	return r.each(query, args, fields, func() error {
		if err := r.ctx.Err(); err != nil {
			return err
		}
		return fn(*v)
	})
}

// into returns a callback that collects its values.
func into[T any](list *[]T) func(T) error {
	return func(v T) error {
		*list = append(*list, v)
		return nil
	}
}

// A bare parameter as the limit would make SQLite plan the statement again at each call.
const limited = " LIMIT +?"

// bounds returns the arguments for a range and a limit, of which zero is none.
func bounds(in store.Range, limit int, more ...any) []any {
	return append(append([]any{[]byte(in.From), []byte(in.To)}, more...), cmp.Or(limit, -1))
}

func distinct(list []string) []string {
	if len(list) < 2 {
		return list
	}
	return slices.Compact(slices.Sorted(slices.Values(list)))
}

func (r *reader) rows(where string, args []any, fn func(ledger.Row) error) error {
	var f store.Flat
	var name, ticket sql.NullString
	fields := []any{&f.Key, &name, &f.Owner, &f.Role, &f.HeldUntil, &f.CoolingUntil, &f.Seq, &ticket, &f.Chain, &f.More}
	query := "SELECT key, name, owner, role, held_until, cooling_until, seq, ticket, chain, more FROM dibs_names WHERE " + where
	return stream(r, query, args, &f, fields, func(f store.Flat) error {
		f.Name, f.NameIsKey, f.Ticket = name.String, !name.Valid, ticket.String
		return fn(f.Row())
	})
}

func (r *reader) Get(keys []string) (rows []ledger.Row, err error) {
	for chunk := range chunks(distinct(keys)) {
		if err := r.rows("key IN ("+repeat("?", len(chunk))+")", blobs(chunk), into(&rows)); err != nil {
			return nil, err
		}
	}
	return rows, nil
}

func (r *reader) Rows(in store.Range, limit int, fn func(ledger.Row) error) error {
	return r.rows("key >= ? AND key < ? ORDER BY key"+limited, bounds(in, limit), fn)
}

// Keys fetches a thousand keys as one value, since the driver's cost for each result is several times SQLite's.
func (r *reader) Keys(fn func([]byte) error) error {
	after, compare := []byte{}, ">="
	for r.ctx.Err() == nil {
		var count int
		var sizes, keys []byte
		err := r.get(`SELECT count(*), group_concat(length(key)), CAST(group_concat(key, '') AS BLOB)
			FROM (SELECT key FROM dibs_names WHERE key `+compare+` ? ORDER BY key LIMIT 1000)`,
			[]any{after}, &count, &sizes, &keys)
		if err != nil || count == 0 {
			return err
		}
		size := 0
		for _, digit := range append(sizes, ',') {
			if digit != ',' {
				size = size*10 + int(digit-'0')
				continue
			}
			if size > len(keys) {
				return fmt.Errorf("%w: a key is not stored as bytes", store.ErrDamaged)
			}
			after = append(after[:0], keys[:size]...)
			if err := fn(keys[:size:size]); err != nil {
				return err
			}
			keys, size = keys[size:], 0
		}
		compare = ">"
	}
	return r.ctx.Err()
}

func (r *reader) Lapsed(t ledger.Time, limit int) (rows []ledger.Row, err error) {
	err = r.rows(lapsing+" AND "+freeAt+" < ?"+limited, []any{t, cmp.Or(limit, -1)}, into(&rows))
	return rows, err
}

func (r *reader) Owned(owner string, in store.Range, limit int) (keys []string, err error) {
	var key string
	err = stream(r, `
		SELECT key FROM (SELECT key FROM dibs_names INDEXED BY dibs_names_owner WHERE key >= ?1 AND key < ?2
			AND `+partition+` IN (`+store.EachPartition+`) AND owner = ?3 AND owner <> '' ORDER BY key LIMIT +?4)
		UNION SELECT key FROM dibs_members INDEXED BY dibs_members_owner WHERE key >= ?1 AND key < ?2 AND owner = ?3
		ORDER BY key LIMIT +?4`, bounds(in, limit, owner), &key, []any{&key}, into(&keys))
	return keys, err
}

func (r *reader) members(rest string, args []any, fn func(store.Member) error) error {
	var m store.Member
	return stream(r, "SELECT key, name, owner, role, chain FROM dibs_members "+rest, args,
		&m, []any{&m.Key, &m.Name, &m.Owner, &m.Role, &m.Chain}, fn)
}

func withoutKey(list *[]ledger.Member) func(store.Member) error {
	return func(m store.Member) error { return into(list)(m.Member) }
}

func (r *reader) Members(key string, owners []string) (members []ledger.Member, err error) {
	for _, owner := range distinct(owners) {
		err := r.members("INDEXED BY dibs_members_owner WHERE owner = ? AND key = ?", []any{owner, []byte(key)}, withoutKey(&members))
		if err != nil {
			return nil, err
		}
	}
	return members, nil
}

func (r *reader) Tagged(key string, in store.Range, limit int) (members []ledger.Member, err error) {
	err = r.members("WHERE tag >= ? AND tag < ? AND key = ? ORDER BY tag"+limited, bounds(in, limit, []byte(key)), withoutKey(&members))
	return members, err
}

func (r *reader) AllMembers(in store.Range, fn func(store.Member) error) error {
	return r.members("WHERE key >= ? AND key < ? ORDER BY key"+limited, bounds(in, 0), fn)
}

func (r *reader) records(where string, args []any, fn func(store.Record) error) error {
	var rec store.Record
	return stream(r, "SELECT name, seq, value FROM dibs_state WHERE "+where, args, &rec, []any{&rec.Name, &rec.Seq, &rec.Value}, fn)
}

func (r *reader) Records(in store.Range, limit int) (records []store.Record, err error) {
	err = r.records("name >= ? AND name < ? ORDER BY name"+limited, bounds(in, limit), into(&records))
	return records, err
}

func (r *reader) Counts(seq int64) (all [][]byte, err error) {
	var counts []byte
	err = stream(r, "SELECT counts FROM dibs_log WHERE seq > ? AND length(counts) > 0 ORDER BY seq", []any{seq},
		&counts, []any{&counts}, into(&all))
	return all, err
}

const selectEvents = "SELECT key, at, id, generation, owner, former, detail FROM dibs_history "

func (r *reader) events(rest string, args []any, fn func(store.Event) error) error {
	var e store.Event
	return stream(r, selectEvents+rest+limited, args, &e, []any{&e.Key, &e.At, &e.ID, &e.Generation, &e.Owner, &e.Former, &e.Detail}, fn)
}

func (r *reader) Events(in store.Range, limit int, fn func(store.Event) error) error {
	return r.events("WHERE key >= ? AND key < ? ORDER BY key, at, id", bounds(in, limit), fn)
}

func (r *reader) History(key string, at ledger.Time, id int64, limit int) (events []store.Event, err error) {
	err = r.events("WHERE key = ? AND (at, id) < (?, ?) ORDER BY at DESC, id DESC",
		[]any{[]byte(key), at, id, cmp.Or(limit, -1)}, into(&events))
	return events, err
}

func (r *reader) EventsOf(owner string, in store.Range, limit int) (events []store.Event, err error) {
	err = r.events(`INDEXED BY dibs_history_owner WHERE key >= ?1 AND key < ?2 AND owner = ?3 AND owner <> '' UNION ALL `+
		selectEvents+`INDEXED BY dibs_history_former WHERE key >= ?1 AND key < ?2 AND former = ?3 AND former <> '' AND owner <> ?3`,
		bounds(in, limit, owner), into(&events))
	return events, err
}

func (r *reader) Expired(generation int64, t ledger.Time, limit int) (events []store.Event, err error) {
	err = r.events("WHERE generation = ? AND at < ?", []any{generation, t, cmp.Or(limit, -1)}, into(&events))
	return events, err
}
