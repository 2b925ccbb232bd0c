// Command load times `dibs import` beside each database's own loader, on the same unsorted names.
//
// The loaders get each name with its key ready-made, and fill a table with the key as its primary key. It needs Linux,
// sqlite3, PostgreSQL and wamerican-insane.
package main

import (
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
	"github.com/dibs/dibs/internal/pgtest"
	"github.com/dibs/dibs/names"
)

var (
	count  = flag.Int("names", 20_000_000, "how many names")
	stores = flag.String("stores", "sqlite,postgres", "the databases to time")
	owners = flag.Bool("owners", false, "give each name an owner; the loaders then index the owners too")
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
	header, line := "", words.Append
	if *owners {
		header, line = "username,id", func(dst []byte, i int) []byte {
			return strconv.AppendInt(append(words.Append(dst, i), ','), int64(i), 10)
		}
	}
	b.ours, b.theirs = filepath.Join(b.dir, "names.txt"), filepath.Join(b.dir, "keyed.csv")
	if err := rig.WriteLines(b.ours, header, *count, line); err != nil || !*peers {
		return err
	}
	// A loader stops at a duplicate key. Only 0 and 1 make those, so the loaders' keys have other stand-ins for them.
	standIns := strings.NewReplacer("0", "+", "1", "=")
	return rig.WriteLines(b.theirs, "", *count, func(dst []byte, i int) []byte {
		return line(append(rules.AppendKey(dst, standIns.Replace(words.At(i))), ','), i)
	})
}

// table returns the loaders' table.
func table(text, suffix string) string {
	if *owners {
		return fmt.Sprintf("CREATE TABLE t (key %[1]s PRIMARY KEY, name text, owner %[1]s)%s; CREATE INDEX o ON t (owner)", text, suffix)
	}
	return fmt.Sprintf("CREATE TABLE t (key %s PRIMARY KEY, name text)%s", text, suffix)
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

func (b *bench) compare(label, db string, loader *exec.Cmd) error {
	slowest := func() (string, error) { return "-", nil }
	if *served {
		node, err := rig.Serve(b.program, "--db", db, "--state-dir", filepath.Join(b.dir, label))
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
