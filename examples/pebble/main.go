// Command pebble gives each table file of a storage engine a filter, as Bigtable, Cassandra, HBase and RocksDB do.
//
// A key can be in any of several table files, so a search for an absent key reads a block of each. A filter for each
// file skips nearly all those reads. The program fills three Pebble databases alike (without filters, with Pebble's
// own, and with the policy in policy.go) and asks each for absent keys.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"text/tabwriter"
	"time"

	"github.com/cockroachdb/pebble/v2"
	pebblebloom "github.com/cockroachdb/pebble/v2/bloom"
)

type workload struct{ keys, flushes, lookups int }

// An outcome is what one database spent on the absent keys.
type outcome struct {
	name        string
	filterBytes uint64
	blocksRead  int64 // from the files: the block cache did not have them
	elapsed     time.Duration
}

// key gives the stored keys for even i, and for odd i absent ones that sort between them.
func key(i int) []byte { return fmt.Appendf(nil, "user%010d", i) }

type quietLogger struct{ pebble.Logger }

func (quietLogger) Infof(string, ...any) {}

func open(dir string, filter pebble.FilterPolicy) (*pebble.DB, error) {
	opts := &pebble.Options{
		CacheSize:    24 << 20, // less than the data, as in any large database
		MemTableSize: 8 << 20,
		Logger:       quietLogger{pebble.DefaultLogger},
		// Keep the flushed files overlapping, as they are in a database that is being written to.
		DisableAutomaticCompactions: true,
		L0StopWritesThreshold:       1 << 20,
		DisableWAL:                  true,
	}
	opts.Levels[0].FilterPolicy = filter
	return pebble.Open(dir, opts)
}

// fill spreads each flush over the whole key space.
func (w workload) fill(db *pebble.DB) error {
	random, value := rand.NewChaCha8([32]byte{}), make([]byte, 100)
	for flush := range w.flushes {
		for i := flush; i < w.keys; i += w.flushes {
			_, _ = random.Read(value) // never fails
			if err := db.Set(key(2*i), value, pebble.NoSync); err != nil {
				return err
			}
		}
		if err := db.Flush(); err != nil {
			return err
		}
	}
	return nil
}

func (w workload) measure(dir, name string, filter pebble.FilterPolicy) (o outcome, err error) {
	db, err := open(filepath.Join(dir, name), filter)
	if err != nil {
		return o, err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	if err := w.fill(db); err != nil {
		return o, err
	}

	o.name = name
	random := rand.New(rand.NewPCG(1, 2))
	misses, start := db.Metrics().BlockCache.Misses, time.Now()
	for range w.lookups {
		absent := key(2*random.IntN(w.keys) + 1)
		if _, _, err := db.Get(absent); !errors.Is(err, pebble.ErrNotFound) {
			return o, errors.Join(fmt.Errorf("%s should be absent", absent), err)
		}
	}
	o.elapsed = time.Since(start)
	o.blocksRead = db.Metrics().BlockCache.Misses - misses

	levels, err := db.SSTables(pebble.WithProperties())
	for _, tables := range levels {
		for _, table := range tables {
			o.filterBytes += table.Properties.FilterSize
		}
	}
	return o, err
}

func run(out io.Writer, dir string, w workload) ([]outcome, error) {
	if w.keys < 1 || w.flushes < 1 || w.lookups < 1 {
		return nil, fmt.Errorf("keys, flushes and lookups must be positive: got %+v", w)
	}
	fmt.Fprintf(out, "%d keys in %d overlapping flushes, %d searches for absent keys\n\n", w.keys, w.flushes, w.lookups)
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "filter\tbytes of filters\tblocks read\ttime a search")
	var outcomes []outcome
	for _, c := range []struct {
		name   string
		filter pebble.FilterPolicy
	}{
		{"none", pebble.NoFilterPolicy},
		{"pebble", pebblebloom.FilterPolicy(10)},
		{"dibs", policy(0.01)},
	} {
		o, err := w.measure(dir, c.name, c.filter)
		if err != nil {
			return nil, fmt.Errorf("filter %s: %w", c.name, err)
		}
		fmt.Fprintf(table, "%s\t%d\t%d\t%v\n", o.name, o.filterBytes, o.blocksRead, o.elapsed/time.Duration(w.lookups))
		outcomes = append(outcomes, o)
	}
	none, ours := outcomes[0], outcomes[2]
	fmt.Fprintf(table, "\nThe dibs filters saved %d of %d block reads.\n", none.blocksRead-ours.blocksRead, none.blocksRead)
	return outcomes, table.Flush()
}

func main() {
	var w workload
	flag.IntVar(&w.keys, "keys", 1_000_000, "keys to store")
	flag.IntVar(&w.flushes, "flushes", 8, "overlapping flushes to store them in")
	flag.IntVar(&w.lookups, "lookups", 50_000, "absent keys to search for")
	flag.Parse()
	dir, err := os.MkdirTemp("", "pebble")
	if err != nil {
		log.Fatal(err)
	}
	_, err = run(os.Stdout, dir, w)
	os.RemoveAll(dir)
	if err != nil {
		log.Fatal(err)
	}
}
