//go:build linux

package faulttest

import (
	"encoding/binary"
	"fmt"
	"slices"
	"syscall"
	"time"
)

// reader is a line of the stored list of readers.
type reader struct {
	ID     int64
	Lease  time.Duration
	Marked bool
}

func (c *cluster) readers() []reader {
	stored := value[[]byte](c, "SELECT value FROM dibs_state WHERE name = 'readers'")
	list := make([]reader, len(stored)/binary.Size(reader{}))
	_, err := binary.Decode(stored, binary.BigEndian, list)
	c.must(err)
	return list
}

func (c *cluster) awaitReaders(count int) {
	if c.sabotage == "unregistered" {
		return
	}
	c.await(fmt.Sprint(count, " readers"), func() bool {
		list := c.readers()
		return len(list) == count && !slices.ContainsFunc(list, func(r reader) bool { return r.Marked })
	})
}

// idle takes the node's checks away until it leaves the list, and then has it join again. It writes all the while.
func idle(n *node) {
	n.spared.Store(true)
	n.awaitReaders(len(n.nodes) - 1)
	n.awaitWrites(3 * lanes)
	defer n.load.chase(n)()
	n.spared.Store(false)
	n.awaitReaders(len(n.nodes))
}

// leave has the node take itself off the list, and come back as another.
func leave(n *node) {
	defer n.load.chase(n)()
	n.restart()
	n.awaitReaders(len(n.nodes))
}

// removeInMidWrite wakes the node when it is no reader any more, with its writes and checks still in hand.
func removeInMidWrite(n *node) {
	freezeInMidWrite(n)
	n.awaitReaders(len(n.nodes) - 1)
	awaitWritesElsewhere(n)
	n.signal(syscall.SIGCONT)
}

// loseReports has a reader removed that is alive, and so far away that its lease runs long after any poll.
func loseReports(n *node) {
	const trip = 4 * lease
	n.link.delay.Store(int64(trip))
	defer n.link.delay.Store(0)
	far := func() (id int64) {
		n.await(n.name+" to take a long lease", func() bool {
			for _, r := range n.readers() {
				if r.Lease > 2*trip && !r.Marked {
					id = r.ID
				}
			}
			return id != 0
		})
		return id
	}
	far()
	defer n.db.blockReports()()
	defer n.load.chase(n)()
	id := far()
	n.await(n.name+" to be removed", func() bool {
		return !slices.ContainsFunc(n.readers(), func(r reader) bool { return r.ID == id })
	})
	far()
}
