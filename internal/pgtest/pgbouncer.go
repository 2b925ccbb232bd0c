package pgtest

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// ErrNoPgBouncer says that there is no such program.
var ErrNoPgBouncer = errors.New("PgBouncer is not installed")

// StartPgBouncer puts a pooler in transaction mode before the server, and returns a database's URL through it.
func (s *Server) StartPgBouncer(url string) (pooled string, stop func(), err error) {
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		if program, err = exec.LookPath("/usr/sbin/pgbouncer"); err != nil {
			return "", nil, ErrNoPgBouncer
		}
	}
	port, err := FreePort()
	if err != nil {
		return "", nil, err
	}
	config := filepath.Join(s.Dir, fmt.Sprint("pgbouncer-", port, ".ini"))
	err = os.WriteFile(config, fmt.Appendf(nil, `[databases]
* = host=127.0.0.1 port=%d user=%s
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = any
pool_mode = transaction
max_client_conn = 500
server_round_robin = 1
`, s.Port, Role, port), 0o644)
	bouncer := s.Command(program, config)
	if err == nil {
		err = bouncer.Start()
	}
	if err != nil {
		return "", nil, err
	}
	stop = func() { _, _ = bouncer.Process.Kill(), bouncer.Wait() }
	pooled = strings.Replace(url, fmt.Sprint(":", s.Port), fmt.Sprint(":", port), 1)
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if err = Exec(pooled, "SELECT 1"); err == nil {
			return pooled, stop, nil
		}
	}
	stop()
	return "", nil, err
}
