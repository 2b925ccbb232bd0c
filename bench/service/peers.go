package main

import (
	"context"
	"crypto/subtle"
	"database/sql"
	"encoding/json"
	"flag"
	"net/http"
	"runtime"
	"strconv"
	"strings"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"
	_ "modernc.org/sqlite" // the driver that dibs uses

	"github.com/dibs/dibs/internal/dburl"
)

// A peer is what a good engineer would write without dibs. It has no rules for names, no timeouts and no metrics.
type peer struct {
	taken func(ctx context.Context, name string) (bool, error)
	claim func(ctx context.Context, name, owner string) (won bool, err error)
}

// servePeer takes the arguments of dibs serve. Without a database it does nothing but reply.
func servePeer(args []string) (err error) {
	flags := flag.NewFlagSet("serve", flag.ExitOnError)
	listen, token, db := flags.String("listen", "", ""), flags.String("token", "", ""), flags.String("db", "", "")
	_ = flags.Parse(args)

	var p peer
	switch {
	case *db == "":
		typical := appendCheck(nil, "watermark1234", true)
		return http.ListenAndServe(*listen, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			send(w, http.StatusOK, typical)
		}))
	case strings.HasPrefix(*db, "postgres://"):
		p, err = postgresPeer(*db)
	case strings.HasPrefix(*db, "mysql://"):
		p, err = mysqlPeer(*db)
	case strings.HasPrefix(*db, "redis://"):
		p, err = redisPeer(*db)
	default:
		p, err = sqlitePeer(*db)
	}
	if err != nil {
		return err
	}
	bearer := []byte("Bearer " + *token)
	return http.ListenAndServe(*listen, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), bearer) == 0:
			w.WriteHeader(http.StatusUnauthorized)
		case r.Method == http.MethodPost:
			p.serveClaim(w, r)
		default:
			p.serveCheck(w, r)
		}
	}))
}

func (p peer) serveCheck(w http.ResponseWriter, r *http.Request) {
	name := strings.ToLower(r.URL.Query().Get("name"))
	// Watching the request's context would cost each driver a goroutine or a timer.
	taken, err := p.taken(context.Background(), name)
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	send(w, http.StatusOK, appendCheck(make([]byte, 0, 128), name, !taken))
}

func (p peer) serveClaim(w http.ResponseWriter, r *http.Request) {
	var c struct{ Name, Owner string }
	if err := json.NewDecoder(r.Body).Decode(&c); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	switch won, err := p.claim(context.Background(), strings.ToLower(c.Name), c.Owner); {
	case err != nil:
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	case won:
		send(w, http.StatusCreated, []byte(`{"state":"claimed"}`))
	default:
		send(w, http.StatusConflict, []byte(`{"reason":"taken"}`))
	}
}

// appendCheck makes a reply of the size of dibs's.
func appendCheck(b []byte, name string, available bool) []byte {
	b = strconv.AppendQuote(append(b, `{"input":`...), name)
	b = strconv.AppendQuote(append(b, `,"name":`...), name)
	b = strconv.AppendBool(append(b, `,"available":`...), available)
	return append(b, `,"source":"filter"}`+"\n"...)
}

var jsonType, noStore = []string{"application/json"}, []string{"no-store"}

func send(w http.ResponseWriter, status int, body []byte) {
	w.Header()["Content-Type"], w.Header()["Cache-Control"] = jsonType, noStore
	w.WriteHeader(status)
	_, _ = w.Write(body)
}

// postgresPeer's statements are prepared once a connection, as pgx does by default.
func postgresPeer(url string) (peer, error) {
	pool, err := pgxpool.New(context.Background(), url)
	return peer{
		taken: func(ctx context.Context, name string) (taken bool, err error) {
			err = pool.QueryRow(ctx, "SELECT EXISTS (SELECT FROM users WHERE name = $1)", name).Scan(&taken)
			return taken, err
		},
		claim: func(ctx context.Context, name, owner string) (bool, error) {
			tag, err := pool.Exec(ctx, "INSERT INTO users VALUES ($1, $2) ON CONFLICT DO NOTHING", name, owner)
			return tag.RowsAffected() == 1, err
		},
	}, err
}

func redisPeer(url string) (peer, error) {
	options, err := redis.ParseURL(url)
	if err != nil {
		return peer{}, err
	}
	options.PoolSize, options.ReadTimeout, options.WriteTimeout = checkConnections, -2, -2 // -2 sets no deadlines
	client := redis.NewClient(options)
	return peer{taken: func(ctx context.Context, name string) (bool, error) {
		return client.SIsMember(ctx, "users", name).Result()
	}}, nil
}

func openSQLite(path string, connections int) (*sql.DB, error) {
	db, err := sql.Open("sqlite", path+"?_pragma=busy_timeout(5000)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)"+
		"&_pragma=mmap_size(1073741824)")
	if err == nil {
		db.SetMaxOpenConns(connections)
		db.SetMaxIdleConns(connections)
	}
	return db, err
}

// sqlitePeer has one writer, since several would only wait for each other.
func sqlitePeer(path string) (peer, error) {
	prepare := func(connections int, query string) (*sql.Stmt, error) {
		db, err := openSQLite(path, connections)
		if err != nil {
			return nil, err
		}
		return db.Prepare(query)
	}
	exists, err := prepare(2*runtime.GOMAXPROCS(0), "SELECT EXISTS (SELECT 1 FROM users WHERE name = ?)")
	if err != nil {
		return peer{}, err
	}
	insert, err := prepare(1, "INSERT INTO users VALUES (?, ?) ON CONFLICT DO NOTHING")
	return sqlPeer(exists, insert), err
}

// mysqlPeer takes the size of its pool behind a #.
func mysqlPeer(address string) (peer, error) {
	url, size, _ := strings.Cut(address, "#")
	pool, _ := strconv.Atoi(size)
	configs, err := dburl.ParseMySQL(url)
	if err != nil {
		return peer{}, err
	}
	connector, err := mysql.NewConnector(configs[0])
	if err != nil {
		return peer{}, err
	}
	db := sql.OpenDB(connector)
	db.SetMaxOpenConns(pool)
	db.SetMaxIdleConns(pool)
	exists, err := db.Prepare("SELECT EXISTS (SELECT 1 FROM users WHERE name = ?)")
	if err != nil {
		return peer{}, err
	}
	insert, err := db.Prepare("INSERT IGNORE INTO users VALUES (?, ?)")
	return sqlPeer(exists, insert), err
}

func sqlPeer(exists, insert *sql.Stmt) peer {
	return peer{
		taken: func(ctx context.Context, name string) (taken bool, err error) {
			err = exists.QueryRowContext(ctx, name).Scan(&taken)
			return taken, err
		},
		claim: func(ctx context.Context, name, owner string) (bool, error) {
			result, err := insert.ExecContext(ctx, name, owner)
			if err != nil {
				return false, err
			}
			rows, err := result.RowsAffected()
			return rows == 1, err
		},
	}
}
