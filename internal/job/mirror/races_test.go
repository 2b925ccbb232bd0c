package mirror_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/dibs/dibs"
)

// awaitGate calls nudge until a session waits for an advisory lock.
func (r *rig) awaitGate(gate int, nudge func(context.Context)) {
	r.Helper()
	var nudges sync.WaitGroup
	r.Cleanup(nudges.Wait)
	reached, stop := context.WithCancel(r.Context())
	defer stop()
	nudges.Go(func() {
		for reached.Err() == nil {
			nudge(r.Context())
		}
	})
	r.eventually(fmt.Sprint("a session at gate ", gate), func() bool {
		return r.number(fmt.Sprint(`SELECT count(*) FROM pg_locks JOIN pg_database d ON d.oid = database
			WHERE datname = current_database() AND locktype = 'advisory' AND NOT granted AND objid = `, gate)) > 0
	})
}

// Another space's drain reads marks that the backfill drops, and stores their new names after that.
func TestBackfillWaitsForTheDrainThatItOverlaps(t *testing.T) {
	r, o := threeSpaces(t)
	r.attach(o)
	r.must(r.Close())
	r.Registry = r.open(dibs.Config{NoFilter: true}) // which drains only when asked
	r.exec(`CREATE FUNCTION gate() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN
			PERFORM pg_advisory_xact_lock_shared(TG_ARGV[0]::int);
			RETURN coalesce(NEW, OLD);
		END$$;
		CREATE TRIGGER gate AFTER DELETE ON dibs_inbox FOR EACH ROW WHEN (OLD.number = 2) EXECUTE FUNCTION gate(1);
		CREATE TRIGGER gate BEFORE INSERT ON dibs_names FOR EACH ROW WHEN (NEW.owner = '3') EXECUTE FUNCTION gate(2);
		SELECT pg_advisory_lock(1), pg_advisory_lock(2);
		UPDATE dibs_attachment SET stamp = '' WHERE number = 2;
		INSERT INTO users VALUES (3, 'carol'); DELETE FROM users WHERE id = 3`)
	compared := make(chan struct{})
	tell := sync.OnceFunc(func() { close(compared) })
	o.Progress = func(string, int64, int64) { tell() }
	attach := sync.OnceFunc(func() { _, _ = r.Registry.Attach(t.Context(), o) })
	r.awaitGate(1, func(ctx context.Context) {
		attach()
		_ = r.Registry.Ready(ctx) // which finishes the backfill if that call timed out
	})
	r.awaitGate(2, func(ctx context.Context) { _ = r.Registry.Ready(ctx) })
	r.exec("SELECT pg_advisory_unlock(1)")
	select {
	case <-compared:
	case <-time.After(500 * time.Millisecond): // a backfill that waits, as it should, gives no sign
	}
	r.exec("SELECT pg_advisory_unlock(2)")
	r.expect("people//alice", "claimed 1")
	r.expectFindings()
}

// One node counts the marks before another has made those of a new partition, and reads the stamp after it is confirmed.
func TestLookThatSpansThePassOverAPartition(t *testing.T) {
	r := attached(t, `CREATE TABLE users (id bigint, name text) PARTITION BY RANGE (id);
		CREATE TABLE late (id bigint, name text); INSERT INTO late VALUES (1, 'alice')`)
	r.must(r.Close())
	// The query that counts the marks prefers this to the built-in function.
	r.exec(`CREATE FUNCTION concat(text, oid) RETURNS text LANGUAGE plpgsql AS $$BEGIN
			IF current_setting('application_name') = 'slow' THEN PERFORM pg_advisory_xact_lock_shared(1); END IF;
			RETURN $1 || $2;
		END$$;
		CREATE FUNCTION gate() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN PERFORM pg_advisory_xact_lock_shared(2); RETURN OLD; END$$;
		CREATE TRIGGER gate BEFORE DELETE ON dibs_inbox FOR EACH ROW WHEN (OLD.number = 1) EXECUTE FUNCTION gate()`)
	r.Registry = r.open(dibs.Config{NoFilter: true})
	slow := r.openAs(dibs.Config{DB: r.url + "&application_name=slow", NoFilter: true})
	r.exec("SELECT pg_advisory_lock(1), pg_advisory_lock(2); ALTER TABLE users ATTACH PARTITION late DEFAULT")
	var checks sync.Mutex
	var available bool
	r.awaitGate(1, func(ctx context.Context) {
		checks.Lock()
		defer checks.Unlock()
		res, _ := slow.Check(ctx, "alice")
		available = available || res.Available
	})
	r.awaitGate(2, func(ctx context.Context) { _ = r.Registry.Ready(ctx) }) // in the drain after the confirmation
	r.exec("SELECT pg_advisory_unlock(1)")
	checks.Lock()
	defer checks.Unlock()
	if available {
		t.Error("a name of the new partition is available")
	}
	r.exec("SELECT pg_advisory_unlock(2)")
	r.expect("alice", "claimed 1")
}
