package mysql

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/mysqltest"
	"github.com/dibs/dibs/internal/store"
	"github.com/dibs/dibs/internal/store/storetest"
)

func TestMain(m *testing.M) {
	defer mysqltest.CloseShared()
	m.Run()
}

var creating = store.Setup{Create: true, Records: func(*store.Version1) []store.Record {
	return []store.Record{{Name: "catalog", Value: []byte("{}")}}
}}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, url string) *Store {
	t.Helper()
	s, _, err := Open(t.Context(), url, creating)
	must(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

// tryOpen returns the error of opening.
func tryOpen(t testing.TB, url string, setup store.Setup) error {
	s, _, err := Open(t.Context(), url, setup)
	if err == nil {
		s.Close()
	}
	return err
}

func wantError(t testing.TB, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) || strings.Contains(err.Error(), mysqltest.Password) {
		t.Errorf("got %v, want an error with %q and without the password", err, text)
	}
}

func owned(key, owner string) ledger.Row {
	return ledger.Row{Key: key, Members: []ledger.Member{{Name: key, Owner: owner, Role: ledger.Owner}}}
}

// write makes changes as a node does: it reads, and then writes without reading.
func write(ctx context.Context, s *Store, c *store.Changes) error {
	var (
		keys []string
		list store.KeyList
	)
	for _, r := range c.Insert {
		keys, list = append(keys, r.Key), list.Append(r.Key)
	}
	meta, _, _, err := s.Read(ctx, first(keys, 1), nil)
	if err != nil {
		return err
	}
	_, err = s.Write(ctx, func(tx store.Tx) error {
		return errors.Join(tx.Apply(c), tx.Append(&store.Append{
			Token: store.NewToken(), Keys: list, Epoch: meta.Epoch, NextEpoch: meta.Epoch, Delta: store.Totals{Added: int64(len(keys))},
		}))
	})
	return err
}

func claim(ctx context.Context, s *Store, key string) error {
	return write(ctx, s, &store.Changes{Insert: []ledger.Row{owned(key, "owner")}})
}

func TestSuite(t *testing.T) {
	storetest.Run(t, func(t *testing.T) storetest.Opener {
		url := mysqltest.URL(t)
		return func(setup store.Setup) (store.Store, bool, error) { return Open(t.Context(), url, setup) }
	})
}

func TestTickets(t *testing.T) {
	storetest.RunTickets(t, func(t *testing.T) storetest.App {
		url := mysqltest.URL(t)
		db, err := mysqltest.Open(url)
		must(t, err)
		t.Cleanup(func() { db.Close() })
		return storetest.App{DB: db, Open: func() (store.Tickets, error) { return OpenTickets(url) }}
	})
}

func TestInitsAtOnceCreateOnce(t *testing.T) {
	url := mysqltest.URL(t)
	var (
		inits   sync.WaitGroup
		creates atomic.Int64
	)
	for range 4 {
		inits.Go(func() {
			s, created, err := Open(t.Context(), url, creating)
			if err != nil {
				t.Error(err)
				return
			}
			defer s.Close()
			if created {
				creates.Add(1)
			}
		})
	}
	inits.Wait()
	if creates.Load() != 1 {
		t.Errorf("created %d times", creates.Load())
	}
}

func TestKilledInitIsFinishedByTheNext(t *testing.T) {
	var steps []string
	for _, table := range tables {
		steps = append(steps, "CREATE TABLE "+table.name+" ("+table.columns+")"+tableOptions)
	}
	steps = append(steps, createGuard)
	for _, done := range []int{1, len(steps) - 1, len(steps)} {
		url := mysqltest.URL(t)
		must(t, mysqltest.Exec(url, strings.Join(steps[:done], ";")))
		if err := tryOpen(t, url, store.Setup{}); !errors.Is(err, store.ErrMissing) {
			t.Errorf("after %d statements: %v", done, err)
		}
		must(t, claim(t.Context(), open(t, url), "robin"))
	}
}

func TestGrantLetsAnotherAccountRun(t *testing.T) {
	server := mysqltest.Shared(t)
	url := mysqltest.URL(t)
	database := databaseOf(url)
	runner := "run_" + database
	must(t, server.Admin("CREATE USER "+runner+"@'%' IDENTIFIED BY '"+mysqltest.Password+"'"))
	setup := creating
	setup.Grant = []string{"nobody"}
	wantError(t, tryOpen(t, server.RootURL(database), setup), "nobody")
	setup.Grant = []string{runner + "@%"}
	must(t, tryOpen(t, server.RootURL(database), setup))
	s, _, err := Open(t.Context(), strings.Replace(url, mysqltest.User, runner, 1), store.Setup{})
	must(t, err)
	defer s.Close()
	must(t, claim(t.Context(), s, "robin"))
}

func TestBytesSurviveTheServersDefaults(t *testing.T) {
	server := mysqltest.Private(t, "--max-allowed-packet=4M", "--character-set-server=gbk", "--sql-mode=ANSI,NO_BACKSLASH_ESCAPES",
		"--transaction-isolation=SERIALIZABLE", "--default-time-zone=+05:30", "--autocommit=0", "--completion-type=CHAIN",
		"--default-storage-engine=MyISAM", "--innodb-default-row-format=compact")
	url, err := server.NewDatabase()
	must(t, err)
	must(t, server.Admin("SET GLOBAL sql_select_limit = 1, GLOBAL sql_safe_updates = 1"))
	s, ctx := open(t, url), t.Context()

	keys := []string{"a", "A", "a ", "a\x00", "\xbf'", "\xbf\\'; --", "?", "\xff"}
	for i := range 6000 { // more than a packet, as is their entry in the log
		keys = append(keys, fmt.Sprintf("%0*d", store.MaxKey, i))
	}
	changes := store.Changes{InsertRecords: []store.Record{{Name: "big", Value: bytes.Repeat([]byte("\\'\x00"), 1<<20)}}}
	for _, key := range keys {
		changes.Insert = append(changes.Insert, owned(key, key))
	}
	must(t, write(ctx, s, &changes))
	meta, rows, records, err := s.Read(ctx, keys, []string{"big"})
	must(t, err)
	var got []string
	for _, r := range rows {
		got = append(got, r.Members[0].Owner)
	}
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(keys))) {
		t.Errorf("read %d of %d owners, or others", len(got), len(keys))
	}
	if len(records) != 1 || !bytes.Equal(records[0].Value, changes.InsertRecords[0].Value) {
		t.Error("the record changed")
	}
	_, entries, err := s.Poll(ctx, meta.Head.Seq-1)
	if err != nil || len(entries) != 2 || !entries[1].Reset {
		t.Errorf("an entry that cannot hold its keys must be a reset: %d entries, %v", len(entries), err)
	}

	wantError(t, claim(ctx, s, strings.Repeat("k", store.MaxKey+1)), "too long")
	wantError(t, write(ctx, s, &store.Changes{InsertRecords: []store.Record{{Name: "huge", Value: make([]byte, 5<<20)}}}), "max_allowed_packet")
}

