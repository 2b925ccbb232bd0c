// Command scale imports and serves growing numbers of names, and reports a node's memory, processor time and start.
// It needs Linux, wrk and wamerican-insane, and 300 bytes of free disk a name. It removes its data afterwards.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/dibs/dibs/bench/internal/rig"
	"github.com/dibs/dibs/internal/pgtest"
)

var (
	sizes    = flag.String("millions", "1,10,100", "the numbers of names, in millions")
	postgres = flag.Bool("postgres", false, "use PostgreSQL, not SQLite")
	commands = flag.Bool("commands", false, "also time each command")
	growth   = flag.Bool("growth", false, "also let the names grow by half under a running node")
)

func main() {
	flag.Parse()
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

// trial is one database of one size.
type trial struct {
	names            rig.Names
	count            int
	program, dir, db string
	data             string // the folder that holds the database's tables
}

func run() error {
	dir, err := os.MkdirTemp("", "dibs-scale-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	var t trial
	if t.program, err = rig.Build(dir); err != nil {
		return err
	}
	if t.names, err = rig.LoadNames(); err != nil {
		return err
	}
	for size := range strings.SplitSeq(*sizes, ",") {
		millions, err := strconv.Atoi(size)
		if err != nil {
			return err
		}
		fmt.Printf("%d million names\n", millions)
		t.count, t.dir = millions*1_000_000, filepath.Join(dir, size)
		if err := t.run(); err != nil {
			return err
		}
	}
	return nil
}

func show(label, format string, args ...any) {
	fmt.Printf("  %-52s %s\n", label, fmt.Sprintf(format, args...))
}

func (t trial) run() error {
	t.data = filepath.Join(t.dir, "data")
	t.db = filepath.Join(t.data, "dibs.db")
	if err := os.MkdirAll(t.data, 0o700); err != nil {
		return err
	}
	defer os.RemoveAll(t.dir)
	if *postgres {
		server, err := pgtest.New("shared_buffers=1GB", "max_wal_size=8GB")
		if err != nil {
			return err
		}
		defer server.Close()
		if t.db, err = server.NewDatabase(); err != nil {
			return err
		}
		t.data = filepath.Join(server.Data(), "base")
	}

	took, peak, err := t.load(0, t.count)
	if err != nil {
		return err
	}
	show("import", "%.1f s, peak %d MiB", took.Seconds(), peak>>20)
	show("disk", "%.0f bytes a name", float64(folderSize(t.data))/float64(t.count))
	if err := t.serve(); err != nil || !*commands {
		return err
	}
	return t.timeCommands()
}

// load imports count names with owners, from number first on.
func (t trial) load(first, count int) (time.Duration, int64, error) {
	path := filepath.Join(t.dir, "names.txt")
	defer os.Remove(path)
	err := rig.WriteLines(path, "username,id", count, func(dst []byte, i int) []byte {
		return strconv.AppendInt(append(t.names.Append(dst, first+i), ','), int64(first+i), 10)
	})
	if err != nil {
		return 0, 0, err
	}
	return rig.Run(exec.Command(t.program, "import", "--db", t.db, path))
}

func folderSize(dir string) (size int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil {
			if info, err := entry.Info(); err == nil {
				size += info.Size()
			}
		}
		return nil
	})
	return size
}

func (t trial) timeCommands() error {
	for _, line := range []string{
		"check not-taken", "claim first-name --owner a", "lookup " + t.names.At(7), "hold held-name --owner a",
		"rename first-name second-name --owner a", "release second-name --owner a", "forget --owner a", "rules show",
		"export", "verify", "rules apply gmail --dry-run", "rules apply gmail",
	} {
		took, peak, err := rig.Run(exec.Command(t.program, append(strings.Fields(line), "--db", t.db)...))
		if err != nil {
			return errors.Join(errors.New(line), err)
		}
		if peak == 0 { // over before the first look
			show("dibs "+line, "%.3f s", took.Seconds())
		} else {
			show("dibs "+line, "%.3f s, peak %d MiB", took.Seconds(), peak>>20)
		}
	}
	return nil
}
