package postgres_test

import (
	"errors"
	"testing"

	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/pgtest"
	"github.com/dibs/dibs/internal/store"
	"github.com/dibs/dibs/internal/store/storetest"
)

func errOf[T any](_ T, err error) error { return err }

// lookUpAndDelete runs each query that has a choice of indexes, for an owner who has nothing.
func lookUpAndDelete(t *testing.T, s store.Store) {
	t.Helper()
	all := store.Range{To: "\xff"}
	must(t, s.View(t.Context(), func(r store.Reader) error {
		return errors.Join(errOf(r.Get([]string{"k"})), errOf(r.Lapsed(1, 5)), errOf(r.Owned("nobody", all, 5)),
			errOf(r.Members("crowded", []string{"nobody"})), errOf(r.Tagged("crowded", all, 5)),
			errOf(r.History("crowded", ledger.Never, 0, 5)), errOf(r.EventsOf("nobody", all, 5)), errOf(r.Expired(0, 1, 5)))
	}))
	must(t, errOf(storetest.Commit(t, s, &store.Changes{
		DropMembers:   []string{"k"},
		DeleteMembers: []store.Member{{Key: "crowded", Member: ledger.Member{Owner: "nobody"}}},
		DeleteEvents:  []store.Event{{Key: "k", At: 7}},
	}, store.Append{})))
}

func TestPlansFromEmptyTablesStayGood(t *testing.T) {
	onBothRoutes(t, func(t *testing.T, fresh func(*testing.T) string) {
		url := fresh(t)
		s := create(t, url+"&pool_max_conns=1")
		must(t, pgtest.Exec(url, `ALTER TABLE dibs_names SET (autovacuum_enabled = off);
			ALTER TABLE dibs_members SET (autovacuum_enabled = off); ALTER TABLE dibs_history SET (autovacuum_enabled = off)`))
		must(t, pgtest.Exec(url, "VACUUM ANALYZE dibs_names, dibs_members, dibs_history"))
		lookUpAndDelete(t, s)
		must(t, pgtest.Exec(url, `SET LOCAL dibs.writing = on;
			INSERT INTO dibs_names (seq, key, owner) SELECT 1, int4send(i), i FROM generate_series(1, 5000) i;
			INSERT INTO dibs_members SELECT 0, 1, 'crowded', int4send(i), i, i FROM generate_series(1, 5000) i;
			INSERT INTO dibs_history SELECT 7, i, 0, 'crowded', i, i, '{}' FROM generate_series(1, 5000) i`))
		lookUpAndDelete(t, s)

		// A session reports what it has read when it ends. Tagged and History each find five rows.
		const others = "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid() AND usename = current_user"
		direct := pgtest.Shared(t).URL(pgtest.Role, ask[string](t, url, "SELECT current_database()"))
		await(t, "the sessions end", func() bool { return ask[int](t, direct, "SELECT count(pg_terminate_backend(pid)) "+others) == 0 })
		read := ask[int](t, direct, `SELECT sum(seq_tup_read + idx_tup_fetch) FROM pg_stat_user_tables
			WHERE relname IN ('dibs_names', 'dibs_members', 'dibs_history')`)
		if read < 10 || read > 100 {
			t.Fatalf("%d rows were read, want about 10", read)
		}
	})
}
