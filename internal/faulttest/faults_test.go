//go:build linux

package faulttest

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/dibs/dibs/internal/index"
	"github.com/dibs/dibs/internal/pgtest"
)

// A fault is done to one node, or to all, under load. Each waits for proof that it has struck, and then undoes itself.
type fault struct {
	name   string
	inject func(victim *node)
}

var faults = []fault{
	{"kill -9", kill},
	{"SIGSTOP", pause},
	{"kill -9 in mid-write", killInMidWrite},
	{"SIGSTOP in mid-write", stopInMidWrite},
	{"cut connections", cutConnections},
	{"delayed replies", delayReplies},
	{"hanging connections", hangConnections},
	{"crash of PostgreSQL", crashDatabase},
	{"failover", failOver},
	{"trimmed log", trimLog},
	{"damaged snapshot", damageSnapshot},
	{"rules apply", applyRules},
	{"pg_restore --clean", restoreBackup},
	{"overfull filter", overfill},
}

// lockHolder finds the client of a write transaction that waits for its next statement.
const lockHolder = "SELECT client_port FROM pg_stat_activity WHERE state = 'idle in transaction' AND backend_xid IS NOT NULL"

// freezeInMidWrite stops the node at a moment when it holds the write lock.
func freezeInMidWrite(n *node) {
	n.link.delay.Store(int64(lease / 4))
	defer n.link.delay.Store(0)
	n.await(n.name+" to be caught with the lock", func() bool {
		n.signal(syscall.SIGSTOP)
		time.Sleep(lease / 2)
		if n.link.carries(int(n.number(lockHolder))) {
			return true
		}
		n.signal(syscall.SIGCONT)
		return false
	})
}

func awaitWritesElsewhere(n *node) {
	for _, other := range n.others(n) {
		other.awaitWrites(3 * lanes)
	}
}

// kill strikes at any moment, and so mostly while committed writes wait out the lease.
func kill(n *node) {
	n.end(syscall.SIGKILL)
	awaitWritesElsewhere(n)
	n.start()
}

// pause lets the lease run out under checks that are in hand, or waiting in their sockets.
func pause(n *node) {
	n.signal(syscall.SIGSTOP)
	awaitWritesElsewhere(n)
	n.signal(syscall.SIGCONT)
}

func killInMidWrite(n *node) {
	freezeInMidWrite(n)
	before := n.inDoubt.Load()
	n.end(syscall.SIGKILL)
	n.await("a write without a reply", func() bool { return n.inDoubt.Load() > before })
	awaitWritesElsewhere(n)
	n.start()
}

func stopInMidWrite(n *node) {
	freezeInMidWrite(n)
	pause(n)
}

// cutConnections delays the replies too, so that some cuts fall between a commit and the news of it.
func cutConnections(n *node) {
	n.link.delay.Store(int64(lease / 4))
	defer n.link.delay.Store(0)
	goal, cut := n.inDoubt.Load()+lanes, 0
	n.await("cuts to break writes", func() bool {
		n.awaitWrites(1)
		cut += n.link.cut()
		return cut > 0 && n.inDoubt.Load() >= goal
	})
}

// delayReplies makes each poll older than a lease when it arrives, while the other nodes go on writing.
func delayReplies(n *node) {
	n.link.delay.Store(int64(4 * lease))
	defer n.link.delay.Store(0)
	n.awaitMore("replies to be delayed", &n.link.delayed, 20)
	n.awaitMore(n.name+" to answer from memory all the same", &n.fromFilter, 10)
	awaitWritesElsewhere(n)
}

// hangConnections has the node recover while its old connections still hang. Then they deliver what they held.
func hangConnections(n *node) {
	n.link.hangNewcomers(true)
	if n.link.hang(true) == 0 {
		n.t.Fatal("there was no connection to hang")
	}
	awaitOutage(n)
	n.link.hangNewcomers(false)
	n.awaitWrites(2 * lanes)
	n.link.hang(false)
}

func awaitOutage(nodes ...*node) {
	for _, n := range nodes {
		before := n.unavailable.Load()
		n.await(n.name+" to say 503", func() bool {
			return n.readiness() == http.StatusServiceUnavailable && n.unavailable.Load() > before
		})
	}
}

func crashDatabase(n *node) {
	recoveries := func() int {
		log, err := os.ReadFile(filepath.Join(n.pg.Dir, "log"))
		n.must(err)
		return strings.Count(string(log), "automatic recovery in progress")
	}
	before := recoveries()
	n.must(n.pg.Stop("immediate"))
	awaitOutage(n.nodes...)
	n.must(n.pg.Start())
	if recoveries() == before {
		n.t.Fatal("PostgreSQL had no crash to recover from")
	}
}

