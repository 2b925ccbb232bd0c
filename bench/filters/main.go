// Command filters times package bloom beside other Bloom filters, and prints
// the tables of docs/benchmarks-bloom.md.
package main

import (
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"slices"
	"strconv"
	"strings"
)

type benchmark struct {
	out      io.Writer
	words    dictionary
	sizes    []int // capacities
	timed    int   // keys in one pass
	rounds   int   // passes that a median is taken of
	driver   string
	variants []boostVariant // none without a driver
}

type table struct {
	name  string
	print func()
}

func main() {
	log.SetFlags(0)
	if err := run(os.Args[1:], os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(args []string, out io.Writer) error {
	b := &benchmark{out: out}
	flags := flag.NewFlagSet("filters", flag.ExitOnError)
	words := flags.String("words", "/usr/share/dict/american-english-insane", "`file` of words to make keys of")
	include := flags.String("boost", "", "`directory` that holds boost/bloom.hpp; without it, Boost is left out")
	sizes := flags.String("sizes", "1e5,1e7,3e8", "capacities, with commas between; some tables take only the first two")
	only := flags.String("only", "", "print only one `table`: peers, breadth, loader, static, cuckoo or kinds")
	flags.IntVar(&b.timed, "keys", 1_000_000, "keys in one timed pass")
	flags.IntVar(&b.rounds, "rounds", 5, "timed passes, of which the median is shown")
	err := flags.Parse(args)
	if err != nil {
		return err
	}
	if b.timed < 100 || b.rounds < 1 {
		return fmt.Errorf("-keys must be at least 100 and -rounds at least 1, not %d and %d", b.timed, b.rounds)
	}
	tables := []table{
		{"peers", b.printPeers}, {"breadth", b.printBreadth}, {"loader", b.printLoader},
		{"static", b.printStatic}, {"cuckoo", b.printCuckoo}, {"kinds", b.printNewerKinds},
	}
	tables = slices.DeleteFunc(tables, func(t table) bool { return *only != "" && t.name != *only })
	if len(tables) == 0 {
		return fmt.Errorf("-only: there is no table %q", *only)
	}
	for text := range strings.SplitSeq(*sizes, ",") {
		size, err := strconv.ParseFloat(text, 64)
		if err != nil || !(size >= 1 && size <= 1e11) {
			return fmt.Errorf("-sizes: %q is not a number from 1 to 1e11", text)
		}
		b.sizes = append(b.sizes, int(size))
	}
	if b.words, err = readDictionary(*words); err != nil {
		return err
	}
	if *include != "" {
		dir, err := os.MkdirTemp("", "filters")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		if b.driver, err = buildDriver(dir, *include); err != nil {
			return err
		}
		b.variants = boostVariants
	}

	for _, t := range tables {
		t.print()
	}
	return nil
}

// header starts a Markdown table with a column for each size.
func (b *benchmark) header(title string, sizes []int, more ...string) {
	cells := []string{title}
	for _, size := range sizes {
		switch {
		case size%1e6 == 0:
			cells = append(cells, fmt.Sprint(size/1e6, " M"))
		case size%1e3 == 0:
			cells = append(cells, fmt.Sprint(size/1e3, " k"))
		default:
			cells = append(cells, fmt.Sprint(size))
		}
	}
	cells = append(cells, more...)
	fmt.Fprintln(b.out)
	b.row(cells...)
	fmt.Fprintln(b.out, "|---"+strings.Repeat("|--:", len(cells)-1)+"|")
}

func (b *benchmark) row(cells ...string) { fmt.Fprintln(b.out, "|", strings.Join(cells, " | "), "|") }

func pair(add, has float64) string { return fmt.Sprintf("%.1f / %.1f", add, has) }
