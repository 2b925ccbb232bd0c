package mysql

import (
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"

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

	// A writable replica, of itself. Only its applier is started, so it connects to nothing.
	replicate := "CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_PORT = %d; START SLAVE SQL_THREAD"
	if !server.MariaDB {
		replicate = "GRANT REPLICATION CLIENT ON *.* TO app; CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = %d; START REPLICA SQL_THREAD"
	}
	must(t, server.Admin(fmt.Sprintf(replicate, server.Port)))
	if server.MariaDB { // which counts only a replica that receives
		must(t, server.Admin("START SLAVE IO_THREAD"))
	}
	wantError(t, tryOpen(t, url+accepting, store.Setup{}), "replica")
}

func TestPrimaryIsFoundPastASilentHost(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer silent.Close()
	url := strings.Replace(mysqltest.URL(t), "@", "@"+silent.Addr().String()+",", 1)
	wantError(t, tryOpen(t, url+"?timeout=1s", creating), "not in a replication group")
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
