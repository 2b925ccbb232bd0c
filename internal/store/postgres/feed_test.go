package postgres

import (
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/dibs/dibs/internal/pgtest"
	"github.com/dibs/dibs/internal/store"
)

func TestIdleLookPassesOverOpenAndDeadMarks(t *testing.T) {
	t.Parallel()
	ctx, url := t.Context(), pgtest.URL(t)
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	config, err := Parse(url + "&pool_max_conns=1")
	check(err)
	s, _, err := Open(ctx, config, store.Setup{Create: true})
	check(err)
	defer s.Close()
	check(s.transact(ctx, (*tx).Prepare))
	app, err := pgx.Connect(ctx, url)
	check(err)
	defer app.Close(ctx)

	// look wants a number of marks, and returns how many pages of the inbox and its indexes it has read.
	look := func(want int) (pages int) {
		t.Helper()
		const read = "SELECT sum(pg_stat_get_xact_blocks_fetched(oid))::int FROM pg_class WHERE relname ^@ 'dibs_inbox'"
		var state store.FeedState
		var before int
		check(s.transactAs(ctx, []string{begin}, func(t *tx) error {
			t.queueEach(read, nil, []any{&before}, func() error { return nil })
			t.queueLook(&state)
			return t.get(read, nil, &pages)
		}))
		if state.Waiting != want {
			t.Fatalf("%d marks wait, want %d", state.Waiting, want)
		}
		return pages - before
	}
	const many = "INSERT INTO dibs_inbox (new_id) SELECT i FROM generate_series(1, 20000) i;"
	for _, step := range []struct {
		sql     string
		waiting int
	}{{"BEGIN;" + many, 0}, {"ROLLBACK", 0}, {"BEGIN;" + many, 0}, {"COMMIT", store.MaxMarks}, {"DELETE FROM dibs_inbox", 0}} {
		_, err := app.Exec(ctx, step.sql)
		check(err)
		check(pgtest.Exec(url, "SELECT pg_current_xact_id()")) // a later transaction has ended
		first := look(step.waiting)
		if pages := look(step.waiting); step.waiting == 0 && pages > 30 || app.PgConn().TxStatus() == 'T' && first > 30 {
			t.Errorf("after %.10s looks read %d and %d pages", step.sql, first, pages)
		}
	}
}
