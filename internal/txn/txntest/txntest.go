// Package txntest gives tests nodes on one SQLite file, and lets them come between a node and its store.
package txntest

import (
	"context"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/dibs/dibs/internal/catalog"
	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/store"
	"github.com/dibs/dibs/internal/store/sqlite"
	"github.com/dibs/dibs/internal/txn"
	"github.com/dibs/dibs/names"
)

// Lease is that of a new database.
const Lease = 40 * time.Millisecond

// Node is one process's connection to a database.
type Node struct {
	*txn.DB
	Path string

	t   testing.TB
	tap *tap
}

// New makes an empty database with the default rules.
func New(t testing.TB) *Node { return open(t, filepath.Join(t.TempDir(), "dibs.db")) }

// Peer opens the same database again.
func (n *Node) Peer() *Node { return open(n.t, n.Path) }

func open(t testing.TB, path string) *Node {
	rules, err := names.Load("default")
	Must(t, err)
	s, _, err := sqlite.Open(t.Context(), path, store.Setup{
		CreateFile: true,
		Records:    func(*store.Version1) []store.Record { return txn.Seed(catalog.First(rules, Lease), 0) },
	})
	Must(t, err)
	t.Cleanup(func() { Must(t, s.Close()) })
	n := &Node{Path: path, t: t, tap: &tap{Store: s}}
	n.DB = txn.New(n.tap)
	n.Meta() // reads the catalogue
	return n
}

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Meta returns the present state.
func (n *Node) Meta() (m store.Meta) {
	n.t.Helper()
	Must(n.t, n.View(n.t.Context(), func(t *txn.Txn) error {
		m = t.Meta
		return nil
	}))
	return m
}

// Commit runs a transaction under the lock.
func (n *Node) Commit(fn func(*txn.Txn) error) store.Meta {
	n.t.Helper()
	m, err := n.Update(n.t.Context(), fn)
	Must(n.t, err)
	return m
}

// Claimed returns the row of a key that is an owner's.
func Claimed(key, owner string) ledger.Row {
	return ledger.Row{Key: key, Members: []ledger.Member{{Name: key, Owner: owner, Role: ledger.Owner}}}
}

// Set gives keys to an owner, whoever had them. Without one it removes their rows.
func (n *Node) Set(owner string, keys ...string) store.Meta {
	n.t.Helper()
	return n.Commit(func(t *txn.Txn) error {
		if err := t.Prefetch(keys, nil); err != nil {
			return err
		}
		for _, key := range keys {
			if owner == "" {
				t.Put(ledger.Row{Key: key})
			} else {
				t.Put(Claimed(key, owner))
			}
		}
		return nil
	})
}

// Row returns a key's stored row, which may not exist.
func (n *Node) Row(key string) ledger.Row {
	n.t.Helper()
	_, rows, _, err := n.Read(n.t.Context(), []string{key}, nil)
	Must(n.t, err)
	return append(rows, ledger.Row{})[0]
}

// A Point is a moment within a call to the store.
type Point int

// The points.
const (
	BeforeWrite Point = iota
	AfterWrite
	AfterScan // of the keys, while its view is still open
)

// Once calls fn when the node next comes to a point.
func (n *Node) Once(p Point, fn func()) { n.tap.hooks.Store(p, fn) }

type tap struct {
	store.Store
	hooks sync.Map
}

func (t *tap) reach(p Point) {
	if fn, ok := t.hooks.LoadAndDelete(p); ok {
		fn.(func())()
	}
}

func (t *tap) Write(ctx context.Context, fn func(store.Tx) error) (store.Meta, error) {
	t.reach(BeforeWrite)
	defer t.reach(AfterWrite)
	return t.Store.Write(ctx, fn)
}

func (t *tap) View(ctx context.Context, fn func(store.Reader) error) error {
	return t.Store.View(ctx, func(r store.Reader) error { return fn(reader{r, t}) })
}

type reader struct {
	store.Reader
	tap *tap
}

func (r reader) Keys(fn func(key []byte) error) error {
	defer r.tap.reach(AfterScan)
	return r.Reader.Keys(fn)
}
