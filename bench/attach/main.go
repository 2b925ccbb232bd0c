// Command attach measures the following of an application's table: the backfill, what the triggers add to the
// application's writes, and how soon a committed row shows. It needs Linux, PostgreSQL and wamerican-insane.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"log/slog"
	"math/rand/v2"
	"os"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/dibs/dibs"
	"github.com/dibs/dibs/bench/internal/rig"
	"github.com/dibs/dibs/internal/pgtest"
)

var (
	rows    = flag.Int("rows", 3_000_000, "the rows of the table that is backfilled; 0 skips that")
	rounds  = flag.Int("rounds", 300, "rounds of writes; 0 skips them")
	samples = flag.Int("samples", 200, "rows to time until they show; 0 skips that")
)

var users = dibs.AttachOptions{Table: "users", Column: "name", IDColumn: "id"}

func main() {
	flag.Parse()
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

// bench is one application's database.
type bench struct {
	words rig.Names
	url   string
	app   *pgx.Conn
}

func run(ctx context.Context) error {
	words, err := rig.LoadNames()
	if err != nil {
		return err
	}
	server, err := pgtest.New("shared_buffers=1GB", "max_wal_size=8GB")
	if err != nil {
		return err
	}
	defer server.Close()
	for _, part := range []struct {
		size int
		run  func(*bench, context.Context) error
	}{{*rounds, (*bench).writes}, {*samples, (*bench).delay}, {*rows, (*bench).backfill}} {
		if part.size == 0 {
			continue
		}
		b := &bench{words: words}
		if b.url, err = server.NewDatabase(); err != nil {
			return err
		}
		if b.app, err = pgx.Connect(ctx, b.url); err != nil {
			return err
		}
		_, err = b.app.Exec(ctx, `CREATE TABLE users (id bigint PRIMARY KEY, name text UNIQUE, email text, visits int DEFAULT 0);
			CREATE TABLE plain (LIKE users INCLUDING ALL)`)
		if err != nil {
			return err
		}
		if err := errors.Join(part.run(b, ctx), b.app.Close(ctx)); err != nil {
			return err
		}
		fmt.Println()
	}
	return nil
}

func (b *bench) open(ctx context.Context, noFilter bool) (*dibs.Registry, error) {
	return dibs.Open(ctx, dibs.Config{DB: b.url, Create: true, NoFilter: noFilter, Logger: slog.New(slog.DiscardHandler)})
}

func (b *bench) row(i int) []any { return []any{i, b.words.At(i), b.words.At(i) + "@example.com"} }

func (b *bench) copy(ctx context.Context, table string, from, count int) error {
	_, err := b.app.CopyFrom(ctx, pgx.Identifier{table}, []string{"id", "name", "email"},
		pgx.CopyFromSlice(count, func(i int) ([]any, error) { return b.row(from + i), nil }))
	return err
}

func timed(work func() error) (time.Duration, error) {
	started := time.Now()
	err := work()
	return time.Since(started), err
}

func quantile(times []time.Duration, q float64) time.Duration {
	return slices.Sorted(slices.Values(times))[int(q*float64(len(times)-1))]
}

// writes times the triggers alone: no node runs, and no commit waits for the disk, which would hide them.
func (b *bench) writes(ctx context.Context) error {
	node, err := b.open(ctx, true)
	if err != nil {
		return err
	}
	_, err = node.Attach(ctx, users)
	if err := errors.Join(err, node.Close()); err != nil {
		return err
	}
	if _, err := b.app.Exec(ctx, "SET synchronous_commit = off"); err != nil {
		return err
	}
	const batch = 25 // short turns, so that both tables meet the same noise
	oneByOne := func(sql string, args func(i int) []any) func(string, int) error {
		return func(table string, from int) error {
			for i := range batch {
				if _, err := b.app.Exec(ctx, fmt.Sprintf(sql, table), args(from+i)...); err != nil {
					return err
				}
			}
			return nil
		}
	}
	fmt.Println("| Write | Plain table, µs a row | Attached | Added |\n|---|---|---|---|")
	for _, w := range []struct {
		name string
		rows int
		run  func(table string, from int) error
	}{
		{"INSERT", batch, oneByOne("INSERT INTO %s VALUES ($1, $2, $3)", b.row)},
		{"UPDATE of another column", batch, oneByOne("UPDATE %s SET visits = visits + 1 WHERE id = $1", func(i int) []any { return []any{i} })},
		{"UPDATE of the name", batch, oneByOne("UPDATE %s SET name = $2 WHERE id = $1", func(i int) []any { return []any{i, b.words.Free(i)} })},
		{"COPY", 10 * batch, func(table string, from int) error { return b.copy(ctx, table, *rounds*batch+from, 10*batch) }},
	} {
		times := map[string][]time.Duration{}
		for round := range *rounds {
			for _, table := range []string{"plain", "users"} {
				took, err := timed(func() error { return w.run(table, round*w.rows) })
				if err != nil {
					return err
				}
				times[table] = append(times[table], took)
			}
		}
		micros := func(table string) float64 { return quantile(times[table], 0.5).Seconds() * 1e6 / float64(w.rows) }
		fmt.Printf("| %s | %.1f | %.1f | %.1f |\n", w.name, micros("plain"), micros("users"), micros("users")-micros("plain"))
	}
	return nil
}

// delay times rows on a node that is being asked, and on one that has had no check for so long that it polls slowly.
func (b *bench) delay(ctx context.Context) error {
	node, err := b.open(ctx, false)
	if err != nil {
		return err
	}
	defer node.Close()
	if _, err := node.Attach(ctx, users); err != nil {
		return err
	}
	fmt.Println("| Node | Rows | Last \"available\", ms: median | Longest | First \"taken\", ms: median | Longest |\n|---|---|---|---|---|---|")
	id := 0
	for _, kind := range []struct {
		name string
		rows int
		rest time.Duration
	}{{"busy", *samples, 0}, {"idle", max(*samples/20, 1), 2200 * time.Millisecond}} {
		lastWrong, firstRight := make([]time.Duration, kind.rows), make([]time.Duration, kind.rows)
		for i := range kind.rows {
			id++
			if lastWrong[i], firstRight[i], err = b.timeRow(ctx, node, id, kind.rest); err != nil {
				return err
			}
		}
		ms := func(times []time.Duration, q float64) float64 { return quantile(times, q).Seconds() * 1e3 }
		fmt.Printf("| %s | %d | %.0f | %.0f | %.0f | %.0f |\n", kind.name, kind.rows,
			ms(lastWrong, 0.5), ms(lastWrong, 1), ms(firstRight, 0.5), ms(firstRight, 1))
	}
	return nil
}

// timeRow inserts a row at a random moment of the node's polling, and checks its name until that is taken. It returns
// when the last wrong answer was asked for, and when the first right one came, both from the commit.
func (b *bench) timeRow(ctx context.Context, node *dibs.Registry, id int, rest time.Duration) (wrong, right time.Duration, err error) {
	name := fmt.Sprint("newcomer", id, "x")
	if result, err := node.Check(ctx, name); err != nil || !result.Available {
		return 0, 0, errors.Join(err, fmt.Errorf("%s is not free beforehand", name))
	}
	time.Sleep(rest + rand.N(20*time.Millisecond))
	if _, err := b.app.Exec(ctx, "INSERT INTO users VALUES ($1, $2)", id, name); err != nil {
		return 0, 0, err
	}
	for committed := time.Now(); ; time.Sleep(200 * time.Microsecond) {
		asked := time.Since(committed)
		if result, err := node.Check(ctx, name); err != nil || !result.Available {
			return wrong, time.Since(committed), err
		}
		wrong = asked
	}
}

func (b *bench) backfill(ctx context.Context) error {
	node, err := b.open(ctx, true)
	if err != nil {
		return err
	}
	defer node.Close()
	attach := func() error {
		_, err := node.Attach(ctx, users)
		return err
	}
	burst := *rows / 20
	fmt.Println("| Step | Rows | Seconds | Rows a second |\n|---|---|---|---|")
	for _, step := range []struct {
		name string
		rows int
		run  func() error
	}{
		{"The application's own `COPY`, before attaching", *rows, func() error { return b.copy(ctx, "users", 0, *rows) }},
		{"`attach`", *rows, attach},
		{"`attach` again", *rows, attach},
		{"A further `COPY`", burst, func() error { return b.copy(ctx, "users", *rows, burst) }},
		{"Catching up with it", burst, func() error {
			for deadline := time.Now().Add(10 * time.Minute); ; time.Sleep(10 * time.Millisecond) {
				if _, err := node.Lookup(ctx, b.words.At(*rows+burst-1)); err == nil || time.Now().After(deadline) {
					return err
				}
			}
		}},
		{"`verify`", *rows + burst, func() error {
			s, err := node.Verify(ctx, dibs.VerifyOptions{})
			if err == nil && (s.Differences != 0 || s.Rows != int64(*rows+burst)) {
				err = fmt.Errorf("verify says %+v", s)
			}
			return err
		}},
		{"`detach`", *rows + burst, func() error {
			_, err := node.Detach(ctx, dibs.DetachOptions{})
			return err
		}},
	} {
		took, err := timed(step.run)
		if err != nil {
			return err
		}
		fmt.Printf("| %s | %d | %.1f | %.0f |\n", step.name, step.rows, took.Seconds(), float64(step.rows)/took.Seconds())
	}
	fmt.Printf("\nPeak memory: %d MiB\n", rig.Memory(os.Getpid(), "VmHWM")>>20)
	return nil
}
