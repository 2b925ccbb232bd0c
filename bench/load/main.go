// Command load times `dibs import` beside each database's own loader, on the same unsorted names.
//
// The loaders get each name's key ready-made, and fill a table of keys and owners that has both indexes. It needs Linux,
// sqlite3, PostgreSQL, MariaDB and wamerican-insane.
package main

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/dibs/dibs/bench/internal/rig"
	"github.com/dibs/dibs/internal/mysqltest"
	"github.com/dibs/dibs/internal/pgtest"
	"github.com/dibs/dibs/names"
)

var (
	count  = flag.Int("names", 20_000_000, "how many names")
	stores = flag.String("stores", "sqlite,postgres,mysql", "the databases to time")
	owners = flag.String("owners", "serial", "the owners: serial, random (32 hex digits) or none; the loaders index them too")
	peers  = flag.Bool("peers", true, "time the databases' own loaders")
	served = flag.Bool("served", false, "import beside a running server, and time claims meanwhile")
)

func main() {
	flag.Parse()
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

type bench struct {
	dir, program, ours, theirs string
}

func run() (err error) {
	var b bench
	if b.dir, err = os.MkdirTemp("", "dibs-load-"); err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)
	if b.program, err = rig.Build(b.dir); err != nil {
		return err
	}
	if err := b.writeInputs(); err != nil {
		return err
	}
	fmt.Println("| Store | Names | dibs, s | Loader, s | dibs's speed | dibs's peak memory, MiB | Slowest claim meanwhile |")
	fmt.Println("|---|---|---|---|---|---|---|")
	if strings.Contains(*stores, "sqlite") {
		err = b.sqlite()
	}
	if err == nil && strings.Contains(*stores, "postgres") {
		err = b.postgres()
	}
	if err == nil && strings.Contains(*stores, "mysql") {
		err = b.mysql()
	}
	return err
}

func (b *bench) writeInputs() error {
	words, err := rig.LoadNames()
	if err != nil {
		return err
	}
	rules, err := names.Load("default")
	if err != nil {
		return err
	}
	header, owner := "username,id", func(dst []byte, i int) []byte { return strconv.AppendInt(append(dst, ','), int64(i), 10) }
	switch *owners {
	case "none":
		header, owner = "", func(dst []byte, _ int) []byte { return dst }
	case "random":
		owner = func(dst []byte, i int) []byte {
			sum := sha256.Sum256(strconv.AppendInt(nil, int64(i), 10))
			return hex.AppendEncode(append(dst, ','), sum[:16])
		}
	}
	line := func(dst []byte, i int) []byte { return owner(words.Append(dst, i), i) }
	b.ours, b.theirs = filepath.Join(b.dir, "names.txt"), filepath.Join(b.dir, "keyed.csv")
	if err := rig.WriteLines(b.ours, header, *count, line); err != nil || !*peers {
		return err
	}
	// A loader stops at a duplicate key. Only 0 and 1 make those, so the loaders' keys have other stand-ins for them.
	standIns := strings.NewReplacer("0", "+", "1", "=")
	return rig.WriteLines(b.theirs, "", *count, func(dst []byte, i int) []byte {
		return owner(rules.AppendKey(dst, standIns.Replace(words.At(i))), i)
	})
}

// table returns the loaders' table.
func table(text, suffix string) string {
	if *owners != "none" {
		return fmt.Sprintf("CREATE TABLE t (k %[1]s PRIMARY KEY, owner %[1]s)%s; CREATE INDEX o ON t (owner)", text, suffix)
	}
	return fmt.Sprintf("CREATE TABLE t (k %s PRIMARY KEY)%s", text, suffix)
}

func (b *bench) sqlite() error {
	return b.compare("SQLite", filepath.Join(b.dir, "dibs.db"), exec.Command("sqlite3", "-bail", filepath.Join(b.dir, "peer.db"),
		"PRAGMA journal_mode = WAL", "PRAGMA cache_size = -500000", table("text", " WITHOUT ROWID"), ".import --csv "+b.theirs+" t"))
}

func (b *bench) postgres() error {
	server, err := pgtest.New("shared_buffers=1GB", "max_wal_size=8GB")
	if err != nil {
		return err
	}
	defer server.Close()
	ours, err := server.NewDatabase()
	if err != nil {
		return err
	}
	theirs, err := server.NewDatabase()
	if err != nil {
		return err
	}
	return b.compare("PostgreSQL", ours, exec.Command(filepath.Join(server.Bin, "psql"), theirs, "-v", "ON_ERROR_STOP=1",
		"-c", table(`text COLLATE "C"`, ""), "-c", `\copy t FROM '`+b.theirs+`' (FORMAT csv)`))
}

func (b *bench) mysql() error {
	server, err := mysqltest.New(rig.MySQLSettings...)
	if err != nil {
		return err
	}
	defer server.Close()
	ours, err := server.NewDatabase()
	if err != nil {
		return err
	}
	client, err := mysqltest.Program("mariadb", "mysql")
	if err != nil {
		return err
	}
	return b.compare("MariaDB", ours, exec.Command(client, "--no-defaults", "--local-infile", "-uroot", "-S", server.Socket(), "-e",
		"CREATE DATABASE peer; USE peer; "+table("varbinary(255)", "")+"; LOAD DATA LOCAL INFILE '"+b.theirs+"' INTO TABLE t FIELDS TERMINATED BY ','"))
}

func (b *bench) compare(label, db string, loader *exec.Cmd) error {
	slowest := func() (string, error) { return "-", nil }
	if *served {
		node, err := rig.Serve(b.program, "--db", db, "--create")
		if err != nil {
			return err
		}
		slowest = keepClaiming(node)
	}
	took, peak, err := rig.Run(exec.Command(b.program, "import", "--db", db, b.ours))
	claim, claimErr := slowest()
	if err = errors.Join(err, claimErr); err != nil {
		return err
	}
	peer := "- | -"
	if *peers {
		theirs, _, err := rig.Run(loader)
		if err != nil {
			return err
		}
		peer = fmt.Sprintf("%.1f | %.1fx", theirs.Seconds(), theirs.Seconds()/took.Seconds())
	}
	fmt.Printf("| %s | %d | %.1f | %s | %d | %s |\n", label, *count, took.Seconds(), peer, peak>>20, claim)
	return nil
}

// keepClaiming claims a name every 50 ms. The function that it returns stops the node, and gives the slowest claim.
func keepClaiming(node *rig.Node) func() (string, error) {
	stop, done := make(chan struct{}), make(chan error, 1)
	var slowest time.Duration
	go func() {
		for i := 0; ; i++ {
			started := time.Now()
			if err := node.Call("/v1/claim", fmt.Sprintf(`{"name":"new-%d","owner":"new"}`, i), nil); err != nil {
				done <- err
				return
			}
			slowest = max(slowest, time.Since(started))
			select {
			case <-stop:
				done <- nil
				return
			case <-time.After(50 * time.Millisecond):
			}
		}
	}()
	return func() (string, error) {
		close(stop)
		err := errors.Join(<-done, node.Stop())
		return slowest.Round(time.Millisecond).String(), err
	}
}
