package dibs

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/dibs/dibs/internal/index"
	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/pgtest"
	"github.com/dibs/dibs/internal/store"
)

func TestMain(m *testing.M) {
	status := m.Run()
	pgtest.CloseShared()
	if err := goleak.Find(); status == 0 && err != nil {
		fmt.Println(err)
		status = 1
	}
	os.Exit(status)
}

// shortLease makes writes quick in tests that do not look at the lease.
const shortLease = 2 * time.Millisecond

func sqlitePath(t testing.TB) string { return filepath.Join(t.TempDir(), "dibs.db") }

var stores = map[string]func(testing.TB) string{"sqlite": sqlitePath, "postgres": pgtest.URL}

// onBothStores runs a test with the address of a new database of each kind.
func onBothStores(t *testing.T, test func(t *testing.T, db string)) {
	for name, address := range stores {
		t.Run(name, func(t *testing.T) { test(t, address(t)) })
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// node is a Registry whose calls to the store are counted, and whose database's clock can be moved.
type node struct {
	*Registry
	t   testing.TB
	spy *spy
}

func openNode(t testing.TB, c Config, tweaks ...func(*index.Options)) node {
	t.Helper()
	c.Logger = slog.New(slog.DiscardHandler)
	n := node{t: t, spy: &spy{}}
	var err error
	n.Registry, err = open(t.Context(), c, func(s store.Store, o *index.Options) store.Store {
		for _, tweak := range tweaks {
			tweak(o)
		}
		n.spy.Store = s
		return n.spy
	})
	must(t, err)
	t.Cleanup(func() { must(t, n.Close()) })
	return n
}

func (n node) claim(name, owner string) {
	n.t.Helper()
	_, err := n.Claim(n.t.Context(), ClaimRequest{Name: name, Owner: owner})
	must(n.t, err)
}

func (n node) hold(name, owner string) {
	n.t.Helper()
	_, err := n.Hold(n.t.Context(), HoldRequest{Name: name, Owner: owner})
	must(n.t, err)
}

func (n node) release(name, owner string) {
	n.t.Helper()
	_, err := n.Release(n.t.Context(), ReleaseRequest{Name: name, Owner: owner})
	must(n.t, err)
}

func (n node) forget(owner string) int {
	n.t.Helper()
	released, err := n.Forget(n.t.Context(), owner)
	must(n.t, err)
	return released
}

func (n node) check(name string) Result {
	n.t.Helper()
	res, err := n.Check(n.t.Context(), name)
	must(n.t, err)
	return res
}

func (n node) expect(available bool, names ...string) {
	n.t.Helper()
	results, err := n.CheckAll(n.t.Context(), names)
	must(n.t, err)
	for _, res := range results {
		if res.Available != available {
			n.t.Fatalf("%+v, want available = %v", res, available)
		}
	}
}

func (n node) load(text string, o ImportOptions) ImportSummary {
	n.t.Helper()
	sum, err := n.Import(n.t.Context(), strings.NewReader(text), o)
	must(n.t, err)
	return sum
}

func (n node) loadList(names []string) {
	n.t.Helper()
	n.load(strings.Join(names, "\n"), ImportOptions{Format: "list"})
}

// exported returns the export's lines in order.
func (n node) exported() string {
	n.t.Helper()
	var out strings.Builder
	_, err := n.Export(n.t.Context(), &out)
	must(n.t, err)
	return strings.Join(slices.Sorted(strings.Lines(out.String())), "")
}

func (n node) stats() Stats {
	n.t.Helper()
	s, err := n.Stats(n.t.Context())
	must(n.t, err)
	return s
}

// pass moves the database's clock on, as this node sees it.
func (n node) pass(d time.Duration) {
	n.t.Helper()
	n.spy.skew.Add(int64(d))
	_, err := n.index.Latest(n.t.Context())
	must(n.t, err)
}

func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("never happened:", what)
		}
	}
}

// numbered returns names with distinct keys under every preset.
func numbered(prefix string, n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprint(prefix, i)
	}
	return names
}

func rulesFile(t testing.TB, toml string) string {
	path := filepath.Join(t.TempDir(), "rules.toml")
	must(t, os.WriteFile(path, []byte(toml), 0o600))
	return path
}

type spy struct {
	store.Store
	reads, writes, scans atomic.Int64
	skew                 atomic.Int64
	down                 atomic.Bool
	// Hooks run when a call has its answer, and before the caller does.
	afterRead, afterPoll, afterWrite atomic.Pointer[func()]
}

var errDown = errors.New("the database is down")

func (s *spy) skewed(m store.Meta) store.Meta {
	m.Now = m.Now.Add(time.Duration(s.skew.Load()))
	return m
}

func runHook(hook *atomic.Pointer[func()]) {
	if fn := hook.Load(); fn != nil {
		(*fn)()
	}
}

func setHook(hook *atomic.Pointer[func()], fn func()) { hook.Store(&fn) }

func (s *spy) Read(ctx context.Context, keys []string) (store.Meta, []ledger.Row, error) {
	s.reads.Add(1)
	meta, rows, err := s.Store.Read(ctx, keys)
	runHook(&s.afterRead)
	return s.skewed(meta), rows, err
}

func (s *spy) Poll(ctx context.Context, seq int64) (store.Meta, []store.Entry, error) {
	if s.down.Load() {
		return store.Meta{}, nil, errDown
	}
	meta, entries, err := s.Store.Poll(ctx, seq)
	runHook(&s.afterPoll)
	return s.skewed(meta), entries, err
}

func (s *spy) Write(ctx context.Context, fn func(store.Tx) error) error {
	s.writes.Add(1)
	defer runHook(&s.afterWrite)
	return s.Store.Write(ctx, func(tx store.Tx) error { return fn(spyTx{tx, s}) })
}

func (s *spy) View(ctx context.Context, fn func(store.View) error) error {
	return s.Store.View(ctx, func(v store.View) error { return fn(spyView{v, s}) })
}

type spyTx struct {
	store.Tx
	spy *spy
}

func (t spyTx) Meta() store.Meta { return t.spy.skewed(t.Tx.Meta()) }

type spyView struct {
	store.View
	spy *spy
}

func (v spyView) Meta() store.Meta { return v.spy.skewed(v.View.Meta()) }

func (v spyView) Keys(fn func([]byte) error) error {
	v.spy.scans.Add(1)
	return v.View.Keys(fn)
}
