//go:build linux

package faulttest

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"syscall"
	"testing"
	"time"
)

// This file is the application's process: the test binary, started again with its orders in a variable.

const ordersVariable = "FAULTTEST_APPLICATION"

func TestMain(m *testing.M) {
	if text := os.Getenv(ordersVariable); text != "" {
		var p process
		if err := json.Unmarshal([]byte(text), &p.orders); err != nil {
			panic(err)
		}
		p.run()
		return
	}
	m.Run()
}

// createUsers has no constraint on names: dibs alone must keep two users from having one. A name that was given up stays
// as gone, and must cool.
const createUsers = "CREATE TABLE users (id varchar(40), name varchar(40), gone boolean NOT NULL, PRIMARY KEY (name, id))"

// A user has the same name in both of these places, by two writes with one ticket.
var userPlaces = []place{usernames, redTeam}

// Processes compete for a few names at a time, and move on with the clock.
const (
	namePeriod  = 100 * time.Millisecond
	namesAtOnce = 6
)

// userName has no dot: once a forget has erased the spelling, no change of rules could put one back into its key.
func userName(i int) string { return fmt.Sprintf("user%06d", i) }

func firstName(start time.Time) int { return int(time.Since(start) / namePeriod) }

const forget verb = "forget"

var (
	userVerbs = []verb{claim, rename, transfer, release, forget}
	// The steps of a transaction, at which a process may be killed.
	steps = []string{
		"after its row", "after its ticket", "in the first write", "after the first write", "in the last write",
		"before the commit", "in the commit", "after the commit",
	}
)

// The lines that a process prints start with these.
const (
	saysCommitted = "committed a "
	saysKilled    = "killed "
	saysWrong     = "wrong: "
)

type orders struct {
	Driver, Source string
	Nodes          []string
	Start          time.Time
	Seed           uint64
	Step           string // at which to die
}

type process struct {
	orders
	random *rand.Rand
	doomed bool
}

// run does a few transactions, and is killed in a later one if that gets so far.
func (p *process) run() {
	const survived, most = 3, 10
	p.random = rand.New(rand.NewPCG(p.Seed, 0))
	db, err := sql.Open(p.Driver, p.Source)
	if err != nil {
		panic(err)
	}
	for i := range most {
		time.Sleep(lease / 2)
		p.doomed = i >= survived
		v := oneOf(p.random, claim, claim, rename, oneOf(p.random, userVerbs...), oneOf(p.random, userVerbs...))
		if err := p.transact(db, v); err != nil && !errors.Is(err, errRolledBack) {
			time.Sleep(lease)
			return
		}
	}
}

// reach kills the process if this is its step. Within a request, the step is a moment after its start.
func (p *process) reach(step string, within time.Duration) {
	if !p.doomed || step != p.Step {
		return
	}
	fmt.Println(saysKilled + step)
	die := func() { _ = syscall.Kill(os.Getpid(), syscall.SIGKILL) }
	if within == 0 {
		die()
		select {}
	}
	time.AfterFunc(time.Duration(p.random.Int64N(int64(within))), die)
}

var errRolledBack = errors.New("rolled back")

func (p *process) transact(db *sql.DB, v verb) error {
	// A transaction that waits for a stopped node also keeps a restore waiting.
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
	defer cancel()
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	name, fields, err := p.changeUsers(ctx, tx, v)
	if err != nil {
		return err
	}
	p.reach("after its row", 0)
	ticket := fmt.Sprintf("%x", p.random.Uint64())
	if _, err := tx.ExecContext(ctx, "INSERT INTO dibs_tickets (id) VALUES ('"+ticket+"')"); err != nil {
		return err
	}
	p.reach("after its ticket", 0)

	fields["ticket"] = ticket
	p.reach("in the first write", 3*time.Millisecond)
	if err := p.write(v, userPlaces[0].body(fields)); err != nil {
		return err
	}
	p.reach("after the first write", 0)
	p.reach("in the last write", 3*time.Millisecond)
	if err := p.write(v, userPlaces[1].body(fields)); err != nil {
		return err
	}
	// The node that is asked meets the open ticket.
	var seen reply
	_, _ = call(oneOf(p.random, p.Nodes...)+oneOf(p.random, userPlaces...).query(check, name), nil, &seen)
	p.reach("before the commit", 0)
	if p.random.IntN(8) == 0 {
		return errRolledBack
	}

	p.reach("in the commit", 300*time.Microsecond)
	if err := tx.Commit(); err != nil {
		return err
	}
	if seen.Available {
		fmt.Printf("%s%s was available between its %s and the commit\n", saysWrong, name, v)
	}
	fmt.Println(saysCommitted + v)
	p.reach("after the commit", 0)
	return nil
}

// changeUsers does the application's own part. It returns a name that is at stake, and the fields for dibs.
func (p *process) changeUsers(ctx context.Context, tx *sql.Tx, v verb) (name string, fields map[string]any, err error) {
	change := func(format string, args ...any) error {
		result, err := tx.ExecContext(ctx, fmt.Sprintf(format, args...))
		if err != nil {
			return err
		}
		if n, err := result.RowsAffected(); err != nil || n == 0 {
			return errors.Join(err, errRolledBack) // another process was first
		}
		return nil
	}
	const insert, where = "INSERT INTO users VALUES ('%s', '%s', FALSE)", " WHERE id = '%s' AND name = '%s' AND NOT gone"
	newID, newName := fmt.Sprintf("%x", p.random.Uint64()), userName(firstName(p.Start)+p.random.IntN(namesAtOnce))
	if v == claim {
		return newName, map[string]any{"name": newName, "owner": newID}, change(insert, newID, newName)
	}

	var id string
	pick := fmt.Sprint("SELECT id, name FROM users WHERE NOT gone ORDER BY name DESC LIMIT 1 OFFSET ", p.random.IntN(namesAtOnce))
	if err := tx.QueryRowContext(ctx, pick).Scan(&id, &name); errors.Is(err, sql.ErrNoRows) {
		return "", nil, errRolledBack
	} else if err != nil {
		return "", nil, err
	}
	if v == transfer {
		return name, map[string]any{"name": name, "owner": id, "to_owner": newID}, change("UPDATE users SET id = '%s'"+where, newID, id, name)
	}
	if err := change("UPDATE users SET gone = TRUE"+where, id, name); err != nil {
		return "", nil, err
	}
	switch v {
	case rename:
		return newName, map[string]any{"from": name, "to": newName, "owner": id}, change(insert, id, newName)
	case release:
		return name, map[string]any{"name": name, "owner": id}, nil
	}
	return name, map[string]any{"owner": id}, nil
}

// write repeats a write whose outcome is unknown on another node, as a client would.
func (p *process) write(v verb, body any) error {
	first := p.random.IntN(len(p.Nodes))
	for i := range 2 {
		status, err := call(p.Nodes[(first+i)%len(p.Nodes)]+"/v1/"+string(v), body, new(reply))
		switch {
		case err != nil, status == http.StatusServiceUnavailable:
		case status == http.StatusOK, status == http.StatusCreated:
			return nil
		default:
			return errRolledBack
		}
	}
	return errRolledBack
}
