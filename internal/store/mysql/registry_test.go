package mysql_test

import (
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/dibs/dibs"
	"github.com/dibs/dibs/internal/mysqltest"
)

func TestRunningNodesRecoverFromDamageAndRestore(t *testing.T) {
	t.Parallel() // each audit waits out the longest lease
	server, url, dir, ctx := mysqltest.Shared(t), mysqltest.URL(t), t.TempDir(), t.Context()
	must := func(_ any, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	shell := func(script string) {
		t.Helper()
		must(nil, server.Shell(dir, strings.ReplaceAll(script, "DB", url[strings.LastIndexByte(url, '/')+1:])))
	}
	var nodes [2]*dibs.Registry
	for i := range nodes {
		var err error
		nodes[i], err = dibs.Open(ctx, dibs.Config{DB: url, Create: true, Logger: slog.New(slog.DiscardHandler)})
		must(nil, err)
		defer nodes[i].Close()
	}
	// await waits until every node gives this error, or else answers. Until then no answer may be another.
	await := func(name string, available bool, want error) {
		t.Helper()
		for _, node := range nodes {
			for deadline := time.Now().Add(time.Minute); ; time.Sleep(5 * time.Millisecond) {
				result, err := node.Check(ctx, name)
				if err == nil && result.Available != available || time.Now().After(deadline) {
					t.Fatalf("%+v, %v", result, err)
				}
				if errors.Is(err, want) {
					break
				}
			}
		}
	}
	// inTime repeats a call that a stalled machine has made miss its deadline.
	inTime := func(call func() error) {
		t.Helper()
		err := call()
		for deadline := time.Now().Add(time.Minute); err != nil && strings.Contains(err.Error(), "did not answer") && time.Now().Before(deadline); {
			err = call()
		}
		must(nil, err)
	}
	claim := func(node int, name, owner string) {
		t.Helper()
		inTime(func() error {
			_, err := nodes[node].Claim(ctx, dibs.ClaimRequest{Name: name, Owner: owner})
			return err
		})
	}
	claim(0, "robin", "1")
	shell("mysqldump --single-transaction --hex-blob --no-tablespaces --loose-set-gtid-purged=OFF DB > dibs.sql")
	claim(0, "wren", "2")

	shell("mysql DB -e 'TRUNCATE dibs_names'")
	await("robin", false, dibs.ErrDamaged)

	shell("mysql DB < dibs.sql")
	await("robin", false, nil)
	await("wren", true, nil)

	shell("mysql DB -e 'TRUNCATE dibs_log'")
	await("robin", false, dibs.ErrDamaged)
	inTime(func() error { _, err := nodes[1].Verify(ctx, dibs.VerifyOptions{Recount: true}); return err })
	await("robin", false, nil)
	claim(1, "wren", "3")
	await("wren", false, nil)
}
