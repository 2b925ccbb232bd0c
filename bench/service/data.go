package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/redis/go-redis/v9"

	"github.com/dibs/dibs/bench/internal/rig"
	"github.com/dibs/dibs/internal/mysqltest"
	"github.com/dibs/dibs/internal/pgtest"
)

// settings keep both sides' tables in memory and checkpoints out of the runs. Commits are durable, as by default.
var settings = []string{"shared_buffers=2GB", "max_wal_size=16GB", "checkpoint_timeout=1h", "max_connections=300"}

// bench is the settings and the databases of one run.
type bench struct {
	workload
	dir, dibs, only string
	seconds, rounds int

	pg       *pgtest.Server
	pgPID    int
	mysql    *mysqltest.Server
	mysqlPID int
	cleanups []func() error
}

func (b *bench) at(name string) string { return filepath.Join(b.dir, name) }

func (b *bench) atClose(f func() error) { b.cleanups = append(b.cleanups, f) }

func (b *bench) close() (err error) {
	for _, f := range slices.Backward(b.cleanups) {
		err = errors.Join(err, f())
	}
	return err
}

// open starts PostgreSQL, and fills the folder unless an earlier run has.
func (b *bench) open() (err error) {
	if b.dir == "" {
		if b.dir, err = os.MkdirTemp("", "dibs-bench-"); err != nil {
			return err
		}
		b.atClose(func() error { return os.RemoveAll(b.dir) })
	}
	if b.dir, err = filepath.Abs(b.dir); err != nil {
		return err
	}
	// PostgreSQL may run as another user.
	if err := errors.Join(os.MkdirAll(b.dir, 0o755), os.Chmod(b.dir, 0o755), b.load()); err != nil {
		return err
	}
	if b.dibs == "" {
		if b.dibs, err = rig.Build(b.dir); err != nil {
			return err
		}
	}
	size, unprepared := os.ReadFile(b.at("prepared"))
	if err := b.startPostgres(unprepared != nil); err != nil {
		return err
	}
	if err := b.startMySQL(unprepared != nil); err != nil {
		return err
	}
	if unprepared != nil {
		err = b.prepare()
	} else {
		b.size, err = strconv.Atoi(string(size))
	}
	if err != nil {
		return err
	}
	return pgtest.Exec(b.pg.URL("postgres", "names"), `CREATE EXTENSION IF NOT EXISTS pg_prewarm;
		SELECT pg_prewarm(oid) FROM pg_class WHERE relname ~ '^(dibs_|users)'`)
}

func (b *bench) startPostgres(create bool) (err error) {
	if create {
		if b.pg, err = pgtest.New(); err != nil {
			return err
		}
		err = errors.Join(b.pg.Admin("CREATE DATABASE names OWNER "+pgtest.Role), b.pg.Stop("fast"))
		if err == nil { // mv also crosses file systems
			_, _, err = rig.Run(exec.Command("mv", "-T", b.pg.Dir, b.at("postgres")))
		}
		if b.pg.Close(); err != nil {
			return err
		}
	}
	b.pg = &pgtest.Server{Dir: b.at("postgres"), Settings: settings}
	if b.pg.Bin, err = pgtest.BinDir(); err != nil {
		return err
	}
	if b.pg.Port, err = pgtest.FreePort(); err != nil {
		return err
	}
	if err := b.pg.Start(); err != nil {
		return err
	}
	b.atClose(func() error { return b.pg.Stop("fast") })
	text, err := os.ReadFile(filepath.Join(b.pg.Data(), "postmaster.pid"))
	if err == nil {
		_, err = fmt.Sscan(string(text), &b.pgPID)
	}
	return err
}

func (b *bench) startMySQL(create bool) (err error) {
	if b.mysql, err = mysqltest.New(); err != nil {
		return err
	}
	_, err = b.mysql.NewDatabase()
	if b.mysql.Stop(); err == nil && create {
		_, _, err = rig.Run(exec.Command("mv", "-T", b.mysql.Dir, b.at("mysql")))
	}
	if b.mysql.Close(); err != nil {
		return err
	}
	b.mysql.Dir, b.mysql.Options = b.at("mysql"), rig.MySQLSettings
	if err := b.mysql.Start(); err != nil {
		return err
	}
	b.atClose(func() error { b.mysql.Stop(); return nil })
	b.mysqlPID = b.mysql.PID()
	return nil
}

func (b *bench) mysqlURL() string { return b.mysql.URL("db1") }

func (b *bench) postgresURL() string { return b.pg.URL(pgtest.Role, "names") }

