package index

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/dibs/dibs/internal/txn/txntest"
)

var must = txntest.Must

// node is an Index under test.
type node struct {
	*Index
	t *testing.T
}

func start(t *testing.T, db *txntest.Node) node {
	ix := Open(db.DB, Options{Logger: slog.New(slog.DiscardHandler)})
	t.Cleanup(ix.Close)
	return node{ix, t}
}

// until asks for view after view, until one will do.
func (n node) until(what string, next func(context.Context) (*View, error), good func(*View) bool) *View {
	n.t.Helper()
	ctx, cancel := context.WithTimeout(n.t.Context(), time.Minute)
	defer cancel()
	for ctx.Err() == nil {
		if v, err := next(ctx); err == nil && good(v) {
			return v
		}
	}
	n.t.Fatalf("waited in vain for %s", what)
	return nil
}

func anyView(*View) bool { return true }

func (n node) latest() *View { return n.until("a poll", n.Latest, anyView) }

// check returns the view that a check would get.
func (n node) check() *View { return n.until("a view", n.Fresh, anyView) }

func (n node) filtered() *View { return n.until("the filter", n.Latest, (*View).HasFilter) }

// leased checks until the node is a reader.
func (n node) leased() *View {
	return n.until("a lease", n.Fresh, func(v *View) bool { return v.lease > 0 })
}

func TestTheCacheForgetsAKeyThatTheLogNames(t *testing.T) {
	db := txntest.New(t)
	db.Set("ann", "robin", "wren")
	n := start(t, db)
	_, _, err := n.Read(t.Context(), n.check(), []string{"robin", "wren"})
	must(t, err)
	db.Set("", "robin")
	v := n.latest()
	if _, ok := v.Cached("robin"); ok {
		t.Error("the changed key is still cached")
	}
	if free, ok := v.Cached("wren"); free || !ok {
		t.Errorf("the other key is cached as free: %v, at all: %v", free, ok)
	}
}
