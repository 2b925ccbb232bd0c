package postgres_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/pgtest"
	"github.com/dibs/dibs/internal/store"
	"github.com/dibs/dibs/internal/store/postgres"
	"github.com/dibs/dibs/internal/store/storetest"
)

func TestMain(m *testing.M) {
	status := m.Run()
	pgtest.CloseShared()
	os.Exit(status)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func opener(t *testing.T, url string) storetest.Opener {
	return func(setup store.Setup) (store.Store, bool, error) {
		config, err := postgres.Parse(url)
		if err != nil {
			return nil, false, err
		}
		s, created, err := postgres.Open(t.Context(), config, setup)
		if err != nil {
			return nil, false, err
		}
		t.Cleanup(func() { _ = s.Close() })
		return s, created, nil
	}
}

func create(t *testing.T, url string) store.Store {
	t.Helper()
	s, _, err := opener(t, url)(storetest.Setup)
	must(t, err)
	return s
}

func claim(t *testing.T, s store.Store, key string) error {
	t.Helper()
	_, err := storetest.Commit(t, s, &store.Changes{Insert: []ledger.Row{storetest.Claim(key, "owner-of-"+key)}}, store.Append{})
	return err
}

func meta(t *testing.T, s store.Store) (store.Meta, error) {
	m, _, _, err := s.Read(t.Context(), nil, nil)
	return m, err
}

func ask[T any](t *testing.T, url, query string) (answer T) {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	must(t, err)
	defer conn.Close(context.Background())
	must(t, conn.QueryRow(t.Context(), query).Scan(&answer))
	return answer
}

// onBothRoutes runs a test directly, and through PgBouncer.
func onBothRoutes(t *testing.T, test func(t *testing.T, fresh func(*testing.T) string)) {
	t.Run("direct", func(t *testing.T) { test(t, func(t *testing.T) string { return pgtest.URL(t) }) })
	t.Run("pooled", func(t *testing.T) {
		test(t, func(t *testing.T) string {
			url, stop, err := pgtest.Shared(t).StartPgBouncer(pgtest.URL(t))
			if errors.Is(err, pgtest.ErrNoPgBouncer) {
				pgtest.Missing(t, err)
			}
			must(t, err)
			t.Cleanup(stop)
			return url
		})
	})
}

func TestSuite(t *testing.T) {
	onBothRoutes(t, func(t *testing.T, fresh func(*testing.T) string) {
		storetest.Run(t, func(t *testing.T) storetest.Opener { return opener(t, fresh(t)) })
	})
}

func TestTickets(t *testing.T) {
	onBothRoutes(t, func(t *testing.T, fresh func(*testing.T) string) {
		storetest.RunTickets(t, func(t *testing.T) storetest.App {
			url := fresh(t)
			db, err := sql.Open("pgx", url+"&default_query_exec_mode=exec")
			must(t, err)
			t.Cleanup(func() { _ = db.Close() })
			return storetest.App{DB: db, Open: func() (store.Tickets, error) { return postgres.OpenTickets(url) }}
		})
	})
}

func TestOneDibsIsOneSchema(t *testing.T) {
	url := pgtest.URL(t)
	public := create(t, url)
	must(t, pgtest.Exec(url, "CREATE SCHEMA teams"))
	teams := url + "&search_path=teams,public"
	if _, _, err := opener(t, teams)(store.Setup{}); !errors.Is(err, store.ErrMissing) || !strings.Contains(err.Error(), `"public"`) {
		t.Fatalf("a later schema's dibs: %v", err)
	}
	own := create(t, teams)
	must(t, claim(t, own, "robin"))
	if _, rows, _, err := public.Read(t.Context(), []string{"robin"}, nil); err != nil || len(rows) != 0 {
		t.Fatalf("the name landed in public: %v, %v", rows, err)
	}
	must(t, pgtest.Exec(url, "DROP SCHEMA teams CASCADE"))
	if _, err := meta(t, own); err == nil {
		t.Fatal("it fell back on the tables in public")
	}
}

func TestAFencedServerIsNotUsed(t *testing.T) {
	url := pgtest.URL(t)
	s := create(t, url)
	fence := fmt.Sprintf("ALTER DATABASE %s SET default_transaction_read_only = on;", ask[string](t, url, "SELECT current_database()"))
	must(t, pgtest.Exec(url, fence))
	if _, _, err := opener(t, url+"&target_session_attrs=any")(storetest.Setup); !errors.Is(err, store.ErrUnreachable) {
		t.Fatalf("opening a fenced server: %v", err)
	}
	must(t, s.Close())

	// Of two hosts, the one that takes writes is used, and given up once it no longer does.
	second, err := pgtest.New("fsync=off")
	must(t, err)
	defer second.Close()
	database := url[strings.LastIndex(url, "/")+1 : strings.Index(url, "?")]
	must(t, second.Admin("CREATE DATABASE "+database+" OWNER "+pgtest.Role))
	both := strings.Replace(url, "/"+database, fmt.Sprintf(",127.0.0.1:%d/%s", second.Port, database), 1)
	s = create(t, both+"&target_session_attrs=read-write")
	must(t, claim(t, s, "robin"))
	if ask[int](t, url, "SELECT count(*) FROM dibs_names") != 0 {
		t.Fatal("it wrote to the fenced server")
	}
	must(t, errors.Join(second.Admin("ALTER SYSTEM SET default_transaction_read_only = on"), second.Admin("SELECT pg_reload_conf()")))
	await(t, "reads from a server that was fenced later fail", func() bool { _, err := meta(t, s); return err != nil })
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline, tick := time.After(30*time.Second), time.Tick(5*time.Millisecond); !done(); {
		select {
		case <-tick:
		case <-deadline:
			t.Fatal("never happened:", what)
		}
	}
}

func TestACancelledWaitForTheStandbyIsNoCommit(t *testing.T) {
	pgtest.Shared(t)
	server, err := pgtest.New("fsync=off", "client_min_messages=error")
	must(t, err)
	defer server.Close()
	url, err := server.NewDatabase()
	must(t, err)
	s, admin := create(t, url), server.URL("postgres", "postgres")
	must(t, errors.Join(server.Admin("ALTER SYSTEM SET synchronous_standby_names = 'absent'"), server.Admin("SELECT pg_reload_conf()")))

	// The setting takes a moment to reach the server's processes, and commits pass until then.
	for i, cancelled := 0, false; !cancelled; i++ {
		done := make(chan error, 1)
		go func() { done <- claim(t, s, fmt.Sprint("robin", i)) }()
		await(t, "the commit ends", func() bool {
			cancelled = cancelled || ask[int](t, admin, "SELECT count(pg_cancel_backend(pid)) FROM pg_stat_activity WHERE wait_event = 'SyncRep'") > 0
			return len(done) > 0
		})
		if err := <-done; cancelled && (err == nil || !strings.Contains(err.Error(), "standby")) {
			t.Fatalf("a commit that no standby has: %v", err)
		}
	}
}

func TestOtherProgramsWritesAreRefusedOrNoticed(t *testing.T) {
	const tables = "dibs_meta, dibs_names, dibs_members, dibs_history, dibs_log, dibs_state"
	server := pgtest.Shared(t)
	const sealed, refused, unsealed = "sealed", "refused", "unsealed"
	for name, c := range map[string]struct {
		sql     string
		restore []string
		want    string
	}{
		"reindex":            {sql: "REINDEX TABLE CONCURRENTLY dibs_names", want: sealed},
		"vacuum":             {sql: "VACUUM FULL", want: sealed},
		"delete":             {sql: "DELETE FROM dibs_names", want: refused},
		"update":             {sql: "UPDATE dibs_names SET owner = 'x'", want: refused},
		"delete as replica":  {sql: "SET session_replication_role = replica; DELETE FROM dibs_names", want: refused},
		"insert":             {sql: "INSERT INTO dibs_names (seq, key) VALUES (1, 'x')", want: unsealed},
		"truncate":           {sql: "TRUNCATE dibs_names", want: unsealed},
		"triggers off":       {sql: "ALTER TABLE dibs_names DISABLE TRIGGER ALL; DELETE FROM dibs_names; ALTER TABLE dibs_names ENABLE TRIGGER ALL", want: unsealed},
		"clean restore":      {restore: []string{"--clean"}, want: unsealed},
		"data only":          {sql: "TRUNCATE " + tables, restore: []string{"--data-only"}, want: unsealed},
		"data, triggers off": {sql: "TRUNCATE " + tables, restore: []string{"--data-only", "--disable-triggers"}, want: unsealed},
	} {
		t.Run(name, func(t *testing.T) {
			url := pgtest.URL(t)
			s, admin := create(t, url), strings.Replace(url, pgtest.Role+"@", "postgres@", 1)
			must(t, claim(t, s, "robin"))
			dump := filepath.Join(server.Dir, name+".dump")
			if c.restore != nil {
				must(t, server.Run("pg_dump", "-Fc", "-f", dump, admin))
			}
			got := sealed
			if c.sql != "" && pgtest.Exec(admin, c.sql) != nil {
				got = refused
			}
			if c.restore != nil {
				must(t, server.Run("pg_restore", append(c.restore, "-d", admin, dump)...))
			}
			m, err := meta(t, s)
			if must(t, err); !m.Sealed() {
				got = unsealed
			}
			if written := claim(t, s, "carol") == nil; got != c.want || written == (got == unsealed) {
				t.Fatalf("%s, want %s; a write afterwards passed: %v", got, c.want, written)
			}
		})
	}
}

func TestHalfARestoreIsNoDatabase(t *testing.T) {
	server, url := pgtest.Shared(t), pgtest.URL(t)
	must(t, claim(t, create(t, url), "robin"))
	dump, fresh := filepath.Join(server.Dir, "half.dump"), pgtest.URL(t)
	must(t, server.Run("pg_dump", "-Fc", "-f", dump, url))
	for _, section := range []string{"pre-data", "data"} {
		must(t, server.Run("pg_restore", "--section", section, "-d", fresh, dump))
		if _, _, err := opener(t, fresh)(storetest.Setup); !errors.Is(err, store.ErrUnreachable) {
			t.Fatalf("after the section %s: %v", section, err)
		}
	}
	must(t, server.Run("pg_restore", "--section", "post-data", "-d", fresh, dump))
	s, created, err := opener(t, fresh)(storetest.Setup)
	must(t, err)
	if _, rows, _, err := s.Read(t.Context(), []string{"robin"}, nil); err != nil || created || len(rows) != 1 {
		t.Fatalf("afterwards: %v, created %v, %v", rows, created, err)
	}
}

func TestInitMendsADumpOfTheTablesAlone(t *testing.T) {
	server, url := pgtest.Shared(t), pgtest.URL(t)
	must(t, claim(t, create(t, url), "robin"))
	dump, fresh := filepath.Join(server.Dir, "tables.dump"), pgtest.URL(t)
	must(t, server.Run("pg_dump", "-Fc", "--table=dibs_*", "-f", dump, url))
	_ = server.Run("pg_restore", "-d", fresh, dump) // which fails at the triggers, for want of their function
	if _, _, err := opener(t, fresh)(store.Setup{}); err == nil || !strings.Contains(err.Error(), "dibs init") {
		t.Fatalf("without the triggers: %v", err)
	}
	if m, rows, _, err := create(t, fresh).Read(t.Context(), []string{"robin"}, nil); err != nil || len(rows) != 1 || m.Sealed() {
		t.Fatalf("after init: %+v, %v, %v", m, rows, err)
	}
}

func TestTablesAreClosedUntilGranted(t *testing.T) {
	server, url := pgtest.Shared(t), pgtest.URL(t)
	must(t, server.Admin("DO $$ BEGIN CREATE ROLE anon LOGIN; EXCEPTION WHEN duplicate_object THEN END $$")) // a repeated run has it
	must(t, pgtest.Exec(url, "ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO anon; ALTER DEFAULT PRIVILEGES GRANT ALL ON FUNCTIONS TO anon"))
	tickets := create(t, url).(*postgres.Store).Tickets()
	id, err := tickets.Create(t.Context(), nil)
	must(t, err)
	if open := ask[[]string](t, url, `SELECT ARRAY(SELECT relname::text FROM pg_class WHERE relname LIKE 'dibs%' AND relkind = 'r'
			AND has_table_privilege('anon', oid, 'SELECT, INSERT, UPDATE, DELETE, TRUNCATE')
		UNION SELECT proname::text FROM pg_proc WHERE proname LIKE 'dibs%' AND has_function_privilege('anon', oid, 'EXECUTE'))`); len(open) > 0 {
		t.Fatal("open to anon:", open)
	}

	asAnon := strings.Replace(url, pgtest.Role+"@", "anon@", 1)
	must(t, pgtest.Exec(url, "GRANT INSERT ON dibs_tickets TO anon"))
	must(t, pgtest.Exec(asAnon, "INSERT INTO dibs_tickets (id) VALUES ('by a role that may only insert')"))
	if fates, err := tickets.Fates(t.Context(), id, []string{"by a role that may only insert"}); err != nil || fates[0] != store.Committed {
		t.Fatal(fates, err)
	}

	granting := storetest.Setup
	granting.Grant = []string{"anon"}
	_, _, err = opener(t, url)(granting)
	must(t, err)
	s, _, err := opener(t, asAnon)(store.Setup{})
	must(t, err)
	must(t, claim(t, s, "robin"))
}

func TestNoOwnerIsInTheStatistics(t *testing.T) {
	url := pgtest.URL(t)
	s := create(t, url)
	for i := range 20 {
		must(t, claim(t, s, fmt.Sprint("robin", i)))
	}
	must(t, pgtest.Exec(url, "ANALYZE"))
	if n := ask[int](t, url, "SELECT count(*) FROM pg_stats WHERE tablename = 'dibs_names'"); n == 0 {
		t.Fatal("nothing was analysed")
	}
	if n := ask[int](t, url, "SELECT count(*) FROM pg_stats s WHERE tablename LIKE 'dibs%' AND s::text LIKE '%owner-of%'"); n > 0 {
		t.Fatalf("%d columns' statistics have owners", n)
	}
}

func TestAMigratedDatabaseHasANewOnesSchema(t *testing.T) {
	server, old, fresh := pgtest.Shared(t), pgtest.URL(t), pgtest.URL(t)
	dump, err := os.ReadFile("../../../testdata/v1/postgres.sql")
	must(t, err)
	psql := server.Command("psql", "-q", "-v", "ON_ERROR_STOP=1", old)
	psql.Stdin = strings.NewReader(string(dump))
	must(t, psql.Run())
	must(t, pgtest.Exec(old, "ANALYZE"))
	rows := ask[int64](t, old, "SELECT count(*) FROM dibs_names")

	if m, err := meta(t, create(t, old)); err != nil || !m.Sealed() || m.Rows() != rows {
		t.Fatalf("%+v, %v; want %d rows", m, err, rows)
	}
	create(t, fresh)
	const shape = `SELECT string_agg(line, E'\n' ORDER BY line) FROM (
		SELECT concat_ws(' ', table_name, column_name, data_type, is_nullable, column_default, collation_name)
		FROM information_schema.columns WHERE table_name ~ '^dibs_(meta|names|members|history|log|state|reports)'
		UNION ALL SELECT indexdef FROM pg_indexes WHERE tablename ~ '^dibs_(meta|names|members|history|log|state|reports)') lines (line)`
	if got, want := ask[string](t, old, shape), ask[string](t, fresh, shape); got != want {
		t.Fatalf("migrated:\n%s\n\nnew:\n%s", got, want)
	}
	if n := ask[int](t, old, "SELECT count(*) FROM pg_stats WHERE tablename = 'dibs_names' AND attname IN ('owner', 'name')"); n > 0 {
		t.Fatal("the statistics of version 1 were kept")
	}
}

func TestRowSecurityHidesNoName(t *testing.T) {
	onBothRoutes(t, func(t *testing.T, fresh func(*testing.T) string) {
		url := fresh(t)
		s := create(t, url)
		must(t, claim(t, s, "robin"))
		read := func() (int, error) {
			_, rows, _, err := s.Read(t.Context(), []string{"robin"}, nil)
			return len(rows), err
		}
		exec := func(query string) { must(t, pgtest.Exec(url+"&default_query_exec_mode=exec", query)) }

		exec("ALTER TABLE dibs_names ENABLE ROW LEVEL SECURITY")
		if n, err := read(); n != 1 || err != nil {
			t.Fatal("the owner is exempt, but read", n, err)
		}
		exec("ALTER TABLE dibs_names FORCE ROW LEVEL SECURITY")
		if n, err := read(); err == nil || !strings.Contains(err.Error(), "row-level security") {
			t.Error("read", n, err)
		}
		if err := s.View(t.Context(), func(r store.Reader) error { return r.Keys(func([]byte) error { return nil }) }); err == nil {
			t.Error("a scan passed over the hidden names")
		}
	})
}
