package mysql

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dibs/dibs/internal/dburl"
)

// minPacket has room for any statement but for its large values, which are sent in pieces.
const minPacket = 4 << 20

// How long the server waits for a silent client, in seconds, before it ends the session and so takes the write lock
// back. MySQL has no such limit for transactions alone.
const (
	usualPatience = "SET wait_timeout = 10, net_write_timeout = 10"
	viewPatience  = "SET wait_timeout = 86400, net_write_timeout = 86400"
)

// The session owes nothing to the server's defaults. READ COMMITTED takes no gap locks, and lets the statement after a
// lock see what the lock's last holder wrote.
const (
	anySession = `SET NAMES binary; SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED;` + usualPatience + `,
		net_read_timeout = 10, autocommit = 1, completion_type = 'NO_CHAIN', unique_checks = 1, sql_safe_updates = 0,
		sql_big_selects = 1, sql_select_limit = 18446744073709551615, lock_wait_timeout = 30, ` + usualLockWait
	usualLockWait = "innodb_lock_wait_timeout = 30"

	mariaDBSession = anySession + `, sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION,NO_AUTO_CREATE_USER',
		max_statement_time = 0, idle_transaction_timeout = 0, idle_readonly_transaction_timeout = 0,
		idle_write_transaction_timeout = 0`

	// Under BEFORE, each transaction first sends a message through the group, and waits until its server has applied all
	// that came before the message. A primary without a majority cannot, and a new one has then applied its backlog.
	// Outside a group the setting does nothing.
	mySQLSession = anySession + `, sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION', max_execution_time = 0,
		group_replication_consistency = 'BEFORE'`
)

// watched are the settings that can change under a connection. Every Meta is read together with them.
const watched = "CONCAT_WS('/', @@read_only, @@innodb_flush_log_at_trx_commit, @@sync_binlog)"

// server is what a connection knows of its server, and asks of it.
type server struct {
	acceptLoss bool
	several    bool // the URL has other hosts

	mariaDB   bool
	binaryLog bool
	packet    int    // max_allowed_packet
	settings  string // the value of watched that was found fit
}

func (c *conn) start(ctx context.Context) error {
	err := c.query(ctx, "SELECT @@version, @@max_allowed_packet LIMIT 1", func(v values) error {
		c.mariaDB, c.packet = strings.Contains(v.text(0), "MariaDB"), int(v.int(1))
		return nil
	})
	if err != nil {
		return err
	}
	if c.packet < minPacket {
		return fmt.Errorf("the server's max_allowed_packet is %d, and dibs needs at least %d", c.packet, minPacket)
	}
	session := mySQLSession
	if c.mariaDB {
		session = mariaDBSession
	}
	if err := c.exec(ctx, session); err != nil {
		return err
	}
	return c.vet(ctx)
}

// variables are a server's settings and status, by their names in lower case. One that it lacks is empty.
type variables map[string]string

func (v variables) on(name string) bool { return v[name] != "" && v[name] != "OFF" && v[name] != "0" }

// vet refuses a server whose answers may be stale, or whose commits may be lost.
func (c *conn) vet(ctx context.Context) error {
	vars := variables{}
	// The watched settings come first, so that a change in between is seen as one later.
	err := c.query(ctx, `SELECT 'watched', `+watched+`;
		SHOW VARIABLES WHERE variable_name IN ('read_only', 'innodb_read_only', 'transaction_read_only', 'tx_read_only',
			'innodb_flush_log_at_trx_commit', 'innodb_flush_method', 'log_bin', 'sync_binlog', 'binlog_format', 'wsrep_on',
			'group_replication_group_name', 'group_replication_single_primary_mode');
		SHOW GLOBAL STATUS WHERE variable_name IN ('Slaves_running', 'Innodb_redo_log_enabled')`,
		func(v values) error {
			vars[strings.ToLower(v.text(0))] = v.text(1)
			return nil
		})
	if err != nil {
		return err
	}
	if err := vars.unfit(); err != nil {
		return err
	}
	if risk := vars.risk(c.several); risk != "" && !c.acceptLoss {
		return fmt.Errorf("an acknowledged write could be lost, because %s: change that, or add %s=true to the URL", risk, dburl.AcceptLostCommits)
	}
	if err := c.vetReplication(ctx, vars); err != nil {
		return err
	}
	c.settings, c.binaryLog, c.vetted = vars["watched"], vars.on("log_bin"), time.Now()
	return nil
}

