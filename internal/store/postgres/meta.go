package postgres

import (
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/dibs/dibs/internal/store"
)

// guards finds the triggers on the guarded tables. A kept plan follows a table that is made anew only if it names the
// table in a constant of its own, and not within an array.
var guards = "pg_trigger WHERE tgname = 'dibs_guard' AND tgrelid IN ('" + strings.Join(guarded, "'::regclass, '") + "'::regclass)"

// metaSelect is part of every read and write.
//
// A restore passes through states with a valid log and no names. It makes the triggers after it has loaded the rows, so
// they tell that it is over. Their oids tell that it took place, and their xmins that they were switched off meanwhile.
//
// The list of readers is read backwards: under an old snapshot its dead versions stay, and lie before the live one.
var metaSelect = fmt.Sprintf(`SELECT version, whole,
		pg_is_in_recovery() OR current_setting('default_transaction_read_only')::bool AS read_only,
		touched + g.sum AS stamp, seal, h.*,
		(SELECT value FROM dibs_state WHERE name BETWEEN '%[1]s' AND '%[1]s' ORDER BY name DESC LIMIT 1) AS readers,
		(date_part('epoch', clock_timestamp()) * 1000)::bigint AS now
	FROM dibs_meta,
		(SELECT seq, token, epoch, added, removed, pending, log_bytes FROM dibs_log ORDER BY seq DESC LIMIT 1) h,
		(SELECT count(*) = %[2]d AND to_regclass('dibs_names_pkey') IS NOT NULL AS whole,
			coalesce(sum(oid::bigint * 65599 + xmin::text::bigint), 0)::bigint AS sum FROM %[3]s AND tgenabled IN ('A', 'O')) g
	WHERE one LIMIT 1`, store.ReadersRecord, len(guarded), guards)

// sound is what queueMeta asks of the results of metaSelect, in SQL.
var sound = fmt.Sprintf("version = %d AND whole AND NOT read_only", store.SchemaVersion)

// queueMeta queues a statement whose results start with those of metaSelect, and go on with into.
func (t *tx) queueMeta(m *store.Meta, query string, args, into []any, fn func()) {
	t.queue(query, args...).Query(func(rows pgx.Rows) error {
		var version int
		var whole, readOnly bool
		fields := append([]any{
			&version, &whole, &readOnly, &m.Stamp, &m.Seal, &m.Head.Seq, &m.Head.Token, &m.Epoch,
			&m.Added, &m.Removed, &m.Pending, &m.LogBytes, &m.Readers, (*int64)(&m.Now),
		}, into...)
		tag, err := pgx.ForEachRow(rows, fields, func() error {
			clear(fields[:len(fields)-len(into)]) // the same in every result
			if fn != nil {
				fn()
			}
			return nil
		})
		switch {
		case err != nil:
			return err
		case tag.RowsAffected() == 0:
			return errRestoring
		case readOnly:
			return errReadOnly
		case !whole && version == store.SchemaVersion:
			return errUnguarded
		}
		return store.CheckVersion(version)
	})
}

// readMeta returns the state as it is now.
func (t *tx) readMeta() (m store.Meta, err error) {
	t.queueMeta(&m, metaSelect, nil, nil, nil)
	err = t.flush()
	return m, err
}

func (t *tx) Meta() (store.Meta, error) {
	if t.metaAt > 0 {
		if err := t.flush(); err != nil {
			return store.Meta{}, err
		}
	}
	return t.meta, nil
}
