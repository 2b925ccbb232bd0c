//go:build linux

package faulttest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/dibs/dibs/internal/pgtest"
)

func TestFaults(t *testing.T) { testFaults(t, newPostgres) }

func TestSabotageIsCaught(t *testing.T) { testSabotages(t, newPostgres) }

// The server's default is to lose the last commits in a crash, which dibs must override. A crash of PostgreSQL alone
// loses nothing that the kernel has, so fsync would only slow the test.
var postgresSettings = []string{"synchronous_commit=off", "fsync=off", "wal_keep_size=256MB", "shared_buffers=32MB"}

type postgres struct {
	*cluster
	pg *pgtest.Server
}

func newPostgres(c *cluster) database {
	pg, err := pgtest.New(postgresSettings...)
	if errors.Is(err, pgtest.ErrNotInstalled) {
		pgtest.Missing(c.t, err)
	}
	c.must(err)
	c.t.Cleanup(pg.Close)
	c.must(pg.Admin("CREATE DATABASE " + databaseName + " OWNER " + pgtest.Role))
	return &postgres{c, pg}
}

func (p *postgres) port() int { return p.pg.Port }

func (*postgres) url(port int) string {
	return (&pgtest.Server{Port: port}).URL(pgtest.Role, databaseName)
}

func (p *postgres) source(port int) (driver, dsn string) { return "pgx", p.url(port) }

func (*postgres) lockHolders() string {
	return `SELECT client_port FROM pg_stat_activity
		WHERE application_name = 'dibs' AND state = 'idle in transaction' AND backend_xid IS NOT NULL`
}

func (p *postgres) tamper(statement string) { p.exec("SET dibs.writing = on; " + statement) }

func (*postgres) literal(b []byte) string { return fmt.Sprintf(`'\x%x'`, b) }

func (p *postgres) blockReports() (undo func()) {
	p.exec("ALTER TABLE dibs_reports ADD CONSTRAINT blocked CHECK (false) NOT VALID")
	return func() { p.exec("ALTER TABLE dibs_reports DROP CONSTRAINT blocked") }
}

func (p *postgres) crash(meanwhile func()) {
	recoveries := func() int {
		log, err := os.ReadFile(filepath.Join(p.pg.Dir, "log"))
		p.must(err)
		return strings.Count(string(log), "automatic recovery in progress")
	}
	before := recoveries()
	p.must(p.pg.Stop("immediate"))
	meanwhile()
	p.must(p.pg.Start())
	if recoveries() == before {
		p.t.Fatal("PostgreSQL had no crash to recover from")
	}
}

func (p *postgres) faults() []fault {
	return []fault{
		{"lost notifications", loseNotifications},
		{"failover", p.failOver},
		{"restore of a base backup", p.restoreBaseBackup},
		{"TRUNCATE and pg_restore --data-only", p.restoreData},
		{"start within pg_restore --clean", func(n *node) { p.startInMidRestore(n, "--clean") }},
		{"start within pg_restore --data-only", func(n *node) { p.startInMidRestore(n, "--data-only") }},
	}
}

// loseNotifications leaves the node's listening connection open and mute, so that only its polls tell it of writes.
func loseNotifications(n *node) {
	n.await(n.name+" to listen for notifications", func() bool { return n.link.hangListeners() > 0 })
	awaitWritesElsewhere(n)
	n.awaitHealth()
	n.link.cut()
}

// clone copies the server behind a port.
func (p *postgres) clone(port int, options ...string) *pgtest.Server {
	s, err := pgtest.Prepare(postgresSettings...)
	p.must(err)
	p.t.Cleanup(s.Close)
	p.must(s.Run("pg_basebackup", append(options, "-D", s.Data(), "-h", "127.0.0.1", "-p", fmt.Sprint(port),
		"-U", "postgres", "--checkpoint=fast", "--no-sync", "--no-manifest")...))
	return s
}