// prepare stores the same names in every contender's database.
func (b *bench) prepare() error {
	log.Printf("storing %d names in %s", b.size, b.dir)
	names := make([]string, b.size)
	for i := range names {
		names[i] = b.stored(i)
	}
	slices.Sort(names)
	err := rig.WriteLines(b.at("names.csv"), "username,id", len(names), func(dst []byte, i int) []byte {
		return fmt.Appendf(dst, "%s,%d", names[i], i)
	})
	for _, db := range []string{b.postgresURL(), b.mysqlURL(), b.at("dibs.db")} {
		if err == nil {
			_, _, err = rig.Run(exec.Command(b.dibs, "import", b.at("names.csv"), "--db", db, "--column", "username", "--owner-column", "id"))
		}
	}
	for _, fill := range []func(context.Context, []string) error{b.fillPostgres, b.fillMySQL, b.fillSQLite, b.fillRedis} {
		if err == nil {
			err = fill(context.Background(), names)
		}
	}
	if err != nil {
		return err
	}
	return os.WriteFile(b.at("prepared"), []byte(strconv.Itoa(b.size)), 0o644)
}

func (b *bench) fillPostgres(ctx context.Context, names []string) error {
	conn, err := pgx.Connect(ctx, b.postgresURL())
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, `CREATE TABLE users (name text COLLATE "C" PRIMARY KEY, owner text NOT NULL)`); err != nil {
		return err
	}
	rows := pgx.CopyFromSlice(len(names), func(i int) ([]any, error) { return []any{names[i], strconv.Itoa(i)}, nil })
	if _, err := conn.CopyFrom(ctx, pgx.Identifier{"users"}, []string{"name", "owner"}, rows); err != nil {
		return err
	}
	return errors.Join(pgtest.Exec(b.postgresURL(), "VACUUM ANALYZE"), b.pg.Admin("CHECKPOINT"))
}

func (b *bench) fillMySQL(context.Context, []string) error {
	return b.mysql.Admin(`CREATE TABLE db1.users (name varbinary(255) PRIMARY KEY, owner varbinary(255) NOT NULL);
		LOAD DATA INFILE '` + b.at("names.csv") + `' INTO TABLE db1.users FIELDS TERMINATED BY ',' IGNORE 1 LINES`)
}

func (b *bench) fillSQLite(ctx context.Context, names []string) error {
	db, err := openSQLite(b.at("peer.db"), 1)
	if err != nil {
		return err
	}
	defer db.Close()
	if _, err := db.ExecContext(ctx, "BEGIN; CREATE TABLE users (name TEXT PRIMARY KEY, owner TEXT NOT NULL) WITHOUT ROWID"); err != nil {
		return err
	}
	insert, err := db.PrepareContext(ctx, "INSERT INTO users VALUES (?, ?)")
	if err != nil {
		return err
	}
	defer insert.Close()
	for i, name := range names {
		if _, err := insert.ExecContext(ctx, name, i); err != nil {
			return err
		}
	}
	_, err = db.ExecContext(ctx, "COMMIT")
	return err
}

func (b *bench) fillRedis(ctx context.Context, names []string) error {
	server, err := b.startRedis()
	if err != nil {
		return err
	}
	defer server.stop()
	for chunk := range slices.Chunk(names, 10_000) {
		if err := server.SAdd(ctx, "users", chunk).Err(); err != nil {
			return err
		}
	}
	return server.Save(ctx).Err()
}

type redisServer struct {
	*redis.Client
	process *exec.Cmd
}

// startRedis returns once the saved names are loaded.
func (b *bench) startRedis() (*redisServer, error) {
	port, err := pgtest.FreePort()
	if err != nil {
		return nil, err
	}
	s := &redisServer{process: exec.Command("redis-server", "--bind", "127.0.0.1", "--port", strconv.Itoa(port), "--dir", b.dir, "--save", "")}
	if err := s.process.Start(); err != nil {
		return nil, err
	}
	s.Client = redis.NewClient(&redis.Options{Addr: fmt.Sprint("127.0.0.1:", port), ReadTimeout: time.Minute})
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); {
		time.Sleep(100 * time.Millisecond)
		if err = s.SCard(context.Background(), "users").Err(); err == nil {
			return s, nil
		}
	}
	s.stop()
	return nil, err
}

func (s *redisServer) stop() {
	_ = s.Close()
	_ = s.process.Process.Signal(syscall.SIGTERM)
	_ = s.process.Wait()
}
