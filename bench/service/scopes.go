package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"

	"github.com/dibs/dibs/bench/internal/rig"
)

// scopes serves the same million names from one scope, and from 100,000. A tenth of the checks are for taken names.
func (b *bench) scopes() error {
	const size = 1_000_000
	var trials []trial
	var labels []string
	var nodes []*rig.Node
	for _, scopes := range []int{1, 100_000} {
		scope := func(i int) string { return fmt.Sprintf("tenant-%06d", i%scopes) }
		db, csv := b.at(fmt.Sprint("scopes-", scopes, ".db")), b.at("scopes.csv")
		if _, err := os.Stat(db); err != nil {
			err = rig.WriteLines(csv, "username,id,tenant", size, func(dst []byte, i int) []byte {
				return fmt.Appendf(dst, "%s,%d,%s", b.names.At(i), i, scope(i))
			})
			for _, args := range [][]string{
				{"init"}, {"space", "add", "handles", "--scoped"}, {"import", csv, "--space", "handles", "--scope-column", "tenant"},
			} {
				if err == nil {
					_, _, err = rig.Run(exec.Command(b.dibs, append(args, "--db", db)...))
				}
			}
			if err != nil {
				return errors.Join(err, os.Remove(db))
			}
		}
		node, err := rig.Serve(b.dibs, "--db", db)
		if err != nil {
			return err
		}
		defer node.Stop() //nolint:errcheck // the figures are in by then
		if err := rig.AwaitFilter(node.Stats); err != nil {
			return err
		}
		nodes, labels = append(nodes, node), append(labels, fmt.Sprint(scopes))
		trials = append(trials, func(round int) (sample, error) {
			random := seeded(round)
			w, err := b.wrk("/v1/check?space=handles&%s", checkConnections, mostChecks, func(int) string {
				i := random.IntN(size)
				name := b.names.At(i)
				if random.IntN(10) > 0 {
					name = b.names.Free(rand.IntN(firstClaim))
				}
				return "scope=" + scope(i) + "&name=" + name
			})
			if err != nil {
				return sample{}, err
			}
			return (&contender{Node: node}).measure(w)
		})
	}
	err := b.compareCosts("Scopes", labels, trials)
	for i, node := range nodes {
		fmt.Printf("\nwith %s: %d MiB resident at most\n", labels[i], rig.Memory(node.Process.Pid, "VmHWM")>>20)
	}
	return err
}
