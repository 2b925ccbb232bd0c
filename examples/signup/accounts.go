package main

import (
	"context"
	"crypto/rand"
	"database/sql"
	"time"

	"github.com/dibs/dibs"
)

// holdFor is how long a name waits for its confirmation. The link works after that too, unless the name was taken.
const holdFor = 15 * time.Minute

// accounts are the application's tables, and the names that their rows own. A missing row is sql.ErrNoRows.
type accounts struct {
	db    *sql.DB
	names *dibs.Registry
}

// A person is a row of users, or of signups.
type person struct{ Name, Email string }

// holder is the owner of a sign-up's hold, since there is no user yet.
func holder(session string) string { return "signup:" + session }

// signUp holds a name, and returns the code that confirms it. A session has one sign-up, which a repeat corrects. Its
// code changes only with the address, so that a link which went to the wrong person is dead.
func (a *accounts) signUp(ctx context.Context, session string, p person) (code string, err error) {
	held, err := a.names.Hold(ctx, dibs.HoldRequest{Name: p.Name, Owner: holder(session), For: holdFor})
	if err != nil {
		return "", err
	}
	err = a.db.QueryRowContext(ctx, `
		INSERT INTO signups (session, name, email, code) VALUES ($1, $2, $3, $4)
		ON CONFLICT (session) DO UPDATE SET name = excluded.name, email = excluded.email,
			code = CASE WHEN signups.email = excluded.email THEN signups.code ELSE excluded.code END
		RETURNING code`, session, held.Name, p.Email, rand.Text()).Scan(&code)
	if err != nil {
		return "", err
	}
	return code, a.releaseOthers(ctx, holder(session), held.Name)
}

// releaseOthers gives up the names that a sign-up has thought better of.
func (a *accounts) releaseOthers(ctx context.Context, holder, keep string) error {
	page, err := a.names.Names(ctx, dibs.NamesRequest{Owner: holder})
	if err != nil {
		return err
	}
	for _, other := range page.Names {
		if other.Name == keep || other.State != dibs.Held {
			continue
		}
		if _, err := a.names.Release(ctx, dibs.ReleaseRequest{Name: other.Name, Owner: holder}); err != nil {
			return err
		}
	}
	return nil
}

// confirm turns a sign-up into a user, who is signed in under newSession.
func (a *accounts) confirm(ctx context.Context, code, newSession string) error {
	return a.transact(ctx, func(tx *sql.Tx, ticket string) error {
		var p person
		var session string
		err := tx.QueryRowContext(ctx, "DELETE FROM signups WHERE code = $1 RETURNING session, name, email", code).
			Scan(&session, &p.Name, &p.Email)
		if err != nil {
			return err
		}
		id := rand.Text()
		won, err := a.names.Claim(ctx, dibs.ClaimRequest{Name: p.Name, Owner: id, HeldBy: holder(session), Ticket: ticket})
		if err != nil {
			return err
		}
		_, err = tx.ExecContext(ctx, "INSERT INTO users (id, name, email, session, code) VALUES ($1, $2, $3, $4, $5)",
			id, won.Name, p.Email, newSession, code)
		return err
	})
}

// rename gives a session's user another name.
func (a *accounts) rename(ctx context.Context, session, to string) error {
	return a.transact(ctx, func(tx *sql.Tx, ticket string) error {
		// This is SELECT … FOR UPDATE, which SQLite lacks: one user's renames take turns.
		var id, from string
		err := tx.QueryRowContext(ctx, "UPDATE users SET name = name WHERE session = $1 RETURNING id, name", session).Scan(&id, &from)
		if err != nil {
			return err
		}
		won, err := a.names.Rename(ctx, dibs.RenameRequest{From: from, To: to, Owner: id, Ticket: ticket})
		if err != nil {
			return err
		}
		_, err = tx.ExecContext(ctx, "UPDATE users SET name = $1 WHERE id = $2", won.Name, id)
		return err
	})
}

// delete removes a session's user, here and from dibs. The names then cool, so that nobody can pose as the user.
func (a *accounts) delete(ctx context.Context, session string) error {
	return a.transact(ctx, func(tx *sql.Tx, ticket string) error {
		var id string
		if err := tx.QueryRowContext(ctx, "DELETE FROM users WHERE session = $1 RETURNING id", session).Scan(&id); err != nil {
			return err
		}
		_, err := a.names.ForgetWith(ctx, dibs.ForgetRequest{Owner: id, Ticket: ticket})
		return err
	})
}

// named returns the user who has a name, or had it before a rename.
func (a *accounts) named(ctx context.Context, name string) (person, error) {
	to, err := a.names.Resolve(ctx, name)
	if err != nil {
		return person{}, err
	}
	return a.find(ctx, "users WHERE id = $1", to.Owner)
}

// find reads one person. Its from is a constant.
func (a *accounts) find(ctx context.Context, from, key string) (p person, err error) {
	err = a.db.QueryRowContext(ctx, "SELECT name, email FROM "+from, key).Scan(&p.Name, &p.Email)
	return p, err
}
