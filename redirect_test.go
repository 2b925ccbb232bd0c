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
