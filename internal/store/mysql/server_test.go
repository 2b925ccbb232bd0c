package mysql

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/dibs/dibs/internal/mysqltest"
	"github.com/dibs/dibs/internal/store"
)

const accepting = "?accept-lost-commits=true"

func TestUnfitServersAreRefused(t *testing.T) {
	server := mysqltest.Private(t, "--log-bin=binlog", "--sync-binlog=1", "--server-id=1")
	url, err := server.NewDatabase()
	must(t, err)
	s, ctx := open(t, url), t.Context()
	meta, _, _, err := s.Read(ctx, nil, nil)
	must(t, err)
	blindWrite := func(tx store.Tx) error {
		return tx.Append(&store.Append{Token: store.NewToken(), Epoch: meta.Epoch, NextEpoch: meta.Epoch})
	}
	for _, c := range []struct {
		name, bad, good, want string
		lossy                 bool
	}{
		{"read_only", "1", "0", "read-only", false},
		{"innodb_flush_log_at_trx_commit", "2", "1", "innodb_flush_log_at_trx_commit is 2", true},
		{"sync_binlog", "0", "1", "sync_binlog is 0", true},
	} {
		for _, call := range []func() error{
			func() error { _, _, _, err := s.Read(ctx, []string{"robin"}, nil); return err },
			func() error { _, _, err := s.Poll(ctx, 1); return err },
			func() error { _, err := s.Write(ctx, blindWrite); return err },
			func() error { return s.View(ctx, func(store.Reader) error { return nil }) },
			func() error { return tryOpen(t, url, store.Setup{}) },
		} {
			must(t, server.Admin("SET GLOBAL "+c.name+" = "+c.good))
			must(t, call())
			must(t, server.Admin("SET GLOBAL "+c.name+" = "+c.bad))
			wantError(t, call(), c.want)
		}
		if err := tryOpen(t, url+accepting, store.Setup{}); (err == nil) != c.lossy {
			t.Errorf("%s, accepted: %v", c.name, err)
		}
		must(t, server.Admin("SET GLOBAL "+c.name+" = "+c.good))
	}

	must(t, server.Admin("SET GLOBAL binlog_format = STATEMENT"))
	wantError(t, tryOpen(t, url, store.Setup{}), "binlog_format")
	must(t, server.Admin("SET GLOBAL binlog_format = ROW"))
}

func TestWritableReplicasAreRefusedUntilPromoted(t *testing.T) {
	source := mysqltest.Private(t, "--log-bin=shop-bin", "--server-id=1")
	replica := mysqltest.Private(t, "--log-bin=shop-bin", "--server-id=2", "--sync-binlog=1")
	url, err := replica.NewDatabase()
	must(t, err)
	follow := "CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = %d, SOURCE_USER = 'root'"
	right, promote := "REPLICATION CLIENT", "STOP REPLICA"
	if replica.MariaDB {
		follow, right, promote = strings.NewReplacer("REPLICATION SOURCE", "MASTER", "SOURCE", "MASTER").Replace(follow), "SLAVE MONITOR", "RESET SLAVE ALL"
	}
	// The source's log starts with the making of an account that the replica has already.
	must(t, replica.Admin("DROP USER app; "+fmt.Sprintf(follow, source.Port)+"; START REPLICA"))
	must(t, source.Admin("GRANT ALL ON "+databaseOf(url)+".* TO app"))
	eventually(t, func(context.Context) error { return mysqltest.Exec(url, "DO 1") })
	refused := func() { t.Helper(); wantError(t, tryOpen(t, url, creating), "replica") }
	refused()

	must(t, replica.Admin("GRANT "+right+" ON *.* TO app"))
	refused()
	must(t, replica.Admin("STOP REPLICA SQL_THREAD"))
	refused()
	if replica.MariaDB {
		must(t, replica.Admin("STOP REPLICA"))
		refused()
	}

	must(t, replica.Admin(promote))
	must(t, tryOpen(t, url, creating))
	must(t, replica.Admin("REVOKE "+right+" ON *.* FROM app"))
	must(t, tryOpen(t, url, creating))
}

func TestPrimaryIsFoundPastASilentHost(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer silent.Close()
	url := strings.Replace(mysqltest.URL(t), "@", "@"+silent.Addr().String()+",", 1)
	// The silent host uses up the whole timeout, which must be long enough for the other to answer.
	for timeout := time.Second; timeout < time.Minute; timeout *= 2 {
		err = tryOpen(t, fmt.Sprint(url, "?timeout=", timeout), creating)
		if err == nil || strings.Contains(err.Error(), "not in a replication group") {
			break
		}
	}
	wantError(t, err, "not in a replication group")
	must(t, claim(t.Context(), open(t, url+accepting), "robin"))
}

func TestOnlyPassingFailuresAreUnreachable(t *testing.T) {
	url := mysqltest.URL(t)
	closed, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	closed.Close()
	for address, want := range map[string]bool{
		"mysql://app:" + mysqltest.Password + "@" + closed.Addr().String() + "/db": true,
		strings.Replace(url, mysqltest.Password, mysqltest.Password+"x", 1):        false,
		url + "x": false,
	} {
		err := tryOpen(t, address, creating)
		wantError(t, err, "mysql://127.0.0.1")
		if errors.Is(err, store.ErrUnreachable) != want {
			t.Errorf("%v: unreachable is not %v", err, want)
		}
	}
}