// failOver keeps the standby more than a lease behind, so a write that did not wait for it would be lost.
func failOver(n *node) {
	c, primary := n.cluster, n.pg
	standby, err := pgtest.Prepare(settings...)
	c.must(err)
	c.t.Cleanup(standby.Close)
	stream := newLink(c.t, primary.Port)
	c.must(standby.Run("pg_basebackup", "-D", standby.Data(), "-h", "127.0.0.1", "-p", fmt.Sprint(stream.port()),
		"-U", "postgres", "--write-recovery-conf", "--checkpoint=fast", "--no-sync", "--no-manifest"))
	c.must(standby.Start())
	c.must(primary.Admin("ALTER SYSTEM SET synchronous_standby_names = '*'"))
	c.must(primary.Admin("SELECT pg_reload_conf()"))
	stream.delay.Store(int64(2 * lease))
	c.await("a commit to wait for the standby", func() bool {
		return c.number(`SELECT count(*) FROM pg_stat_activity, pg_stat_replication r
			WHERE wait_event = 'SyncRep' AND r.sync_state = 'sync'`) > 0
	})
	for _, n := range c.nodes {
		n.awaitWrites(2 * lanes)
	}

	stream.close()
	c.must(primary.Stop("immediate"))
	c.pg = standby
	for _, n := range c.nodes {
		n.link.target.Store(int64(standby.Port))
	}
	awaitOutage(c.nodes...) // a standby must not be taken for the primary
	c.must(standby.Admin("SELECT pg_promote()"))
	primary.Close()
}

// trimLog deletes at once what dibs would after a day.
func trimLog(n *node) {
	noticed, rebuilt := n.willLog("the log no longer holds this position"), n.willRebuild()
	// On a loaded machine the signal can be late, and so can a poll that is on its way. Neither may let the node catch up.
	n.signal(syscall.SIGSTOP)
	_, err := syscall.Wait4(n.process.Process.Pid, nil, syscall.WUNTRACED, nil)
	n.must(err)
	n.link.cut()
	known := n.head()
	awaitWritesElsewhere(n)
	n.await("the log to grow", func() bool { return n.head() > known })
	n.must(pgtest.Exec(databaseURL(n.pg.Port), "DELETE FROM dibs_log WHERE seq < (SELECT head_seq FROM dibs_meta)"))
	n.signal(syscall.SIGCONT)
	noticed()
	rebuilt()
}

// damageSnapshot clears bits, which would turn taken names into free ones.
func damageSnapshot(n *node) {
	noticed := n.willLog("ignoring the snapshot")
	n.end(syscall.SIGTERM)
	path := filepath.Join(n.stateDir, index.SnapshotName)
	data, err := os.ReadFile(path)
	n.must(err)
	clear(data[len(data)/4 : len(data)/2])
	n.must(os.WriteFile(path, data, 0o600))
	n.start()
	noticed()
}

// applyRules moves every key, by taking the dot out of it or putting it back.
func applyRules(n *node) {
	dotted := func() bool {
		return n.number("SELECT count(*) FROM dibs_names WHERE position('.' IN key) > 0") > 0
	}
	before, rules := dotted(), "default"
	if before {
		rules = filepath.Join(n.t.TempDir(), "rules.toml")
		n.must(os.WriteFile(rules, []byte("preset = 'default'\nignored = '.'\n"), 0o600))
	}
	var rebuilt []func()
	for _, n := range n.nodes {
		rebuilt = append(rebuilt, n.willRebuild())
	}
	n.dibs("", "rules", "apply", rules)
	if dotted() == before {
		n.t.Fatal("the keys did not change")
	}
	runAll(rebuilt)
}

// restoreBackup runs under two nodes. The third saves its snapshot in the history that is then undone, and comes back
// when the new history is longer, so that nothing but the token tells the two apart.
func restoreBackup(n *node) {
	c, url, dump := n.cluster, databaseURL(n.pg.Port), filepath.Join(n.pg.Dir, "dump")
	c.history.event(backup, func() { c.must(c.pg.Run("pg_dump", "--format=custom", "--file", dump, url)) })
	n.awaitWrites(6 * lanes)
	n.end(syscall.SIGTERM)
	undone := c.head()

	var noticed []func()
	for _, other := range c.others(n) {
		noticed = append(noticed, other.willLog("the tables were replaced"))
	}
	c.history.event(restore, func() { c.must(c.pg.Run("pg_restore", "--clean", "--exit-on-error", "--dbname", url, dump)) })
	runAll(noticed)
	c.await("the new history to pass the old", func() bool { return c.head() > undone })
	n.start()
}

// overfill imports more names than the filters have room for. Each time takes more, so a long run stops at some size.
func overfill(n *node) {
	const enough = 300_000
	var room uint64
	var rebuilt []func()
	for _, n := range n.nodes {
		f := n.stats().Filter
		if f.Keys > enough {
			return
		}
		room, rebuilt = max(room, f.Capacity-min(f.Capacity, f.Keys)), append(rebuilt, n.willRebuild())
	}
	var names strings.Builder
	batch := n.head()
	for i := range room + 1 {
		fmt.Fprintf(&names, "filler%d-%d\n", batch, i)
	}
	n.dibs(names.String(), "import", "-")
	runAll(rebuilt)
}
