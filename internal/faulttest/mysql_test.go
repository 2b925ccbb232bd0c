//go:build linux

package faulttest

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dibs/dibs/internal/mysqltest"
)

func TestFaultsOnMySQL(t *testing.T) { testFaults(t, newMySQL) }

// tester is the account of the application and of the test itself. It may see who holds a lock.
const tester = "tester"

const createMySQL = "CREATE DATABASE " + databaseName + "; GRANT ALL ON " + databaseName + ".* TO " + mysqltest.User + ";" +
	"CREATE USER " + tester + " IDENTIFIED BY '" + mysqltest.Password + "'; GRANT ALL ON " + databaseName + ".* TO " + tester + ";" +
	"GRANT PROCESS ON *.* TO " + tester

// mySQL is one server of MariaDB or MySQL.
type mySQL struct {
	*cluster
	primary *mysqltest.Server
}

func newMySQL(c *cluster) database {
	m := &mySQL{c, mysqltest.Private(c.t, "--skip-name-resolve")}
	c.must(m.primary.Admin(createMySQL))
	return m
}

func (m *mySQL) port() int { return m.primary.Port }

func (*mySQL) url(port int) string { return (&mysqltest.Server{Port: port}).URL(databaseName) }

func (*mySQL) source(port int) (driver, dsn string) {
	return "mysql", fmt.Sprintf("%s:%s@tcp(127.0.0.1:%d)/%s?multiStatements=true", tester, mysqltest.Password, port, databaseName)
}

// lockHolders first sleeps, because InnoDB renews its list of transactions only when nobody has read it for 0.1 s.
func (*mySQL) lockHolders() string {
	return `DO SLEEP(0.11); SELECT SUBSTRING_INDEX(host, ':', -1) FROM information_schema.processlist
		JOIN information_schema.innodb_trx ON trx_mysql_thread_id = id
		WHERE user = '` + mysqltest.User + `' AND command = 'Sleep' AND trx_rows_locked > 0`
}

func (m *mySQL) tamper(statement string) { m.exec(statement) }

func (*mySQL) literal(b []byte) string { return fmt.Sprintf("x'%x'", b) }

func (m *mySQL) blockReports() (undo func()) {
	db, err := sql.Open(m.source(m.port()))
	m.must(err)
	_, err = db.Exec("LOCK TABLES dibs_reports READ")
	m.must(err)
	return func() { m.must(db.Close()) }
}

func (m *mySQL) crash(meanwhile func()) {
	m.primary.Kill()
	meanwhile()
	m.must(m.primary.Start())
}

func (m *mySQL) faults() []fault {
	return []fault{
		{"read-only server", m.turnReadOnly},
		{"start within a restore", m.startInMidRestore},
	}
}

func (m *mySQL) turnReadOnly(*node) {
	m.must(m.primary.Admin("SET GLOBAL read_only = ON"))
	awaitOutage(m.nodes...)
	m.must(m.primary.Admin("SET GLOBAL read_only = OFF"))
}

func (m *mySQL) save() (script string) {
	dir := m.t.TempDir()
	m.history.backUp(func() {
		m.must(m.primary.Shell(dir, "mysqldump --single-transaction --hex-blob --no-tablespaces --loose-set-gtid-purged=OFF "+databaseName+" > dump"))
	})
	text, err := os.ReadFile(filepath.Join(dir, "dump"))
	m.must(err)
	return string(text)
}

func (m *mySQL) run(script string) {
	dir := m.t.TempDir()
	m.must(os.WriteFile(filepath.Join(dir, "script"), []byte(script), 0o600))
	m.must(m.primary.Shell(dir, "mysql "+databaseName+" < script"))
}

// dump pauses the application for the restore, which replaces its tickets and its users one after the other.
func (m *mySQL) dump() (restore func()) {
	script := m.save()
	resume := m.load.app.pause() // now, since later it would wait for a stopped node
	return func() {
		defer resume()
		m.run(script)
	}
}

// startInMidRestore starts the node when the log is back, and the table of names is there and empty.
func (m *mySQL) startInMidRestore(n *node) {
	script := m.save()
	awaitWritesElsewhere(n)
	head, _, _ := strings.Cut(script, "DROP TABLE") // which sets up the session
	cut := strings.Index(script, "LOCK TABLES `dibs_names`")
	if cut < 0 {
		m.t.Fatal("the dump has no names")
	}
	n.end(terminate)
	m.undo(m.others(n), func() {
		defer m.load.app.pause()()
		m.run(script[:cut])
		awaitOutage(m.others(n)...)
		n.startRefusing()
		m.run(head + script[cut:])
	})
	n.revive()
}