func (v variables) unfit() error {
	switch {
	case slices.ContainsFunc([]string{"read_only", "innodb_read_only", "transaction_read_only", "tx_read_only"}, v.on):
		return fmt.Errorf("the server is read-only: %w", errNotPrimary)
	case v.on("slaves_running"):
		return errReplica
	case v.on("wsrep_on"):
		return errors.New("the server is part of a Galera cluster, whose locks do not reach from one member to another")
	case v.on("group_replication_group_name") && !v.on("group_replication_single_primary_mode"):
		return errors.New("the server's group has several primaries: dibs needs group_replication_single_primary_mode")
	case v.on("log_bin") && v["binlog_format"] == "STATEMENT":
		return errors.New("the server's binlog_format is STATEMENT, which cannot log dibs's writes: use ROW or MIXED")
	}
	return nil
}

// risk names a setting under which a commit can be lost, if there is one.
func (v variables) risk(several bool) string {
	flush, _ := strconv.Atoi(v["innodb_flush_log_at_trx_commit"])
	switch method := v["innodb_flush_method"]; {
	case flush != 1 && flush != 3: // MariaDB's 3 flushes more often than 1
		return fmt.Sprintf("innodb_flush_log_at_trx_commit is %d, not 1", flush)
	case v.on("log_bin") && v["sync_binlog"] != "1": // recovery rolls back what the binary log lacks
		return fmt.Sprintf("sync_binlog is %s, not 1", v["sync_binlog"])
	case method == "nosync" || method == "littlesync":
		return "innodb_flush_method is " + method
	case v["innodb_redo_log_enabled"] == "OFF":
		return "InnoDB's redo log is disabled"
	case several && !v.on("group_replication_group_name"):
		return "the URL has several hosts, and this one is not in a replication group"
	}
	return ""
}

var errReplica = fmt.Errorf("the server is a replica: %w", errNotPrimary)

// vetReplication asks what the variables do not tell.
func (c *conn) vetReplication(ctx context.Context, vars variables) error {
	if vars.on("group_replication_group_name") {
		// A member that was restarted outside its group is writable, and stale. Anyone may call this function, which
		// fails unless the server is online with a majority. BEGIN waits for that majority's word.
		err := c.exec(ctx, "SELECT group_replication_get_communication_protocol(); BEGIN; COMMIT")
		if err != nil {
			return fmt.Errorf("the server is not online in its group (%w): %w", err, errNotPrimary)
		}
	}
	status := "SHOW REPLICA STATUS"
	if c.mariaDB {
		status = "SHOW ALL SLAVES STATUS"
	}
	rows, err := c.QueryContext(ctx, status, nil)
	switch {
	case number(err) == accessDenied && c.mariaDB:
		return nil // to an ordinary user, a replica that was stopped looks like one that was promoted
	case number(err) == accessDenied:
		return c.query(ctx, applying, func(values) error { return errReplica })
	case err != nil:
		return err
	}
	columns := rows.Columns()
	return c.each(rows, func(v values) error {
		// MySQL's manual promotes a replica by stopping both its threads. MariaDB's also removes the source.
		if c.mariaDB {
			return fmt.Errorf("%w (if it was promoted, run RESET SLAVE ALL)", errReplica)
		}
		for i, column := range columns {
			if (column == "Replica_IO_Running" || column == "Replica_SQL_Running") && v.text(i) != "No" {
				return errReplica
			}
		}
		return nil
	})
}

// applying gives a row if MySQL's default channel is applying a binary log, and needs no rights. The wait for a position
// long past is NULL unless it is. The log's name has to be guessed: the default, or the server's own.
const applying = `SELECT 1 FROM DUAL WHERE COALESCE(SOURCE_POS_WAIT('binlog.0', 0, 0.001, ''),
	SOURCE_POS_WAIT(CONCAT(SUBSTRING_INDEX(REPLACE(@@log_bin_basename, '\\', '/'), '/', -1), '.0'), 0, 0.001, '')) IS NOT NULL`
