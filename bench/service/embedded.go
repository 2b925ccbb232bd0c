package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dibs/dibs"
	"github.com/dibs/dibs/bench/internal/rig"
)

// embed opens a contender's database in this process, with a full filter and a cold cache.
func embed(c *contender, fn func(context.Context, *dibs.Registry) error) error {
	ctx := context.Background()
	r, err := dibs.Open(ctx, dibs.Config{DB: c.db, MustExist: true, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return err
	}
	if err = rig.AwaitFilter(func() (dibs.Stats, error) { return r.Stats(ctx) }); err == nil {
		err = fn(ctx, r)
	}
	return errors.Join(err, r.Close())
}

// keystrokes counts, and times nothing. Each person types a name like those of the checks.
func (b *bench) keystrokes() error {
	rig.PrintHeader("People", "Keystrokes", "Without a query", "Rules", "Filter", "Cache")
	return embed(b.dibsContenders()[0], func(ctx context.Context, r *dibs.Registry) error {
		done := 0
		for _, people := range []int{10_000, 100_000, 1_000_000} {
			var group errgroup.Group
			group.SetLimit(checkConnections)
			for random := seeded(people); done < people; done++ {
				name := b.checked(random)
				group.Go(func() (err error) {
					for typed := 1; typed <= len(name) && err == nil; typed++ {
						_, err = r.Check(ctx, name[:typed])
					}
					return err
				})
			}
			failed := group.Wait()
			s, err := r.Stats(ctx)
			if err = errors.Join(failed, err); err != nil {
				return err
			}
			c := s.Checks
			total := c.Rules + c.Filter + c.Cache + c.Database
			share := func(n uint64) string { return fmt.Sprintf("%.1f%%", 100*float64(n)/float64(total)) }
			rig.PrintRow(people, total, share(total-c.Database), share(c.Rules), share(c.Filter), share(c.Cache))
		}
		return nil
	})
}

func (b *bench) goAPI() error {
	rig.PrintHeader(slices.Concat([]any{"Go API", "Goroutines"}, sampleTitles)...)
	for _, c := range b.pick(b.dibsContenders()) {
		err := embed(c, func(ctx context.Context, r *dibs.Registry) error {
			check := func(name string) error {
				_, err := r.Check(ctx, name)
				return err
			}
			claim := func(name string) error {
				_, err := r.Claim(ctx, dibs.ClaimRequest{Name: name, Owner: "id-" + name})
				if errors.Is(err, dibs.ErrTaken) || errors.As(err, new(*dibs.RuleError)) { // a lookalike of a stored name, or a staff word
					return nil
				}
				return err
			}
			random := seeded(0)
			checked := func() func(int) string { return func(int) string { return b.checked(random) } }
			for _, t := range []struct {
				name              string
				goroutines, calls int
				names             func() func(int) string
				call              func(string) error
			}{
				{"Check", 1, 100_000, checked, check},
				{"Check", checkConnections, 1_000_000, checked, check},
				{"Claim", 1, 1000, b.claimable, claim},
				{"Claim", claimConnections, 20_000, b.claimable, claim},
			} {
				s, err := b.inTurn(sample.Rate, []trial{func(int) (sample, error) {
					names, name := make([]string, t.calls), t.names()
					for i := range names {
						names[i] = name(i)
					}
					return measure(os.Getpid(), c.dbPID, func() (rig.Result, error) { return drive(t.goroutines, names, t.call) })
				}})
				if err != nil {
					return err
				}
				rig.PrintRow(slices.Concat([]any{c.name + ", `" + t.name + "`", t.goroutines}, s[0].cells())...)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// drive makes one call for each name. Of many calls it times a sample, since the clock costs as much as a check.
func drive(goroutines int, names []string, call func(string) error) (rig.Result, error) {
	latencies := make([]time.Duration, len(names))
	every := 1 + len(names)/50_000
	var timed atomic.Int64
	var group errgroup.Group
	started := time.Now()
	for first := range goroutines {
		group.Go(func() (err error) {
			for i := first; i < len(names) && err == nil; i += goroutines {
				if rand.IntN(every) > 0 {
					err = call(names[i])
					continue
				}
				before := time.Since(started)
				err = call(names[i])
				latencies[timed.Add(1)-1] = time.Since(started) - before
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return rig.Result{}, err
	}
	took := time.Since(started)
	result := rig.Summarize(latencies[:timed.Load()])
	result.Requests, result.Took = int64(len(names)), took
	return result, nil
}
