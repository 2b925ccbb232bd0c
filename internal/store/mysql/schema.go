package mysql

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/dibs/dibs/internal/store"
)

// DYNAMIC allows an index of 3072 bytes, which a key and an owner need.
const tableOptions = " ENGINE = InnoDB ROW_FORMAT = DYNAMIC"

var (
	keyType   = fmt.Sprintf("VARBINARY(%d) NOT NULL", store.MaxKey)
	ownerType = fmt.Sprintf("VARBINARY(%d) NOT NULL", store.MaxOwner)
)

var tables = []struct{ name, columns string }{
	{"dibs_meta", `id TINYINT PRIMARY KEY, version INT NOT NULL, stamp BIGINT NOT NULL, seal BIGINT NOT NULL,
		canary FLOAT NOT NULL`},
	// A NULL name is the key. Lapses is when the row became free, unless a ticket or a chain keeps it. Part is its
	// partition.
	{"dibs_names", `k ` + keyType + ` PRIMARY KEY, name BLOB, owner ` + ownerType + `, seq BIGINT NOT NULL,
		role TINYINT NOT NULL DEFAULT 1, chain BIGINT, more BIGINT, held_until BIGINT, cooling_until BIGINT,
		ticket VARBINARY(64), lapses BIGINT, part TINYINT NOT NULL DEFAULT 0,
		INDEX owner (part, owner, k), INDEX lapses (lapses)`},
	{"dibs_members", `k ` + keyType + `, owner ` + ownerType + `, tag VARBINARY(17) NOT NULL, name BLOB NOT NULL,
		role TINYINT NOT NULL, chain BIGINT NOT NULL, PRIMARY KEY (k, owner, tag), INDEX tag (k, tag), INDEX owner (owner, k)`},
	{"dibs_history", `k ` + keyType + `, at BIGINT NOT NULL, id BIGINT NOT NULL, generation BIGINT NOT NULL,
		owner ` + ownerType + `, former ` + ownerType + `, detail MEDIUMBLOB NOT NULL,
		PRIMARY KEY (k, at, id), INDEX owner (owner, k), INDEX former (former, k), INDEX age (generation, at)`},
	// Key_bytes is the running total of the lengths of changed, by which a poll is cut.
	{"dibs_log", `seq BIGINT PRIMARY KEY, token BIGINT NOT NULL, at BIGINT NOT NULL, epoch BIGINT NOT NULL,
		added BIGINT NOT NULL, removed BIGINT NOT NULL, pending BIGINT NOT NULL, log_bytes BIGINT NOT NULL,
		key_bytes BIGINT NOT NULL, reset TINYINT NOT NULL, counts LONGBLOB NOT NULL, changed LONGBLOB NOT NULL`},
	{"dibs_state", `name VARBINARY(255) PRIMARY KEY, value LONGBLOB NOT NULL, seq BIGINT NOT NULL`},
	{"dibs_reports", `reader BIGINT PRIMARY KEY, seq BIGINT NOT NULL, token BIGINT NOT NULL`},
}

const createGuard = "CREATE SQL SECURITY INVOKER VIEW dibs_guard AS SELECT version, stamp, seal, canary FROM dibs_meta WHERE id = 1"

// prepare makes sure of the tables.
func prepare(ctx context.Context, c *conn, setup store.Setup) (created bool, err error) {
	if setup.Create {
		// Closing the connection frees the lock, and ends a transaction that failed. The lock's name has 64 bytes at most.
		c.broken = true
		err := c.exec(ctx, require("GET_LOCK(CONCAT('dibs ', CRC32(DATABASE())), 60)"))
		if number(err) == outOfRange {
			return false, fmt.Errorf("%w: %w", store.ErrUnreachable, store.ErrLocked)
		}
		if err != nil {
			return false, err
		}
	}
	found, err := survey(ctx, c)
	switch {
	case err != nil:
		return false, err
	case found.empty && !setup.Create:
		return false, store.ErrMissing
	case found.empty:
		created, err = true, create(ctx, c, found, setup)
	case found.missing != "":
		return false, fmt.Errorf("%w: the table %s is missing", store.ErrDamaged, found.missing)
	case setup.Create:
		err = mend(ctx, c, found)
	case !found.guard:
		return false, fmt.Errorf("%w: the view dibs_guard is missing: run dibs init", store.ErrDamaged)
	}
	if err != nil {
		return false, err
	}
	if _, err := c.withMeta(ctx, selectState+stateTables, nil); err != nil {
		return false, err
	}
	names := []string{"dibs_guard"}
	for _, table := range tables {
		names = append(names, table.name)
	}
	return created, grant(ctx, c, setup.Grant, names...)
}

