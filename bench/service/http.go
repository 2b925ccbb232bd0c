package main

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/dibs/dibs/bench/internal/rig"
)

const (
	checkConnections = 64
	claimConnections = 2048
	// A second's lines are more than wrk's one thread can send.
	mostChecks, mostClaims = 400_000, 100_000

	checkPath = "/v1/check?name=%s"
	// slowCheckPath is the same path in a spelling that dibs leaves to http.Server, as it does on a connection that
	// has carried other requests.
	slowCheckPath = "/v1/%%63heck?name=%s"
)

// wrk returns a run over new lines.
func (b *bench) wrk(path string, connections, perSecond int, line func(i int) string) (rig.Wrk, error) {
	w := rig.Wrk{Path: path, Lines: b.at("lines"), Connections: connections, Seconds: b.seconds}
	return w, rig.WriteLines(w.Lines, "", b.seconds*perSecond, func(dst []byte, i int) []byte { return append(dst, line(i)...) })
}

func (b *bench) checks() error {
	slow := b.dibsContenders()[0]
	slow.name, slow.path = slow.name+", through `http.Server`", slowCheckPath
	all := append(b.dibsContenders(), slow,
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
	var trials []trial
	var labels []string
	var w rig.Wrk
	for i, c := range all {
		labels = append(labels, c.name)
		trials = append(trials, func(round int) (_ sample, err error) {
			if i == 0 { // the others get the same names
				random := seeded(round)
				if w, err = b.wrk("", checkConnections, mostChecks, func(int) string { return b.checked(random) }); err != nil {
					return sample{}, err
				}
			}
			w.Path = cmp.Or(c.path, checkPath)
			return c.measure(w)
		})
	}
	return b.serving(all, func() error {
		if err := b.compareCosts("Checks", labels, trials); err != nil {
			return err
		}
		return printSources(all)
	})
}

func (b *bench) compareCosts(title string, labels []string, trials []trial) error {
	medians, err := b.inTurn(sample.cost, trials)
	printHeader(slices.Concat([]any{title}, sampleTitles, []any{"CPU against the first row"})...)
	for i, s := range medians {
		printRow(slices.Concat([]any{labels[i]}, s.cells(), []any{fmt.Sprintf("%.2fx", s.cost()/medians[0].cost())})...)
	}
	return err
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
	c := b.dibsContenders()[0]
	w, err := b.wrk("", checkConnections, mostChecks, func(i int) string { return b.stored(i % 1000 * 50) })
	if err != nil {
		return err
	}
	var trials []trial
	var labels []string
	for _, suggest := range []int{0, 10} {
		labels = append(labels, fmt.Sprintf("%s, `suggest=%d`", c.name, suggest))
		trials = append(trials, func(int) (sample, error) {
			w.Path = checkPath + fmt.Sprint("&suggest=", suggest)
			return c.measure(w)
		})
	}
	return b.serving([]*contender{c}, func() error { return b.compareCosts("Checks of taken names", labels, trials) })
}

// claims lets each peer try several numbers of connections, and shows them all.
func (b *bench) claims() error {
	all := b.dibsContenders()
	for _, c := range all {
		c.connections = []int{claimConnections, 1}
	}
	for _, pool := range []int{8, 16, 64} {
		c := b.postgresContender(fmt.Sprintf("one INSERT on PostgreSQL, pool of %d", pool), pool)
		c.connections, all = []int{pool, 512}, append(all, c)
	}
	all = b.pick(append(all, &contender{name: "one INSERT on SQLite", db: b.at("peer.db"), connections: []int{1, 64}}))
	return b.serving(all, func() error {
		var trials []trial
		var labels [][]any
		for _, c := range all {
			for _, connections := range c.connections {
				labels = append(labels, []any{c.name, connections})
				trials = append(trials, func(int) (sample, error) {
					w, err := b.wrk("/v1/claim", connections, mostClaims, b.claimable())
					if w.Body = `{"name":"%s","owner":"id-%s"}`; err != nil {
						return sample{}, err
					}
					return c.measure(w)
				})
			}
		}
		medians, err := b.inTurn(sample.Rate, trials)
		printHeader(slices.Concat([]any{"Claims", "Connections"}, sampleTitles)...)
		for i, s := range medians {
			printRow(slices.Concat(labels[i], s.cells())...)
		}
		return err
	})
}

// idle times a node without checks, and one that starts to renew its lease for each rare check.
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
