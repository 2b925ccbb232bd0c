package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/dibs/dibs"
	"github.com/dibs/dibs/bench/internal/rig"
	"github.com/dibs/dibs/internal/pgtest"
)

// tickets times a sign-up transaction through the Go API, in turns with one that has a table of handles.
func (b *bench) tickets(db string) error {
	ctx := context.Background()
	err := pgtest.Exec(db, `CREATE TABLE users (id bigserial PRIMARY KEY, name text);
		CREATE TABLE handles (space text, key text, owner bigint, PRIMARY KEY (space, key))`)
	if err != nil {
		return err
	}
	pool, err := pgxpool.New(ctx, db)
	if err != nil {
		return err
	}
	defer pool.Close()
	registry, err := dibs.Open(ctx, dibs.Config{Pool: pool})
	if err != nil {
		return err
	}
	defer registry.Close()

	ways := []func(tx pgx.Tx, name string, id int64) error{
		func(tx pgx.Tx, name string, id int64) error {
			_, err := tx.Exec(ctx, "INSERT INTO handles VALUES ('default', $1, $2)", name, id)
			return err
		},
		func(tx pgx.Tx, name string, id int64) error {
			ticket, err := registry.JoinPgx(ctx, tx)
			if err == nil {
				_, err = registry.Claim(ctx, dibs.ClaimRequest{Name: name, Owner: fmt.Sprint(id), Ticket: ticket})
			}
			return err
		},
	}
	latencies := make([][]time.Duration, len(ways))
	for round := range 6 * len(ways) {
		way := round % len(ways)
		some, err := timed(500*time.Millisecond, func() error {
			return pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
				name, id := b.name(), int64(0)
				if err := tx.QueryRow(ctx, "INSERT INTO users (name) VALUES ($1) RETURNING id", name).Scan(&id); err != nil {
					return err
				}
				return ways[way](tx, name, id)
			})
		})
		if latencies[way] = append(latencies[way], some...); err != nil {
			return err
		}
	}
	plain, ticketed := rig.Summarize(latencies[0]), rig.Summarize(latencies[1])
	show("a sign-up transaction with a table of handles", plain, "")
	show("the same with a ticket", ticketed, "%.1f times as long", float64(ticketed.Median)/float64(plain.Median))
	return nil
}

// oldSnapshot makes 400,000 commits while another session keeps the database from cleaning up after them.
func (b *bench) oldSnapshot(db string) error {
	const commits = 400_000
	ctx := context.Background()
	return b.serving(db, 1, 0, func(nodes []*rig.Node) error {
		var firsts [2]time.Duration
		look := func(when string) error {
			first := b.serial.Load() + 1
			claims, err := timed(time.Second, b.claim(nodes[0]))
			if err != nil {
				return err
			}
			// Each name is asked for once, so that the database answers and not the cache.
			var checks []time.Duration
			for i := range int64(len(claims)) {
				started := time.Now()
				if err := nodes[0].Call(fmt.Sprintf("/v1/check?name=name%o9", first+i), "", nil); err != nil {
					return err
				}
				checks = append(checks, time.Since(started))
			}
			for i, r := range []rig.Result{rig.Summarize(checks), rig.Summarize(claims)} {
				if firsts[i] == 0 {
					firsts[i] = r.Median
				}
				show([]string{"a taken check ", "a claim "}[i]+when, r, "%.2fx", float64(r.Median)/float64(firsts[i]))
			}
			return nil
		}
		if err := look("at first"); err != nil {
			return err
		}
		holder, err := pgx.Connect(ctx, db)
		if err != nil {
			return err
		}
		defer holder.Close(ctx)
		if _, err := holder.Exec(ctx, "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1"); err != nil {
			return err
		}
		// Only the number of commits matters, so these do not wait for the disk.
		if err := errors.Join(b.fsync("off"), b.commit(ctx, db, commits), b.fsync("on"), b.pg.Admin("CHECKPOINT")); err != nil {
			return err
		}
		if err := look("after 400,000 commits under an open snapshot"); err != nil {
			return err
		}
		if _, err := holder.Exec(ctx, "COMMIT"); err != nil {
			return err
		}
		return look("once that has ended")
	})
}

func (b *bench) fsync(setting string) error {
	return errors.Join(b.pg.Admin("ALTER SYSTEM SET fsync = "+setting), b.pg.Admin("SELECT pg_reload_conf()"))
}

// commit claims one name after another, so that each is a transaction.
func (b *bench) commit(ctx context.Context, db string, count int) error {
	registry, err := dibs.Open(ctx, dibs.Config{DB: db, NoFilter: true})
	if err != nil {
		return err
	}
	for i := 0; i < count && err == nil; i++ {
		_, err = registry.Claim(ctx, dibs.ClaimRequest{Name: b.name(), Owner: fmt.Sprint(i)})
	}
	return errors.Join(err, registry.Close())
}