// failOver keeps the standby more than a lease behind, so a write that did not wait for it would be lost.
func (p *postgres) failOver(*node) {
	primary, stream := p.pg, newLink(p.t, p.port())
	standby := p.clone(stream.port(), "--write-recovery-conf")
	p.must(standby.Start())
	p.must(primary.Admin("ALTER SYSTEM SET synchronous_standby_names = '*'"))
	p.must(primary.Admin("SELECT pg_reload_conf()"))
	stream.delay.Store(int64(2 * lease))
	p.await("a commit to wait for the standby", func() bool {
		return value[int](p.cluster, "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'SyncRep'") > 0
	})
	for _, n := range p.nodes {
		n.awaitWrites(2 * lanes)
	}

	stream.close()
	p.must(primary.Stop("immediate"))
	p.pg = standby
	p.redirect()
	awaitOutage(p.nodes...) // a standby must not be taken for the primary
	p.must(standby.Admin("SELECT pg_promote()"))
	primary.Close()
}

// restoreBaseBackup brings back the very same tables, so only the log tells of it. Its list of readers lacks the node,
// and has one that is gone.
func (p *postgres) restoreBaseBackup(n *node) {
	var saved *pgtest.Server
	p.history.backUp(func() { saved = p.clone(p.port()) })
	n.restart()
	p.awaitHealth()
	p.must(saved.Start())
	p.history.restore(func() {
		p.pg.Close()
		awaitOutage(p.nodes...)
		p.pg = saved
		p.redirect()
	})
}

func (p *postgres) save() (file string) {
	file = filepath.Join(p.pg.Dir, "dump")
	p.history.backUp(func() { p.must(p.pg.Run("pg_dump", "--format=custom", "--file", file, p.url(p.port()))) })
	return file
}

func (p *postgres) load(file, mode string) {
	p.must(p.pg.Run("pg_restore", mode, "--exit-on-error", "--dbname", p.url(p.port()), file))
}

func (p *postgres) dump() (restore func()) {
	file := p.save()
	return func() { p.load(file, "--clean") }
}

// truncate may be the one that PostgreSQL picks to end a deadlock.
func (p *postgres) truncate() {
	tables := value[string](p.cluster, "SELECT string_agg(tablename, ', ') FROM pg_tables WHERE schemaname = 'public'")
	p.retry("TRUNCATE", func() error { return pgtest.Exec(p.url(p.port()), "SET lock_timeout = '200ms'; TRUNCATE "+tables) })
}

// restoreData stops the application first, which the other restores do not.
func (p *postgres) restoreData(n *node) {
	file := p.save()
	awaitWritesElsewhere(n)
	defer n.load.app.pause()()
	p.undo(p.nodes, func() {
		p.truncate()
		p.load(file, "--data-only")
	})
}

// startInMidRestore starts the node when the log is back and the names are not.
func (p *postgres) startInMidRestore(n *node, mode string) {
	file := p.save()
	awaitWritesElsewhere(n)
	script, err := p.pg.Command("pg_restore", mode, "--file", "-", file).Output()
	p.must(err)
	const names = "COPY public.dibs_names "
	first, rest, found := strings.Cut(string(script), names)
	if !found {
		p.t.Fatal("the dump has no names")
	}
	n.end(terminate)
	p.undo(p.others(n), func() {
		if mode == "--data-only" {
			p.truncate()
		}
		p.psql(first)
		n.startRefusing()
		p.psql(names + rest)
	})
	n.revive()
}

func (p *postgres) psql(script string) {
	// Newer versions of pg_restore open a script with \restrict and close it with \unrestrict.
	script, _, _ = strings.Cut(script, "\n\\unrestrict ")
	cmd := p.pg.Command("psql", "--no-psqlrc", "--quiet", "--set", "ON_ERROR_STOP=1", p.url(p.port()))
	cmd.Stdin = strings.NewReader(script)
	if out, err := cmd.CombinedOutput(); err != nil {
		p.t.Fatalf("psql: %v\n%s", err, out)
	}
}
