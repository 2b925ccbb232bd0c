package dibs

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

const oldUsers = `id,username
1,Sam
2,sam
3,x
4,o'neil
5,Zoë
6,
7,007
1,Sam
8,robin
9,lola
`

func TestImportKeepsOldNames(t *testing.T) {
	onEachStore(t, func(t *testing.T, db string) {
		n := openNode(t, Config{DB: db, Lease: shortLease})
		n.hold("robin", "guest")
		n.claim("1ola", "early")

		var reports [2]strings.Builder
		want := ImportSummary{Read: 10, Added: 6, AlreadyPresent: 1, Collisions: 2, Skipped: 1, Displaced: 1, BreakRules: 3}
		for i, dry := range []bool{true, false} {
			before := n.exported()
			if got := n.load(oldUsers, ImportOptions{DryRun: dry, Report: &reports[i]}); got != want {
				t.Errorf("dry run %v: %+v", dry, got)
			}
			if (n.exported() == before) != dry {
				t.Errorf("dry run %v: the database is now\n%s", dry, n.exported())
			}
		}
		for _, line := range []string{"3,collision,sam,2,shares its key with Sam (owner 1)", "7,skipped", "10,displaced,robin,8", "11,collision,lola"} {
			if !strings.Contains(reports[1].String(), line) || reports[0].String() != reports[1].String() {
				t.Errorf("no %q in both of\n%s%s", line, &reports[0], &reports[1])
			}
		}
		for text, want := range map[string]Member{"X": {"x", "3"}, "O'Neil": {"o'neil", "4"}, "ZOË": {"Zoë", "5"}, "007": {"007", "7"}} {
			if rec, err := n.Lookup(t.Context(), text); err != nil || (Member{rec.Name, rec.Owner}) != want {
				t.Errorf("%s: %+v, %v", text, rec, err)
			}
		}

		before := n.exported()
		if got := n.load(oldUsers, ImportOptions{}); got != (ImportSummary{Read: 10, AlreadyPresent: 9, Skipped: 1, BreakRules: 3}) || n.exported() != before {
			t.Errorf("the second import: %+v", got)
		}

		n.release("sam", "1")
		n.release("sam", "1") // a repeat, though the key is now somebody else's
		n.pass(365 * 24 * time.Hour)
		n.expect(false, "sam")
		if n.forget("2") != 1 {
			t.Error("an imported owner was not found")
		}
		n.expect(false, "sam")
		n.pass(31 * 24 * time.Hour)
		n.expect(true, "sam")
	})
}

func TestAMalformedImportStoresNothing(t *testing.T) {
	n := openNode(t, Config{DB: sqlitePath(t)})
	for _, bad := range []string{"2,caf\xe9\n", strings.Repeat("9", 300) + ",lola\n"} {
		_, err := n.Import(t.Context(), strings.NewReader("id,username\n1,robin\n"+bad), ImportOptions{})
		if err == nil || !strings.Contains(err.Error(), "line 3") || !strings.Contains(err.Error(), "nothing was stored") {
			t.Errorf("got %v", err)
		}
	}
	n.expect(true, "robin")
}

func TestAnInterruptedImportIsRunAgain(t *testing.T) {
	onEachStore(t, func(t *testing.T, db string) {
		var file strings.Builder
		file.WriteString("id,username\n")
		names := numbered("user", 30000)
		for i, name := range names {
			fmt.Fprintf(&file, "%d,%s\n%d,shared\n", i, name, i%9000) // one key spans chunks
		}
		n := openNode(t, Config{DB: db, NoFilter: true, Lease: shortLease})
		dry := n.load(file.String(), ImportOptions{DryRun: true})
		if dry != (ImportSummary{Read: 60000, Added: 30001, Collisions: 8999, AlreadyPresent: 21000}) {
			t.Errorf("%+v", dry)
		}

		ctx, cancel := context.WithCancel(t.Context())
		setHook(&n.spy.afterWrite, func() {
			if meta, _, _, err := n.spy.Read(ctx, nil, nil); err == nil && meta.Rows() > 0 {
				cancel()
			}
		})
		if _, err := n.Import(ctx, strings.NewReader(file.String()), ImportOptions{}); !errors.Is(err, context.Canceled) {
			t.Fatalf("got %v", err)
		}
		if sum := n.load(file.String(), ImportOptions{}); sum.Read != dry.Read || sum.AlreadyPresent <= dry.AlreadyPresent || sum.Skipped > 0 {
			t.Errorf("%+v", sum)
		}
		n.expect(false, names...)
		if got := n.forget("8999"); got != 2 {
			t.Errorf("forget released %d", got)
		}
	})
}

func TestExportRoundTripsBetweenStores(t *testing.T) {
	for from, to := range map[string]string{"sqlite": "postgres", "postgres": "mysql", "mysql": "sqlite"} {
		t.Run(from, func(t *testing.T) {
			old := openNode(t, Config{DB: stores[from](t), Lease: shortLease})
			old.load(oldUsers+"10,"+strings.Repeat("long", 200)+"\n", ImportOptions{})
			old.loadList([]string{"ownerless"})
			old.hold("held", "a")
			for _, name := range []string{"cooling", "erased", "resumes"} {
				old.claim(name, name)
				old.release(name, name)
			}
			old.forget("erased")
			old.hold("resumes", "resumes")
			export := old.exported()
			if lines := strings.Count(export, "\n"); lines != 14 || strings.Count(export, "erased") != 1 {
				t.Errorf("%d lines:\n%s", lines, export)
			}

			n := openNode(t, Config{DB: stores[to](t), Lease: shortLease})
			n.load(export, ImportOptions{})
			if sum := n.load(export, ImportOptions{}); sum.AlreadyPresent != sum.Read || n.exported() != export {
				t.Errorf("%+v, and the export is now\n%s", sum, n.exported())
			}
			n.pass(time.Hour)
			n.expect(true, "held")
			n.expect(false, "cooling", "erased", "resumes", "ownerless", "sam")
			n.claim("cooling", "cooling")
		})
	}
}

func TestAnExportNeedsItsRules(t *testing.T) {
	old := openNode(t, Config{DB: sqlitePath(t), Lease: shortLease})
	gmail := openNode(t, Config{DB: sqlitePath(t), Rules: "gmail"})
	old.claim("jane.roe", "a")
	named := old.exported()
	old.forget("a")
	for _, export := range []string{named, old.exported()} {
		if _, err := gmail.Import(t.Context(), strings.NewReader(export), ImportOptions{}); err == nil || !strings.Contains(err.Error(), "rules show") {
			t.Errorf("%s gave %v", export, err)
		}
	}
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(b []byte) (int, error) { return f(b) }

func TestStalledExportsLeaveConnectionsForChecks(t *testing.T) {
	onEachStore(t, func(t *testing.T, db string) {
		n := openNode(t, Config{DB: db, Lease: shortLease, NoFilter: true})
		n.loadList(numbered("user", 3000)) // more than an export buffers
		var exports sync.WaitGroup
		defer exports.Wait()
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		var stalled atomic.Int64
		for range 16 {
			exports.Go(func() {
				_, _ = n.Export(ctx, writerFunc(func([]byte) (int, error) {
					stalled.Add(1)
					<-ctx.Done()
					return 0, ctx.Err()
				}))
			})
		}
		eventually(t, "the exports stall", func() bool { return stalled.Load() >= maxScans })
		for range 20 {
			n.expect(false, "user7")
		}
	})
}
