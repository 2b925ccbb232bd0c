package mysql

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/dibs/dibs/internal/mysqltest"
	"github.com/dibs/dibs/internal/store"
)

// eventually repeats a call, each time for at most a second, until it succeeds.
func eventually(t *testing.T, call func(context.Context) error) {
	t.Helper()
	deadline := time.Now().Add(time.Minute)
	for range time.Tick(50 * time.Millisecond) {
		err := briefly(t, call)
		if err == nil || time.Now().After(deadline) {
			must(t, err)
			return
		}
	}
}

func briefly(t *testing.T, call func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	return call(ctx)
}

func TestGroupNeverAnswersFromAnOldState(t *testing.T) {
	group := mysqltest.PrivateGroup(t)
	url, err := group.NewDatabase()
	must(t, err)
	s := open(t, url)
	primary := func() *mysqltest.Server {
		server, err := group.Primary()
		must(t, err)
		return server
	}
	has := func(key string) func(context.Context) error {
		return func(ctx context.Context) error {
			meta, rows, _, err := s.Read(ctx, []string{key}, nil)
			if err == nil && (len(rows) != 1 || !meta.Sealed()) {
				t.Fatalf("%s: %v, %+v", key, rows, meta)
			}
			return err
		}
	}

	t.Log("a primary that is cut off")
	old := primary()
	alone := old.URL(databaseOf(url))
	calls := map[*Store]func(context.Context, *Store) error{ // each has a connection from before the cut
		open(t, alone): func(ctx context.Context, s *Store) error {
			_, _, _, err := s.Read(ctx, []string{"cut"}, nil)
			return err
		},
		open(t, alone): func(ctx context.Context, s *Store) error { _, _, err := s.Poll(ctx, 1); return err },
		open(t, alone): func(ctx context.Context, s *Store) error { return s.View(ctx, func(store.Reader) error { return nil }) },
	}
	for s, call := range calls {
		must(t, call(t.Context(), s))
	}
	group.CutOff(old)
	time.Sleep(100 * time.Millisecond) // for what the relays had already passed on
	for s, call := range calls {
		if briefly(t, func(ctx context.Context) error { return call(ctx, s) }) == nil {
			t.Error("the primary answers without its majority")
		}
	}
	primary()
	eventually(t, func(ctx context.Context) error {
		// A try that ran out of time may have committed.
		if _, rows, _, err := s.Read(ctx, []string{"cut"}, nil); err != nil || len(rows) == 1 {
			return err
		}
		return claim(ctx, s, "cut")
	})
	must(t, mysqltest.Exec(alone, require("NOT @@read_only AND NOT EXISTS (SELECT 1 FROM dibs_names WHERE k = 'cut')")))
	if err := tryOpen(t, alone+"?timeout=1s", store.Setup{}); !errors.Is(err, store.ErrUnreachable) {
		t.Errorf("opening the old primary: %v", err)
	}
	group.CutOff(nil)
	old.Kill()
	must(t, old.Start())

	t.Log("a member that has restarted outside the group, and is writable")
	must(t, old.Admin(require("NOT @@read_only")))
	wantError(t, tryOpen(t, alone, store.Setup{}), "not online in its group")
	must(t, group.Rejoin(old))

	t.Log("a new primary with a backlog")
	old = primary()
	var unlocks []func() error
	for _, member := range group.Members {
		if member != old {
			db, err := mysqltest.Open(member.RootURL(databaseOf(url)))
			must(t, err)
			_, err = db.Exec("LOCK TABLES dibs_names READ")
			must(t, err)
			unlocks = append(unlocks, db.Close)
		}
	}
	must(t, claim(t.Context(), s, "backlog"))
	old.Kill()
	for until := time.Now().Add(15 * time.Second); time.Now().Before(until); time.Sleep(50 * time.Millisecond) { // an election takes 6
		if briefly(t, has("backlog")) == nil {
			t.Fatal("the backlog was not held up")
		}
	}
	for _, unlock := range unlocks {
		must(t, unlock())
	}
	eventually(t, has("backlog"))
	eventually(t, has("cut"))
}
