package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/dibs/dibs/bench/internal/rig"
)

const (
	checkConnections = 64
	claimConnections = 2048
	// mostRequests a second is more than wrk's one thread can send.
	mostRequests = 400_000
	checkPath    = "/v1/check?name=%s"
)

// wrk returns a run over new lines.
func (b *bench) wrk(path string, connections int, line func(i int) string) (rig.Wrk, error) {
	w := rig.Wrk{Path: path, Lines: b.at("lines"), Connections: connections, Seconds: b.seconds}
	return w, rig.WriteLines(w.Lines, "", b.seconds*mostRequests, func(dst []byte, i int) []byte { return append(dst, line(i)...) })
}

// checks takes the contenders in turn, round after round, so that the machine's moods reach them all.
func (b *bench) checks() error {
	all := append(b.dibsContenders(),
		&contender{name: "a handler that does nothing"},
		b.postgresContender("one query on PostgreSQL", 16),
		&contender{name: "one query on SQLite", db: b.at("peer.db")})
	if name := "`SISMEMBER` on Redis"; b.wants(name) {
		server, err := b.startRedis()
		if err != nil {
			return err
		}
		defer server.stop()
		all = append(all, &contender{name: name, db: "redis://" + server.Options().Addr, dbPID: server.process.Process.Pid})
	}
	all = b.pick(all)
	return b.serving(all, func() error {
		rounds := make([][]sample, len(all))
		for round := range 1 + b.rounds {
			random := seeded(round)
			w, err := b.wrk(checkPath, checkConnections, func(int) string { return b.checked(random) })
			if err != nil {
				return err
			}
			for i, c := range all {
				s, err := c.measure(w)
				if err != nil {
					return err
				}
				rounds[i] = append(rounds[i], s)
			}
		}
		printHeader(slices.Concat([]any{"Checks"}, sampleTitles, []any{"CPU against the first row"})...)
		for i, c := range all {
			s, first := medianBy(rounds[i][1:], sample.cost), medianBy(rounds[0][1:], sample.cost)
			printRow(slices.Concat([]any{c.name}, s.cells(), []any{fmt.Sprintf("%.2fx", s.cost()/first.cost())})...)
		}
		return printSources(all)
	})
}

func printSources(all []*contender) error {
	for _, c := range all {
		if !c.isDibs {
			continue
		}
		s, err := c.Stats()
		if err != nil {
			return err
		}
		percent := float64(s.Checks.Rules+s.Checks.Filter+s.Checks.Cache+s.Checks.Database) / 100
		fmt.Printf("\n%s: filter %.1f%%, cache %.1f%%, database %.1f%% at %.1f checks a query; %d MiB resident at most\n", c.name,
			float64(s.Checks.Filter)/percent, float64(s.Checks.Cache)/percent, float64(s.Checks.Database)/percent,
			float64(s.Checks.Database)/float64(s.Queries), rig.Memory(c.Process.Pid, "VmHWM")>>20)
	}
	return nil
}

// suggestions asks for popular taken names, which the cache holds, so that the plain check is as cheap as any.
func (b *bench) suggestions() error {
	printHeader(slices.Concat([]any{"Checks of taken names"}, sampleTitles, []any{"CPU against a plain check"})...)
	all := b.pick(b.dibsContenders()[:1])
	return b.serving(all, func() error {
		for _, c := range all {
			w, err := b.wrk(checkPath, checkConnections, func(i int) string { return b.stored(i % 1000 * 50) })
			if err != nil {
				return err
			}
			var plain sample
			for _, suggest := range []int{0, 10} {
				w.Path = fmt.Sprint(checkPath, "&suggest=", suggest)
				s, err := b.median(sample.cost, func() (sample, error) { return c.measure(w) })
				if err != nil {
					return err
				}
				if suggest == 0 {
					plain = s
				}
				name := fmt.Sprintf("%s, `suggest=%d`", c.name, suggest)
				printRow(slices.Concat([]any{name}, s.cells(), []any{fmt.Sprintf("%.2fx", s.cost()/plain.cost())})...)
			}
		}
		return nil
	})
}

func (b *bench) median(figure func(sample) float64, round func() (sample, error)) (_ sample, err error) {
	rounds := make([]sample, b.rounds)
	for i := range rounds {
		if rounds[i], err = round(); err != nil {
			return sample{}, err
		}
	}
	return medianBy(rounds, figure), nil
}

// claims lets each peer try several numbers of connections, and shows them all.
func (b *bench) claims() error {
	printHeader(slices.Concat([]any{"Claims", "Connections"}, sampleTitles)...)
	type trial struct {
		*contender
		connections []int
	}
	var trials []trial
	for _, c := range b.dibsContenders() {
		trials = append(trials, trial{c, []int{1, claimConnections}})
	}
	for _, pool := range []int{16, 64, 256} {
		name := fmt.Sprintf("one INSERT on PostgreSQL, pool of %d", pool)
		trials = append(trials, trial{b.postgresContender(name, pool), []int{pool, 512}})
	}
	trials = append(trials, trial{&contender{name: "one INSERT on SQLite", db: b.at("peer.db")}, []int{1, 64}})
	for _, t := range trials {
		if !b.wants(t.name) {
			continue
		}
		err := b.serving([]*contender{t.contender}, func() error {
			for _, connections := range t.connections {
				s, err := b.median(sample.Rate, func() (sample, error) {
					w, err := b.wrk("/v1/claim", connections, b.claimable())
					if w.Body = `{"name":"%s","owner":"id-%s"}`; err != nil {
						return sample{}, err
					}
					return t.measure(w)
				})
				if err != nil {
					return err
				}
				printRow(slices.Concat([]any{t.name, connections}, s.cells())...)
			}
			if t.isDibs {
				fmt.Printf("<!-- %d MiB resident at most -->\n", rig.Memory(t.Process.Pid, "VmHWM")>>20)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// idle times a node without checks, and one that gets just enough of them to keep renewing its lease.
func (b *bench) idle() error {
	const seconds = 10
	printHeader("Share of one core, with the database's", "No checks", "One check a second")
	for _, c := range b.pick(b.dibsContenders()) {
		row := []any{c.name}
		err := b.serving([]*contender{c}, func() error {
			time.Sleep(3 * time.Second)
			for _, checking := range []bool{false, true} {
				s, err := measure(c.Process.Pid, c.dbPID, func() (_ rig.Result, err error) {
					for i := 0; i < seconds && err == nil; i++ {
						if time.Sleep(time.Second); checking {
							err = c.Call(fmt.Sprintf(checkPath, b.names.Free(i)), "", nil)
						}
					}
					return rig.Result{}, err
				})
				if err != nil {
					return err
				}
				row = append(row, fmt.Sprintf("%.1f%%", 100*(s.serviceCPU+s.databaseCPU).Seconds()/seconds))
			}
			return nil
		})
		if err != nil {
			return err
		}
		printRow(row...)
	}
	return nil
}
