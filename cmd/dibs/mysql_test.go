package main

import (
	"net/http"
	"testing"

	"github.com/dibs/dibs/internal/mysqltest"
)

func TestOperatingOnMySQL(t *testing.T) {
	t.Parallel()
	db, err := mysqltest.Private(t).NewDatabase()
	if err != nil {
		t.Fatal(err)
	}
	wantRun(t, "serve --listen 127.0.0.1:0 --db "+db, 2, "dibs init")
	wantRun(t, "init --db "+db, 0, "created a new database: mysql://")
	s := serveIn(t, t.TempDir(), "--db", db)
	if status, err := s.claim("robin", 1); status != http.StatusCreated {
		t.Fatalf("claim = %d, %v", status, err)
	}
	wantRun(t, "rename robin wren --owner 1 --db "+db, 0, "renamed")
	s.wantTaken(t, "wren")
}
