//go:build linux

package faulttest

import (
	"testing"

	"github.com/dibs/dibs/internal/mysqltest"
)

// TestFaultsOnGroup leaves out the faults that need a link, since two of its nodes go straight to the members.
func TestFaultsOnGroup(t *testing.T) {
	members := mysqltest.PrivateGroup(t)
	if *only == "" {
		*only = "primary|^kill -9$|SIGSTOP|rules apply|restore"
		defer func() { *only = "" }()
	}
	testFaults(t, func(c *cluster) database {
		g := &group{&mySQL{cluster: c}, members}
		g.elect()
		c.must(g.primary.Admin(createMySQL))
		return g
	})
}

// group is three MySQL servers in Group Replication.
type group struct {
	*mySQL
	members *mysqltest.Group
}

// url lists every member, for all but the first node. That one knows only its link, which leads to an old primary until
// it is redirected: it would give the stale answers, if there were any.
func (g *group) url(port int) string {
	if len(g.links) > 0 && port == g.links[0].port() {
		return g.mySQL.url(port)
	}
	return g.members.URL(databaseName)
}

func (g *group) faults() []fault {
	return []fault{{"primary killed", g.killPrimary}, {"primary cut off", g.cutOffPrimary}}
}

// elect waits for a primary.
func (g *group) elect() {
	var err error
	g.primary, err = g.members.Primary()
	g.must(err)
}

// failOver waits until the nodes that know every member have found the new primary, and then leads the first there too.
func (g *group) failOver() {
	g.elect()
	awaitWritesElsewhere(g.nodes[0])
	awaitOutage(g.nodes[0])
	g.redirect()
}

func (g *group) killPrimary(*node) {
	old := g.primary
	old.Kill()
	g.must(old.Start()) // outside the group, where it is writable and soon stale
	g.failOver()
	g.must(g.members.Rejoin(old))
}

func (g *group) cutOffPrimary(*node) {
	old := g.primary
	g.members.CutOff(old)
	g.failOver()
	g.awaitHealth()
	if !old.IsPrimary() {
		g.t.Fatal("the old primary no longer takes itself for one")
	}
	g.members.CutOff(nil)
	g.must(g.members.Rejoin(old))
}
