package dibs

import (
	"testing"
	"time"
)

// parted returns a database in which two owners have shared a key, and both have renamed.
func parted(t *testing.T, rules, first, second string) node {
	n := openNode(t, Config{DB: sqlitePath(t), Rules: rules, NoFilter: true, Lease: shortLease})
	n.load("id,username\na,"+first+"\nb,"+second, ImportOptions{})
	n.rename(first, "alices", "a")
	n.rename(second, "bertas", "b")
	n.leads(first, "alices")
	n.leads(second, "bertas")
	return n
}

func TestASharedKeysRedirectsOutliveAnExport(t *testing.T) {
	export := parted(t, "default", "Sam", "sam").exported()
	n := openNode(t, Config{DB: sqlitePath(t), NoFilter: true, Lease: shortLease})
	n.load(export, ImportOptions{})
	n.leads("Sam", "alices")
	n.leads("sam", "bertas")
}

func TestRedirectsOutliveAChangeOfRules(t *testing.T) {
	for name, c := range map[string]struct{ from, to, first, second string }{
		"a key stays shared": {"default", "gmail", "Jane.Roe", "jane.roe"},
		"a key is split":     {"gmail", "default", "jane.roe", "janeroe"},
		"keys are merged":    {"default", "gmail", "jane.roe", "janeroe"},
	} {
		t.Run(name, func(t *testing.T) {
			n := parted(t, c.from, c.first, c.second)
			n.apply(c.to, false)
			n.leads(c.first, "alices")
			n.leads(c.second, "bertas")
			n.expectWhole()
		})
	}
}

func TestTheSweepKeepsASharedKeysRedirects(t *testing.T) {
	onEachStore(t, func(t *testing.T, db string) {
		n := openNode(t, Config{DB: db, NoFilter: true, Lease: shortLease})
		n.load("id,username\na,Sam\nb,sam", ImportOptions{})
		n.rename("Sam", "alices", "a")
		n.release("sam", "b")
		n.pass(40 * 24 * time.Hour)
		n.sweep()
		n.leads("Sam", "alices")
		n.leads("sam", "")
		n.expect(true, "sam")

		n.forget("a")
		n.sweep()
		if rows := n.stats().Names; rows != 1 {
			t.Errorf("%d rows, where only alices cools", rows)
		}
		n.expectWhole()
	})
}

func TestASharedKeyIsTakenDuringAChangeOfRules(t *testing.T) {
	n := parted(t, "default", "Jane.Roe", "jane.roe")
	n.load("id,username\nd,janeroe", ImportOptions{})
	other := openNode(t, n.config)
	n.applyAround("gmail", func() {
		other.pass(40 * 24 * time.Hour)
		other.claim("jane.roe", "c")
		other.forget("a")
	})
	n.expectNoTrace("a")
	n.expectWhole()
}

func TestASharedKeyIsLeftDuringAChangeOfRules(t *testing.T) {
	c := Config{DB: sqlitePath(t), NoFilter: true, Lease: shortLease}
	n, other := openNode(t, c), openNode(t, c)
	n.load("id,username\na,Jane.Roe\nb,jane.roe", ImportOptions{})
	n.rename("Jane.Roe", "alices", "a")
	n.applyAround("gmail", func() { other.rename("jane.roe", "bertas", "b") })
	n.leads("Jane.Roe", "alices")
	n.leads("jane.roe", "bertas")
	n.expectWhole()
}
