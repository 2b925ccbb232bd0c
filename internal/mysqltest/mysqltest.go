// Package mysqltest starts private MariaDB or MySQL servers for tests, from the installed programs.
package mysqltest

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/dibs/dibs/internal/dburl"
	"github.com/dibs/dibs/internal/pgtest"
)

// ErrNotInstalled says that there is no server program.
var ErrNotInstalled = errors.New("neither MariaDB nor MySQL is installed (install one, or set DIBS_TEST_MYSQLBIN to the folder of mariadbd or mysqld)")

// User has every right on the test databases, and none on the server.
const (
	User     = "app"
	Password = "app-secret"
)

// Program finds the first of some programs: in DIBS_TEST_MYSQLBIN if that is set, or else on the PATH or in /usr/sbin.
func Program(names ...string) (string, error) {
	dirs := append(filepath.SplitList(os.Getenv("PATH")), "/usr/sbin")
	if dir := os.Getenv("DIBS_TEST_MYSQLBIN"); dir != "" {
		dirs = []string{dir, filepath.Join(dir, "..", "bin"), filepath.Join(dir, "..", "scripts")}
	}
	for _, name := range names {
		for _, dir := range dirs {
			if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
				return path, nil
			}
		}
	}
	return "", fmt.Errorf("no %s: %w", strings.Join(names, " or "), ErrNotInstalled)
}

// Server listens on loopback and on a socket. Its root has no password.
type Server struct {
	MariaDB bool   // or else MySQL
	Dir     string // holds the data folder, the socket and the log
	Port    int
	Options []string // such as --read-only, for the next Start

	program   string
	process   *exec.Cmd
	exited    chan struct{}
	databases atomic.Int64
}

// New makes a server and starts it. Close removes it.
func New(options ...string) (*Server, error) {
	program, err := Program("mariadbd", "mysqld")
	if err != nil {
		return nil, err
	}
	s := &Server{MariaDB: strings.HasPrefix(filepath.Base(program), "mariadbd"), Options: options, program: program}
	if s.Port, err = pgtest.FreePort(); err != nil {
		return nil, err
	}
	if s.Dir, err = os.MkdirTemp("", "dibs-my-"); err != nil {
		return nil, err
	}
	if err = s.install(); err == nil {
		err = s.Start()
	}
	if err == nil {
		err = s.Admin(fmt.Sprintf("CREATE USER %s@'%%' IDENTIFIED BY '%s'", User, Password))
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Data is the data folder.
func (s *Server) Data() string { return filepath.Join(s.Dir, "data") }

// PID is the id of the running server's process.
func (s *Server) PID() int { return s.process.Process.Pid }

// Socket is the path of the Unix socket.
func (s *Server) Socket() string { return filepath.Join(s.Dir, "socket") }

// arguments keeps a program from the machine's own settings and data.
func (s *Server) arguments(more ...string) []string {
	args := []string{"--no-defaults", "--datadir=" + s.Data(), "--tmpdir=" + s.Dir}
	if os.Geteuid() == 0 {
		args = append(args, "--user=root")
	}
	return append(args, more...)
}

func (s *Server) install() (err error) {
	program, args := s.program, s.arguments("--initialize-insecure")
	if s.MariaDB {
		args = s.arguments("--auth-root-authentication-method=normal", "--skip-test-db", "--skip-name-resolve", "--debug-no-sync")
		if program, err = Program("mariadb-install-db"); err != nil {
			return err
		}
	}
	if out, err := exec.Command(program, args...).CombinedOutput(); err != nil {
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
	args := s.arguments("--bind-address=127.0.0.1", fmt.Sprint("--port=", s.Port), "--socket="+s.Socket())
	if !s.MariaDB {
		args = append(args, "--mysqlx=OFF") // it would take a fixed port
	}
	process, exited := exec.Command(s.program, append(args, s.Options...)...), make(chan struct{})
	process.Stdout, process.Stderr = log, log
	endWithParent(process)
	if err := process.Start(); err != nil {
		return err
	}
	s.process, s.exited = process, exited
	go func() {
		defer close(exited)
		_ = process.Wait()
	}()
	retry, deadline := time.Tick(20*time.Millisecond), time.After(2*time.Minute)
	for s.Admin("DO 1") != nil {
		select {
		case <-retry:
		case <-deadline:
			s.Kill()
		case <-exited:
			text, _ := os.ReadFile(log.Name())
			return fmt.Errorf("%s did not start:\n%s", s.program, text)
		}
	}
	return nil
}

// Stop shuts the server down in order.
func (s *Server) Stop() { s.end(syscall.SIGTERM) }

// Kill ends the server as a crash does.
func (s *Server) Kill() { s.end(os.Kill) }

func (s *Server) end(signal os.Signal) {
	if s.process == nil {
		return
	}
	if s.process.Process.Signal(signal) != nil {
		_ = s.process.Process.Kill() // Windows has no other signal
	}
	<-s.exited
	s.process = nil
}

// Close ends the server and removes its files.
func (s *Server) Close() {
	s.Kill()
	_ = os.RemoveAll(s.Dir)
}

// URL is the address of a database, for User.
func (s *Server) URL(database string) string {
	return fmt.Sprintf("mysql://%s:%s@127.0.0.1:%d/%s", User, Password, s.Port, database)
}

// RootURL is the address of a database, or with "" of the server, for root.
func (s *Server) RootURL(database string) string {
	return "mysql://root@/" + database + "?socket=" + s.Socket()
}

// Admin runs statements as root.
func (s *Server) Admin(statements string) error { return Exec(s.RootURL(""), statements) }

// NewDatabase makes an empty database for User, and returns its URL.
func (s *Server) NewDatabase() (string, error) {
	name := fmt.Sprint("db", s.databases.Add(1))
	return s.URL(name), s.Admin(fmt.Sprintf("CREATE DATABASE %s; GRANT ALL ON %[1]s.* TO %s@'%%'", name, User))
}

// Open returns a pool for a URL's first host, which takes several statements at once.
func Open(url string) (*sql.DB, error) {
	configs, err := dburl.ParseMySQL(url)
	if err != nil {
		return nil, err
	}
	configs[0].MultiStatements = true
	connector, err := mysql.NewConnector(configs[0])
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(connector), nil
}

// Exec runs statements on a connection of their own.
func Exec(url, statements string) error {
	db, err := Open(url)
	if err != nil {
		return err
	}
	defer db.Close()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	_, err = db.ExecContext(ctx, statements)
	return err
}