// findings are what a database has of dibs.
type findings struct {
	empty   bool // no table has a row, as when an init was killed
	guard   bool
	missing string // a table
}

func survey(ctx context.Context, c *conn) (findings, error) {
	f := findings{empty: true}
	for _, table := range tables {
		err := c.query(ctx, "SELECT 1 FROM "+table.name+" LIMIT 1", func(values) error {
			f.empty = false
			return nil
		})
		switch {
		case number(err) == noSuchTable:
			f.missing = table.name
		case err != nil:
			return f, err
		}
	}
	// The guard is read last, so that it also tells of a restore that began meanwhile.
	err := c.query(ctx, "SELECT IFNULL(version, 1) FROM dibs_guard", func(v values) error {
		if v.int(0) == 1 {
			return errRestoring
		}
		return store.CheckVersion(int(v.int(0)))
	})
	f.guard = number(err) != noSuchTable
	if !f.guard || number(err) == brokenView {
		return f, nil
	}
	return f, err
}

// create makes what is missing. DDL cannot be rolled back, so the database begins with the one transaction at the end.
func create(ctx context.Context, c *conn, found findings, setup store.Setup) error {
	t := &tx{ctx: ctx, conn: c}
	for _, table := range tables {
		t.add("CREATE TABLE IF NOT EXISTS " + table.name + " (" + table.columns + ")" + tableOptions)
	}
	if !found.guard {
		t.add(createGuard)
	}
	token := store.NewToken()
	t.add(bind(`BEGIN; SET @seq = 0; INSERT INTO dibs_meta VALUES (1, ?, 0, 0, `+canary+`);
		INSERT INTO dibs_log VALUES (1, ?, `+now+`, ?, 0, 0, 0, 0, 0, FALSE, '', '')`, store.SchemaVersion, token, store.NewToken()))
	t.add(markTables(token))
	if setup.Records != nil {
		if err := t.Apply(&store.Changes{InsertRecords: setup.Records(nil)}); err != nil {
			return err
		}
	}
	t.add("COMMIT")
	if t.err != nil {
		return t.err
	}
	return c.exec(ctx, t.take())
}

// mend puts back the guard and the row of dibs_meta. Nobody vouches for tables that were without either.
func mend(ctx context.Context, c *conn, found findings) error {
	statements := bind("INSERT INTO dibs_meta VALUES (1, ?, ?, 0, 0) ON DUPLICATE KEY UPDATE ", store.SchemaVersion, store.NewToken())
	if found.guard {
		return c.exec(ctx, statements+"id = 1")
	}
	return c.exec(ctx, statements+bind("stamp = ?;", store.NewToken())+createGuard)
}

// grant lets accounts use tables. Each is a role, a user, or user@host.
func grant(ctx context.Context, c *conn, accounts []string, tables ...string) error {
	for _, account := range accounts {
		to := quoteName(account)
		if at := strings.LastIndexByte(account, '@'); at >= 0 {
			to = quoteName(account[:at]) + "@" + quoteName(account[at+1:])
		}
		if account == "" || account[0] == '@' {
			return errors.New("an account to grant rights to needs a name") // or it is the anonymous user
		}
		for _, table := range tables {
			if err := c.exec(ctx, "GRANT SELECT, INSERT, UPDATE, DELETE ON "+table+" TO "+to); err != nil {
				return fmt.Errorf("granting rights to %s: %w", account, err)
			}
		}
	}
	return nil
}
