// Command lines times dibs bloom build and query beside a plain bufio.Scanner loop over bits-and-blooms. Each is a
// process of its own that reads a file and writes a file, timed from start to exit.
package main

import (
	"bufio"
	"bytes"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

func main() {
	log.SetFlags(0)
	dibs := flag.String("dibs", "dibs", "`path` of the command to time")
	words := flag.String("words", "/usr/share/dict/american-english-insane", "`file` of words to make keys of")
	lines := flag.Int("lines", 10_000_000, "lines to build from, and to query")
	rounds := flag.Int("rounds", 5, "runs, of which the median is shown")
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
		err = compare(*dibs, *words, *lines, *rounds)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func compare(dibs, wordFile string, lines, rounds int) error {
	dir, err := os.MkdirTemp("", "lines")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	at := func(name string) string { return filepath.Join(dir, name) }
	present, err := writeInputs(wordFile, lines, at("keys"), at("asked"))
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
	}
	times := make([][]float64, len(runs))
	for range rounds {
		for i, r := range runs {
			seconds, printed, err := timeCommand(r.command, at("output"))
			if err != nil {
				return fmt.Errorf("%s: %w", r.name, err)
			}
			if printed < r.printed || printed > r.printed+lines/50+10 {
				return fmt.Errorf("%s printed %d lines, where %d are present", r.name, printed, r.printed)
			}
			times[i] = append(times[i], seconds)
		}
	}

	median := func(i int) float64 { return slices.Sorted(slices.Values(times[i]))[rounds/2] }
	fmt.Printf("| %d lines | Seconds | Times faster |\n|---|--:|--:|\n", lines)
	for i, r := range runs {
		fmt.Printf("| %s | %.3f | %.1f |\n", r.name, median(i), median(r.peer)/median(i))
	}
	return nil
}

func timeCommand(command []string, output string) (seconds float64, printed int, err error) {
	os.Remove(output) // some file systems flush a file that is truncated and written again
	out, err := os.Create(output)
	if err != nil {
		return 0, 0, err
	}
	defer out.Close()
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Stdout, cmd.Stderr = out, os.Stderr
	start := time.Now()
	if err := cmd.Run(); err != nil {
		return 0, 0, err
	}
	seconds = time.Since(start).Seconds()
	text, err := os.ReadFile(output)
	return seconds, bytes.Count(text, []byte("\n")), err
}

// writeInputs writes n distinct keys, each a word and a number, and n lines to ask for, about half of them keys.
func writeInputs(wordFile string, n int, keyFile, askedFile string) (present int, err error) {
	text, err := os.ReadFile(wordFile)
	if err != nil {
		return 0, fmt.Errorf("%w (install Debian's wamerican-insane, or give -words)", err)
	}
	words, random := strings.Fields(string(text)), rand.New(rand.NewPCG(1, 1))
	if len(words) == 0 {
		return 0, fmt.Errorf("%s has no words", wordFile)
	}
	random.Shuffle(len(words), func(i, j int) { words[i], words[j] = words[j], words[i] })

	write := func(path string, pick func(line int) int) error {
		f, err := os.Create(path)
		if err != nil {
			return err
		}
		defer f.Close()
		w := bufio.NewWriter(f)
		for line := range n {
			i := pick(line)
			word, lap := i%len(words), i/len(words)
			// Flush reports any error.
			_, _ = w.Write(append(strconv.AppendInt(append(w.AvailableBuffer(), words[word]...), int64(word%5000+lap), 10), '\n'))
		}
		if err := w.Flush(); err != nil {
			return err
		}
		return f.Sync() // or writing it back would fall on a timed run
	}
	if err := write(keyFile, func(line int) int { return line }); err != nil {
		return 0, err
	}
	err = write(askedFile, func(int) int {
		i := random.IntN(2 * n)
		if i < n {
			present++
		}
		return i
	})
	return present, err
}
