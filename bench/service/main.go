// Command service times dibs beside the usual ways to check and claim a name, and prints the tables of
// docs/benchmarks.md. It needs Linux, wrk, PostgreSQL, MariaDB, redis-server and Debian's wamerican-insane. Everything that it
// starts listens on loopback.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"
)

// A table is one part of the report.
type table struct {
	name  string
	print func(*bench) error
}

var tables = []table{
	{"checks", (*bench).checks},
	{"filtered", (*bench).filtered},
	{"scopes", (*bench).scopes},
	{"suggestions", (*bench).suggestions},
	{"keystrokes", (*bench).keystrokes},
	{"idle", (*bench).idle},
	{"go", (*bench).goAPI},
	{"claims", (*bench).claims},
	{"history", (*bench).history},
}

func main() {
	log.SetFlags(0)
	if len(os.Args) > 1 && os.Args[1] == "serve" {
		log.Fatal(servePeer(os.Args[2:]))
	}
	var all []string
	for _, t := range tables {
		all = append(all, t.name)
	}
	b := new(bench)
	flag.StringVar(&b.dir, "dir", "", "a `folder` that keeps the prepared data for later runs; the default is a temporary one")
	flag.StringVar(&b.dibs, "dibs", "", "`path` of the command to time; the default is to build it")
	flag.IntVar(&b.size, "names", 4_000_000, "names to store, in a new folder")
	flag.IntVar(&b.seconds, "seconds", 3, "length of a round")
	flag.IntVar(&b.rounds, "rounds", 3, "rounds after the warm-up, of which the median is shown")
	flag.StringVar(&b.only, "only", "", "time only the contenders whose names match this `expression`")
	wanted := flag.String("tables", strings.Join(all, ","), "the tables to print; empty only prepares the data")
	flag.Parse()
	picked := strings.FieldsFunc(*wanted, func(c rune) bool { return c == ',' })
	unknown := slices.ContainsFunc(picked, func(name string) bool { return !slices.Contains(all, name) })
	if flag.NArg() > 0 || unknown || b.size < 2*bareWords || b.seconds < 1 || b.rounds < 1 {
		flag.Usage()
		os.Exit(2)
	}
	if err := b.run(picked); err != nil {
		log.Fatal(err)
	}
}

func (b *bench) run(picked []string) (err error) {
	defer func() { err = errors.Join(err, b.close()) }()
	if err := b.open(); err != nil {
		return err
	}
	for _, t := range tables {
		if slices.Contains(picked, t.name) {
			if err := t.print(b); err != nil {
				return fmt.Errorf("%s: %w", t.name, err)
			}
			fmt.Println()
		}
	}
	return nil
}
