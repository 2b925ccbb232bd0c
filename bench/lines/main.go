// Command lines times dibs bloom build and query beside a plain bufio.Scanner loop over bits-and-blooms, and uniq
// beside awk. Each is a process of its own that reads a file and writes a file, timed from start to exit.
package main

import (
	"bufio"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/dibs/dibs/bench/internal/rig"
)

func main() {
	log.SetFlags(0)
	dibs := flag.String("dibs", "dibs", "`path` of the command to time")
	lines := flag.Int("lines", 10_000_000, "lines to build from, and to query")
	rounds := flag.Int("rounds", 5, "runs, of which the median is shown")
	awk := flag.String("awk", "awk", "`path` of the awk to compare uniq with")
	flag.Parse()

	var err error
	switch args := flag.Args(); {
	case len(args) == 3 && args[0] == "peer-build":
		err = peerBuild(uint(*lines), args[1], args[2])
	case len(args) == 3 && args[0] == "peer-query":
		err = peerQuery(args[1], args[2])
	case len(args) > 0 || *lines < 1 || *rounds < 1:
		flag.Usage()
		os.Exit(2)
	default:
		err = compare(*dibs, *awk, *lines, *rounds)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func compare(dibs, awk string, lines, rounds int) error {
	dir, err := os.MkdirTemp("", "lines")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	at := func(name string) string { return filepath.Join(dir, name) }
	names, err := rig.LoadNames()
	if err != nil {
		return err
	}
	present, err := writeInputs(names, lines, at("keys"), at("asked"))
	if err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}

	n := strconv.Itoa(lines)
	runs := []struct {
		name    string
		peer    int // the row to compare with
		printed int // lines, at least
		command []string
	}{
		{"Scanner loop, build", 0, 0, []string{self, "-lines", n, "peer-build", at("peer"), at("keys")}},
		{"`dibs bloom build -n`", 0, 0, []string{dibs, "bloom", "build", "-n", n, "-o", at("ours"), at("keys")}},
		{"`dibs bloom build`, counting the lines first", 0, 0, []string{dibs, "bloom", "build", "-o", at("ours"), at("keys")}},
		{"Scanner loop, query", 3, present, []string{self, "peer-query", at("peer"), at("asked")}},
		{"`dibs bloom query`", 3, present, []string{dibs, "bloom", "query", at("ours"), at("asked")}},
		{"`dibs bloom build --kind static`", 0, 0, []string{dibs, "bloom", "build", "--kind", "static", "-p", "0.00390625", "-o", at("ours"), at("keys")}},
		{"`dibs bloom query` of that", 3, present, []string{dibs, "bloom", "query", at("ours"), at("asked")}},
		{"`awk '!seen[$0]++'`", 7, lines, []string{awk, "!seen[$0]++", at("keys")}},
		{"`dibs bloom uniq`", 7, lines - 1, []string{dibs, "bloom", "uniq", at("keys")}},
		{"`dibs bloom uniq -n`", 7, lines - 1, []string{dibs, "bloom", "uniq", "-n", n, at("keys")}},
	}
	times, peaks := make([][]float64, len(runs)), make([]int64, len(runs))
	for range rounds {
		for i, r := range runs {
			seconds, peak, printed, err := timeCommand(r.command, at("output"))
			if err != nil {
				return fmt.Errorf("%s: %w", r.name, err)
			}
			if printed < r.printed || printed > r.printed+lines/50+10 {
				return fmt.Errorf("%s printed %d lines, where %d are present", r.name, printed, r.printed)
			}
			times[i], peaks[i] = append(times[i], seconds), max(peaks[i], peak)
		}
	}

	median := func(i int) float64 { return slices.Sorted(slices.Values(times[i]))[rounds/2] }
	fmt.Printf("| %d lines | Seconds | Times faster | Peak MB |\n|---|--:|--:|--:|\n", lines)
	for i, r := range runs {
		fmt.Printf("| %s | %.3f | %.1f | %d |\n", r.name, median(i), median(r.peer)/median(i), peaks[i]/1e6)
	}
	return nil
}

func timeCommand(command []string, output string) (seconds float64, peak int64, printed int, err error) {
	os.Remove(output) // some file systems flush a file that is truncated and written again
	out, err := os.Create(output)
	if err != nil {
		return 0, 0, 0, err
	}
	defer out.Close()
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Stdout, cmd.Stderr = out, os.Stderr
	start := time.Now()
	if err := cmd.Run(); err != nil {
		return 0, 0, 0, err
	}
	seconds = time.Since(start).Seconds()
	// A child's peak is at least its parent's, so the output is not read whole.
	if _, err := out.Seek(0, io.SeekStart); err != nil {
		return 0, 0, 0, err
	}
	lines := bufio.NewScanner(out)
	for lines.Scan() {
		printed++
	}
	return seconds, cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss << 10, printed, lines.Err()
}

// writeInputs writes n distinct keys, each a word and a number, and n lines to ask for, about half of them keys.
func writeInputs(names rig.Names, n int, keyFile, askedFile string) (present int, err error) {
	random := rand.New(rand.NewPCG(1, 1))
	err = errors.Join(rig.WriteLines(keyFile, "", n, names.Append), rig.WriteLines(askedFile, "", n, func(dst []byte, _ int) []byte {
		i := random.IntN(2 * n)
		if i < n {
			present++
		}
		return names.Append(dst, i)
	}))
	syscall.Sync() // or writing them back would fall on a timed run
	return present, err
}
