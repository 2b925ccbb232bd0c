package main

import (
	"database/sql"
	"os"
	"path/filepath"
	"testing"

	_ "modernc.org/sqlite" // for the application's database
)

func TestTicketsOnTheCommandLine(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	appDB := filepath.Join(dir, "app.db")
	dibs := func(line string, status int, want string) {
		t.Helper()
		wantRun(t, line, status, want, "--db", filepath.Join(dir, "dibs.db"), "--app-db", appDB)
	}
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	app, err := sql.Open("sqlite", appDB)
	check(err)
	defer app.Close()
	begin := func(ticket string) *sql.Tx {
		t.Helper()
		tx, err := app.Begin()
		check(err)
		_, err = tx.Exec("INSERT INTO dibs_tickets (id) VALUES (?)", ticket)
		check(err)
		return tx
	}
	_, err = app.Exec("CREATE TABLE users (id INTEGER PRIMARY KEY)")
	check(err)
	dibs("init", 0, "created")
	dibs("claim robin --owner 1 --ticket never", 1, "no_ticket")

	tx := begin("first")
	dibs("claim robin --owner 1 --ticket first", 0, "pending")
	dibs("tickets list", 0, "first\t")
	check(tx.Commit())
	dibs("lookup robin", 0, "robin is claimed by 1\n")

	tx = begin("lost")
	dibs("claim wren --owner 2 --ticket lost", 0, "pending")
	check(tx.Commit())
	check(app.Close())
	check(os.Remove(appDB))
	dibs("check wren", 1, "taken")
	dibs("tickets decide lost", 2, "--commit or --rollback")
	dibs("tickets decide lost --commit", 0, "decided")
	dibs("lookup wren", 0, "wren is claimed by 2\n")
}
