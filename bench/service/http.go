package main

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/dibs/dibs"
	"github.com/dibs/dibs/bench/internal/rig"
	"github.com/dibs/dibs/names"
)

const (
	checkConnections = 64
	claimConnections = 2048
	// A second's lines are more than wrk's one thread can send.
	mostChecks, mostClaims = 400_000, 150_000

	checkPath = "/v1/check?name=%s"
)

// wrk returns a run over new lines.
func (b *bench) wrk(path string, connections, perSecond int, line func(i int) string) (rig.Wrk, error) {
	w := rig.Wrk{Path: path, Lines: b.at("lines"), Connections: connections, Seconds: b.seconds}
	return w, rig.WriteLines(w.Lines, "", b.seconds*perSecond, func(dst []byte, i int) []byte { return append(dst, line(i)...) })
}

func (b *bench) checks() error {
	all := append(b.dibsContenders(),
		&contender{name: "a handler that does nothing"},
		b.postgresContender("one query on PostgreSQL", 16),
		b.mysqlContender("one query on MariaDB", 16),
		&contender{name: "one query on SQLite", db: b.at("peer.db")})
	if name := "`SISMEMBER` on Redis"; b.wants(name) {
		server, err := b.startRedis()
		if err != nil {
			return err
		}
		defer server.stop()
		all = append(all, &contender{name: name, db: "redis://" + server.Options().Addr, dbPID: server.process.Process.Pid})
	}
	return b.compareChecks("Checks", b.pick(all), b.checked)
}

// filtered asks only for free names, so that the filter settles nearly all.
func (b *bench) filtered() error {
	all := []*contender{{name: "a handler that does nothing"}, b.dibsContenders()[0]}
	return b.compareChecks("Checks of free names", all, func(random *rand.Rand) string { return b.names.Free(random.IntN(firstClaim)) })
}

func (b *bench) compareChecks(title string, all []*contender, name func(*rand.Rand) string) error {
	var trials []trial
	var labels []string
	var w rig.Wrk
	for i, c := range all {
		labels = append(labels, c.name)
		trials = append(trials, func(round int) (_ sample, err error) {
			if i == 0 { // the others get the same names
				random := seeded(round)
				if w, err = b.wrk(checkPath, checkConnections, mostChecks, func(int) string { return name(random) }); err != nil {
					return sample{}, err
				}
			}
			return c.measure(w)
		})
	}
	return b.serving(all, func() error {
		if err := b.compareCosts(title, labels, trials); err != nil {
			return err
		}
		return printSources(all)
	})
}

func (b *bench) compareCosts(title string, labels []string, trials []trial) error {
	medians, err := b.inTurn(sample.cost, trials)
	rig.PrintHeader(slices.Concat([]any{title}, sampleTitles, []any{"CPU against the first row"})...)
	for i, s := range medians {
		rig.PrintRow(slices.Concat([]any{labels[i]}, s.cells(), []any{fmt.Sprintf("%.2fx", s.cost()/medians[0].cost())})...)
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
		c.connections = []int{claimConnections, 512, checkConnections, 1}
	}
	for _, pool := range []int{16, 64} {
		for _, c := range []*contender{
			b.postgresContender(fmt.Sprintf("one INSERT on PostgreSQL, pool of %d", pool), pool),
			b.mysqlContender(fmt.Sprintf("one INSERT on MariaDB, pool of %d", pool), pool),
		} {
			if c.connections, all = []int{pool}, append(all, c); pool == 16 {
				c.connections = []int{pool, 512, 1}
			}
		}
	}
	return b.compareClaims(b.pick(append(all, &contender{name: "one INSERT on SQLite", db: b.at("peer.db"), connections: []int{64, 1}})))
}

// history claims in two new spaces, of which one keeps none.
func (b *bench) history() error {
	var all []*contender
	for _, keep := range []string{"0", "365d"} {
		c := b.dibsContenders()[0]
		c.name, c.space, c.connections = fmt.Sprintf("%s, `history = %q`", c.name, keep), "history-"+keep, []int{claimConnections}
		rules, err := names.Parse(fmt.Appendf(nil, "history = %q", keep))
		if err == nil {
			err = embed(c, func(ctx context.Context, r *dibs.Registry) error {
				return r.AddSpace(ctx, c.space, dibs.SpaceOptions{RuleSet: rules})
			})
		}
		if all = append(all, c); err != nil {
			return err
		}
	}
	return b.compareClaims(all)
}

func (b *bench) compareClaims(all []*contender) error {
	return b.serving(all, func() error {
		var trials []trial
		var labels [][]any
		for _, c := range all {
			for _, connections := range c.connections {
				labels = append(labels, []any{c.name, connections})
				trials = append(trials, func(int) (sample, error) {
					w, err := b.wrk("/v1/claim", connections, mostClaims, b.claimable())
					if w.Body = `{"name":"%s","owner":"id-%s","space":"` + cmp.Or(c.space, dibs.DefaultSpace) + `"}`; err != nil {
						return sample{}, err
					}
					return c.measure(w)
				})
			}
		}
		medians, err := b.inTurn(sample.Rate, trials)
		rig.PrintHeader(slices.Concat([]any{"Claims", "Connections"}, sampleTitles)...)
		for i, s := range medians {
			rig.PrintRow(slices.Concat(labels[i], s.cells())...)
		}
		return err
	})
}

// idle times a node without checks, and one with a rare check.
func (b *bench) idle() error {
	const seconds = 5
	rig.PrintHeader("Share of one core, with the database's", "No checks", "One check a second")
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
		rig.PrintRow(row...)
	}
	return nil
}
