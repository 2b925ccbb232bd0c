package rig

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dibs/dibs"
)

// MySQLSettings match those that the benchmarks give PostgreSQL. Commits are durable, as by default.
var MySQLSettings = []string{"--innodb-buffer-pool-size=1G", "--innodb-log-file-size=2G", "--innodb-flush-log-at-trx-commit=1"}

// AwaitFilter returns when a node answers from its filter.
func AwaitFilter(stats func() (dibs.Stats, error)) error {
	for deadline := time.Now().Add(10 * time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if s, err := stats(); err != nil || s.Filter.Ready {
			return err
		}
	}
	return errors.New("the filter was never built")
}

// Summarize sorts latencies, and gives their count and percentiles.
func Summarize(latencies []time.Duration) Result {
	slices.Sort(latencies)
	n := len(latencies)
	return Result{Requests: int64(n), Median: latencies[n/2], P99: latencies[n*99/100]}
}

// Brief keeps three digits.
func Brief(d time.Duration) time.Duration {
	unit := time.Duration(1)
	for d >= 1000*unit {
		unit *= 10
	}
	return d.Round(unit)
}

// PrintHeader starts a Markdown table.
func PrintHeader(titles ...any) {
	PrintRow(titles...)
	fmt.Println(strings.Repeat("|---", len(titles)) + "|")
}

// PrintRow adds a row to it.
func PrintRow(cells ...any) {
	for _, cell := range cells {
		fmt.Print("| ", cell, " ")
	}
	fmt.Println("|")
}