func TestReadWaitsUntilTheHeadIsFlushed(t *testing.T) {
	url := mysqltest.URL(t)
	s := open(t, url)
	must(t, claim(t.Context(), s, "robin"))
	meta, _, _, err := s.Read(t.Context(), nil, nil)
	must(t, err)
	writer, err := mysqltest.Open(url)
	must(t, err)
	defer writer.Close()
	_, err = writer.Exec(require(bind("GET_LOCK('dibs entry ?', 0)", meta.Head.Token)))
	must(t, err)
	read := func(ctx context.Context) error {
		_, _, _, err := s.Read(ctx, []string{"robin"}, nil)
		return err
	}
	if err := briefly(t, read); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("while the writer's COMMIT runs: %v", err)
	}
	must(t, writer.Close())
	must(t, read(t.Context()))
}

func TestStoppedWriterLosesTheLock(t *testing.T) {
	t.Parallel() // it waits for the server's patience to end
	url := mysqltest.URL(t)
	stopped, other := open(t, url), open(t, url)
	_, err := stopped.Write(t.Context(), func(tx store.Tx) error {
		must(t, tx.Apply(&store.Changes{Insert: []ledger.Row{owned("robin", "stopped")}}))
		if _, err := tx.Meta(); err != nil {
			return err
		}
		return claim(t.Context(), other, "robin")
	})
	_, rows, _, readErr := other.Read(t.Context(), []string{"robin"}, nil)
	must(t, readErr)
	if err == nil || len(rows) != 1 || rows[0].Members[0].Owner != "owner" {
		t.Errorf("the stopped writer got %v, and the rows are %v", err, rows)
	}
}
