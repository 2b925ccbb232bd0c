package main

import (
	"bufio"
	"context"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

//go:embed boost/driver.cpp
var driverSource string

// buildDriver compiles the C++ driver into dir, and returns its path.
func buildDriver(dir, include string) (string, error) {
	path := filepath.Join(dir, "driver")
	cmd := exec.Command("g++", "-std=c++17", "-O3", "-march=native", "-DNDEBUG", "-I", include, "-o", path, "-x", "c++", "-")
	cmd.Stdin = strings.NewReader(driverSource)
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building the driver, which needs g++ and Boost 1.90 or later: %w\n%s", err, output)
	}
	return path, nil
}

// A boostVariant is one process of the driver, and the names of its rows. It
// has no row for one-key calls if one is empty.
type boostVariant struct {
	variant   string
	hugePages bool
	one, bulk string
}

var boostVariants = []boostVariant{
	{variant: "default", one: "Boost, one key", bulk: boostBulk},
	{variant: "default", hugePages: true, bulk: boostHuge},
	{variant: "xxh3", one: "Boost with XXH3, one key", bulk: boostXXH3},
	{variant: "floor", hugePages: true, bulk: floor},
}

// start runs the driver on w until ctx ends.
func (v boostVariant) start(ctx context.Context, driver string, w workload[string]) ([]contender, error) {
	cmd := exec.CommandContext(ctx, driver, v.variant, fmt.Sprint(w.capacity), fmt.Sprint(w.rate))
	cmd.Stderr = os.Stderr
	if v.hugePages {
		cmd.Env = append(os.Environ(), "GLIBC_TUNABLES=glibc.malloc.hugetlb=1")
	}
	in, out := bufio.NewWriter(must(cmd.StdinPipe())), bufio.NewReader(must(cmd.StdoutPipe()))
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = cmd.Wait() })
	ask := func(replies ...any) error {
		if err := in.Flush(); err != nil {
			return err
		}
		_, err := fmt.Fscanln(out, replies...)
		return err
	}
	command := func(name string) pass {
		return func() (taken time.Duration, found int) {
			fmt.Fprintln(in, name)
			if err := ask(&taken, &found); err != nil {
				panic(fmt.Sprintf("the driver of %s: %v", v.bulk, err))
			}
			return taken, found
		}
	}

	for _, keys := range [][]string{w.held, w.adds, w.lookups} {
		fmt.Fprintf(in, "%d\n%s\n", len(keys), strings.Join(keys, "\n"))
	}
	var bits uint64
	if err := ask(&bits); err != nil {
		return nil, err
	}
	contenders := []contender{{v.bulk, bits, command("add-bulk"), command("has-bulk")}}
	if v.one != "" {
		contenders = append(contenders, contender{v.one, bits, command("add"), command("has")})
	}
	return contenders, nil
}
