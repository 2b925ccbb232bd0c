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
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/dibs/dibs/internal/index"
	"github.com/dibs/dibs/internal/job/sweep"
	"github.com/dibs/dibs/internal/ledger"
	"github.com/dibs/dibs/internal/mysqltest"
	"github.com/dibs/dibs/internal/pgtest"
	"github.com/dibs/dibs/internal/store"
)

func TestMain(m *testing.M) {
	status := m.Run()
	pgtest.CloseShared()
	mysqltest.CloseShared()
	if err := leaks(); status == 0 && err != nil {
		fmt.Println(err)
		status = 1
	}
	os.Exit(status)
}

// patience bounds each wait for something that must happen. Only a failing test uses it up.
const patience = time.Minute

// leaks lists the goroutines that do not end. Goleak alone gives them half a second, and drivers close in the background.
func leaks() error {
	for deadline := time.Now().Add(patience); ; {
		if err := goleak.Find(); err == nil || time.Now().After(deadline) {
			return err
		}
	}
}

// shortLease makes writes quick in tests that do not look at the lease.
const shortLease = 2 * time.Millisecond

func sqlitePath(t testing.TB) string { return filepath.Join(t.TempDir(), "dibs.db") }

var stores = map[string]func(testing.TB) string{"sqlite": sqlitePath, "postgres": pgtest.URL, "mysql": mysqltest.URL}

// onEachStore runs a test with the address of a new database of each kind.
func onEachStore(t *testing.T, test func(t *testing.T, db string)) {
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
	c.Logger, c.Create = slog.New(slog.DiscardHandler), !c.MustExist
	n := node{t: t, spy: &spy{}}
	var err error
	var filtered bool
	n.Registry, err = open(t.Context(), c, func(s store.Store, o *index.Options) store.Store {
		for _, tweak := range tweaks {
			tweak(o)
		}
		n.spy.Store, filtered = s, !o.NoFilter
		return n.spy
	})
	must(t, err)
	t.Cleanup(func() { must(t, n.Close()) })
	if filtered {
		n.awaitFilter() // Open gives it only a moment, which a busy machine may miss
	}
	return n
}

func (n node) awaitFilter() {
	n.t.Helper()
	eventually(n.t, "a filter", func() bool { return n.stats().Filter.Ready })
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

// sweep removes what has lapsed by the clock that this node sees.
func (n node) sweep() {
	n.t.Helper()
	meta, _, _, err := n.db.Read(n.t.Context(), nil, nil)
	must(n.t, err)
	must(n.t, sweep.Before(n.t.Context(), n.db, meta.Now))
}

// is fails unless a call was refused in that way.
func is(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got %v, want %v", err, want)
	}
}

// errOf drops a call's result.
func errOf[T any](_ T, err error) error { return err }

func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(5 * time.Millisecond) {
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
	members              atomic.Int64 // further members of shared keys that transactions have read
	skew                 atomic.Int64
	down                 atomic.Bool
	inTurn               atomic.Bool // no write begins while another's hook runs
	turn                 sync.Mutex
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

// once is sync.OnceFunc, except that later calls do not wait for the first.
func once(fn func()) func() {
	var called atomic.Bool
	return func() {
		if !called.Swap(true) {
			fn()
		}
	}
}

func setHook(hook *atomic.Pointer[func()], fn func()) { hook.Store(&fn) }

func (s *spy) Read(ctx context.Context, keys, names []string) (store.Meta, []ledger.Row, []store.Record, error) {
	if s.down.Load() {
		return store.Meta{}, nil, nil, errDown
	}
	meta, rows, records, err := s.Store.Read(ctx, keys, names)
	if len(keys) > 0 {
		s.reads.Add(1)
		runHook(&s.afterRead)
	}
	return s.skewed(meta), rows, records, err
}

func (s *spy) Poll(ctx context.Context, seq int64) (store.Meta, []store.Entry, error) {
	if s.down.Load() {
		return store.Meta{}, nil, errDown
	}
	meta, entries, err := s.Store.Poll(ctx, seq)
	runHook(&s.afterPoll)
	return s.skewed(meta), entries, err
}

func (s *spy) Write(ctx context.Context, fn func(store.Tx) error) (store.Meta, error) {
	if s.inTurn.Load() {
		s.turn.Lock()
		defer s.turn.Unlock()
	}
	s.writes.Add(1)
	defer runHook(&s.afterWrite)
	return s.Store.Write(ctx, func(tx store.Tx) error { return fn(spyTx{spyReader{tx, s}, tx}) })
}

func (s *spy) View(ctx context.Context, fn func(store.Reader) error) error {
	return s.Store.View(ctx, func(r store.Reader) error { return fn(spyReader{r, s}) })
}

type spyTx struct {
	spyReader
	tx store.Tx
}

func (t spyTx) Apply(c *store.Changes) error { return t.tx.Apply(c) }
func (t spyTx) Append(a *store.Append) error { return t.tx.Append(a) }

type spyReader struct {
	store.Reader
	spy *spy
}

func (r spyReader) Meta() (store.Meta, error) {
	meta, err := r.Reader.Meta()
	return r.spy.skewed(meta), err
}

func (r spyReader) Keys(fn func([]byte) error) error {
	r.spy.scans.Add(1)
	return r.Reader.Keys(fn)
}

func (r spyReader) Members(key string, owners []string) ([]ledger.Member, error) {
	members, err := r.Reader.Members(key, owners)
	r.spy.members.Add(int64(len(members)))
	return members, err
}

func (r spyReader) Tagged(key string, tags store.Range, limit int) ([]ledger.Member, error) {
	members, err := r.Reader.Tagged(key, tags, limit)
	r.spy.members.Add(int64(len(members)))
	return members, err
}

// openReal has no spy, which would hide what a store offers beyond the contract.
func openReal(t *testing.T, c Config) node {
	t.Helper()
	c.Logger = slog.New(slog.DiscardHandler)
	r, err := Open(t.Context(), c)
	must(t, err)
	t.Cleanup(func() { _ = r.Close() })
	if !c.NoFilter {
		r.index.AwaitFilter(t.Context(), patience) // or its scan may meet the damage that a test does next
	}
	return node{Registry: r, t: t}
}
