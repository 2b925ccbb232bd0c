//go:build linux

package faulttest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// A fault is done to one node, or to all, under load. Each waits for proof that it has struck, and then undoes itself.
type fault struct {
	name   string
	inject func(victim *node)
}

// faults suit any database.
var faults = []fault{
	{"kill -9", kill},
	{"SIGSTOP", pause},
	{"kill -9 in mid-write", killInMidWrite},
	{"removal in mid-write", removeInMidWrite},
	{"idle node", idle},
	{"orderly restart", leave},
	{"lost reports", loseReports},
	{"cut connections", cutConnections},
	{"delayed replies", delayReplies},
	{"hanging connections", hangConnections},
	{"crash of the database", func(n *node) { n.db.crash(func() { awaitOutage(n.nodes...) }) }},
	{"trimmed log", trimLog},
	{"damaged snapshot", damageSnapshot},
	{"rules apply", applyRules},
	{"restore of a dump", restoreDump},
}

// freezeInMidWrite stops the node at a moment when it holds the write lock.
func freezeInMidWrite(n *node) {
	n.link.delay.Store(int64(lease / 4))
	defer n.link.delay.Store(0)
	n.await(n.name+" to be caught with the lock", func() bool {
		n.signal(syscall.SIGSTOP)
		time.Sleep(lease / 2)
		var port int
		caught := false
		n.each(n.db.lockHolders(), func() { caught = caught || n.link.carries(port) }, &port)
		if !caught {
			n.signal(syscall.SIGCONT)
		}
		return caught
	})
}

func awaitWritesElsewhere(n *node) {
	for _, other := range n.others(n) {
		other.awaitWrites(3 * lanes)
	}
}

// kill strikes at any moment, and so also while committed writes wait for the readers.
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
	defer n.load.chase(n)()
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

// freeze keeps the node from learning anything more. On a loaded machine the signal can be late, and so can a poll that
// is on its way.
func freeze(n *node) {
	n.signal(syscall.SIGSTOP)
	n.await(n.name+" to stop", n.stopped)
	n.link.cut()
}

// trimLog deletes at once what dibs would after a day.
func trimLog(n *node) {
	noticed, replaced := n.willLog("the log no longer holds this position"), n.willReplaceFilter()
	freeze(n)
	known := n.head()
	awaitWritesElsewhere(n)
	n.await("the log to grow", func() bool { return n.head() > known })
	n.trim(n.head() - 1)
	n.signal(syscall.SIGCONT)
	noticed()
	replaced()
}

// trim removes the log up to an entry, and keeps the sums of its counts as dibs does.
func (c *cluster) trim(last int64) {
	const record = " WHERE name = 'counts'"
	var sums struct {
		Seq    int64
		Counts map[int64]int64
	}
	c.must(json.Unmarshal(value[[]byte](c, "SELECT value FROM dibs_state"+record), &sums))
	var counts []byte
	c.each(fmt.Sprintf("SELECT counts FROM dibs_log WHERE seq > %d AND seq <= %d AND length(counts) > 0", sums.Seq, last), func() {
		var delta map[int64]int64
		c.must(json.Unmarshal(counts, &delta))
		for generation, n := range delta {
			sums.Counts[generation] += n
		}
	}, &counts)
	sums.Seq = max(sums.Seq, last)
	text, err := json.Marshal(sums)
	c.must(err)
	c.db.tamper("UPDATE dibs_state SET value = " + c.db.literal(text) + record)
	c.db.tamper(fmt.Sprint("DELETE FROM dibs_log WHERE seq <= ", last))
}

// damageSnapshot starts the node from a damaged snapshot, again if another node has just saved a new one.
func damageSnapshot(n *node) {
	n.await(n.name+" to ignore a snapshot", func() bool {
		n.end(terminate)
		n.clearSnapshotBits()
		n.start()
		n.awaitFilter()
		return strings.Contains(n.log()[n.logFrom:], "ignoring the snapshot")
	})
}

// clearSnapshotBits would turn taken names into free ones.
func (c *cluster) clearSnapshotBits() {
	var manifest struct{ ID int64 }
	var part string
	var data []byte
	c.await("a snapshot", func() bool {
		if json.Unmarshal(value[[]byte](c, "SELECT value FROM dibs_state WHERE name = 'snapshot'"), &manifest) != nil {
			return false
		}
		part = fmt.Sprintf(" WHERE name = 'snapshot/%016x/000000'", manifest.ID)
		data = value[[]byte](c, "SELECT value FROM dibs_state"+part)
		return len(data) > 0
	})
	clear(data[len(data)/4 : len(data)/2])
	c.db.tamper("UPDATE dibs_state SET value = " + c.db.literal(data) + part)
}

// applyRules moves every key of the default space, by taking the dot out of it or putting it back.
func applyRules(n *node) {
	dotsCount := func() bool {
		var got reply
		n.get("/v1/check?name="+strings.ReplaceAll(landmark, ".", ""), &got)
		return got.Available
	}
	before, rules := dotsCount(), "default"
	if before {
		rules = filepath.Join(n.t.TempDir(), "rules.toml")
		n.must(os.WriteFile(rules, []byte("preset = 'default'\nignored = '.'\n"), 0o600))
	}
	n.dibs("", "rules", "apply", rules)
	if dotsCount() == before {
		n.t.Fatal("the keys did not change")
	}
}

// undo runs a restore, and waits until the witnesses have noticed it and write again.
func (c *cluster) undo(witnesses []*node, restore func()) {
	var noticed []func()
	for _, n := range witnesses {
		noticed = append(noticed, n.willLog("dropping the filter"))
	}
	c.history.restore(restore)
	runAll(noticed)
	for _, n := range witnesses {
		n.awaitWrites(1)
	}
}

// restoreDump runs under two nodes. The third is stopped in the history that is then undone, and goes on when the new
// history is longer, so that nothing but the token tells the two apart.
func restoreDump(n *node) {
	restore := n.db.dump()
	n.awaitWrites(6 * lanes)
	freeze(n)
	undone := n.head()
	n.undo(n.others(n), restore)
	n.await("the new history to pass the old", func() bool { return n.head() > undone })
	n.signal(syscall.SIGCONT)
}

// overfill imports more names than the filters have room for. Each time takes more, so a long run stops at some size.
func overfill(n *node) {
	const enough = 300_000
	var room uint64
	var replaced []func()
	for _, n := range n.nodes {
		f := n.stats().Filter
		if f.Keys > enough {
			return
		}
		room, replaced = max(room, f.Capacity-min(f.Capacity, f.Keys)), append(replaced, n.willReplaceFilter())
	}
	n.fill(slugs, room+1)
	runAll(replaced)
}
