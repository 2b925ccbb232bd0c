// Package pgtest starts private PostgreSQL servers for tests, from the installed binaries.
package pgtest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

// ErrNotInstalled says that there are no server binaries.
var ErrNotInstalled = errors.New("PostgreSQL is not installed (install it, or set DIBS_TEST_PGBIN to the folder of initdb)")

// Role owns the test databases. It is no superuser.
const Role = "app"

// BinDir finds the folder of initdb: in DIBS_TEST_PGBIN, where Debian puts it, or on the PATH.
func BinDir() (string, error) {
	if dir := os.Getenv("DIBS_TEST_PGBIN"); dir != "" {
		return dir, nil
	}
	if found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(found) > 0 {
		return filepath.Dir(found[len(found)-1]), nil
	}
	if found, err := exec.LookPath("initdb"); err == nil {
		if found, err = filepath.EvalSymlinks(found); err == nil {
			return filepath.Dir(found), nil
		}
	}
	return "", ErrNotInstalled
}

// Missing skips a test that needs a program which is not installed. In CI it fails the test.
func Missing(t testing.TB, err error) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatal(err)
	}
	t.Skip(err)
}

// Server is one cluster, listening on loopback and trusting every role.
type Server struct {
	Bin      string
	Dir      string // holds the data folder and the log
	Port     int
	Settings []string // name=value, for the next Start

	process   *exec.Cmd
	exited    chan struct{}
	databases atomic.Int64
}

// Prepare picks a folder and a port for a server, and leaves its data folder to the caller.
func Prepare(settings ...string) (*Server, error) {
	bin, err := BinDir()
	if err != nil {
		return nil, err
	}
	s := &Server{Bin: bin, Settings: settings}
	if s.Port, err = FreePort(); err != nil {
		return nil, err
	}
	if s.Dir, err = os.MkdirTemp("", "dibs-pg-"); err != nil {
		return nil, err
	}
	return s, handOver(s.Dir)
}

// New makes a cluster and starts it. Close removes it.
func New(settings ...string) (*Server, error) {
	s, err := Prepare(settings...)
	if err != nil {
		return nil, err
	}
	err = s.Run("initdb", "-D", s.Data(), "-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync")
	if err == nil {
		err = s.Start()
	}
	if err == nil {
		err = s.Admin("CREATE ROLE " + Role + " LOGIN")
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Data is the data folder.
func (s *Server) Data() string { return filepath.Join(s.Dir, "data") }

// Command prepares a program, by its path or its name in Bin, to run as the server's user.
func (s *Server) Command(program string, args ...string) *exec.Cmd {
	if !filepath.IsAbs(program) {
		program = filepath.Join(s.Bin, program)
	}
	cmd := exec.Command(program, args...)
	cmd.Dir = s.Dir
	dropRoot(cmd)
	return cmd
}

// Run runs a Command to its end.
func (s *Server) Run(program string, args ...string) error {
	if out, err := s.Command(program, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", program, err, out)
	}
	return nil
}

// Start starts the server, and returns when it takes connections.
func (s *Server) Start() error {
	log, err := os.OpenFile(filepath.Join(s.Dir, "log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o644)
	if err != nil {
		return err
	}
	defer log.Close()
	args := []string{"-D", s.Data(), "-p", strconv.Itoa(s.Port), "-h", "127.0.0.1", "-k", ""}
	for _, setting := range s.Settings {
		args = append(args, "-c", setting)
	}
	process, exited := s.Command("postgres", args...), make(chan struct{})
	process.Stdout, process.Stderr = log, log
	if err := process.Start(); err != nil {
		return err
	}
	s.process, s.exited = process, exited
	go func() {
		_ = process.Wait()
		close(exited)
	}()
	for deadline := time.Now().Add(time.Minute); ; {
		if err = s.Admin("SELECT 1"); err == nil || time.Now().After(deadline) {
			return err
		}
		select {
		case <-exited:
			text, _ := os.ReadFile(log.Name())
			return fmt.Errorf("postgres exited:\n%s", text)
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// Stop ends the server in one of pg_ctl's modes: "fast" is orderly, and "immediate" is a crash.
func (s *Server) Stop(mode string) error {
	if s.process == nil {
		return nil
	}
	err := s.Run("pg_ctl", "stop", "-W", "-D", s.Data(), "-m", mode)
	if err != nil {
		_ = s.process.Process.Kill()
	}
	<-s.exited
	s.process = nil
	return err
}

// Close stops the server and removes its files.
func (s *Server) Close() {
	_ = s.Stop("immediate")
	_ = os.RemoveAll(s.Dir)
}

// URL is the address of a database, for a role.
func (s *Server) URL(role, database string) string {
	return fmt.Sprintf("postgres://%s@127.0.0.1:%d/%s?sslmode=disable", role, s.Port, database)
}

// Admin runs statements as the superuser.
func (s *Server) Admin(statements string) error {
	return Exec(s.URL("postgres", "postgres"), statements)
}

// Exec runs statements on a connection of their own.
func Exec(url, statements string) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, statements)
	return err
}

// NewDatabase makes an empty database that Role owns, and returns its URL.
func (s *Server) NewDatabase() (string, error) {
	name := fmt.Sprint("db", s.databases.Add(1))
	return s.URL(Role, name), s.Admin("CREATE DATABASE " + name + " OWNER " + Role)
}
