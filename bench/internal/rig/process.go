package rig

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/dibs/dibs"
	"github.com/dibs/dibs/internal/pgtest"
)

// Token is the token of every server that Serve starts.
const Token = "a-token-for-benchmarks-only"

// Build compiles dibs into dir, and returns its path.
func Build(dir string) (string, error) {
	path := filepath.Join(dir, "dibs")
	cmd := exec.Command("go", "build", "-o", path, "./cmd/dibs")
	root, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/dibs/dibs").Output()
	if err != nil {
		return "", fmt.Errorf("run this from the bench folder: %w", err)
	}
	cmd.Dir = strings.TrimSpace(string(root))
	_, _, err = Run(cmd)
	return path, err
}

// Run runs a command, and returns how long it took and its peak resident bytes.
func Run(cmd *exec.Cmd) (took time.Duration, peak int64, err error) {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	_ = exec.Command("sync").Run() // so that it does not pay for what others left to write
	started := time.Now()
	if err := cmd.Start(); err != nil {
		return 0, 0, err
	}
	// The peak that wait reports would include this process's own, which a child has until it calls exec.
	done := make(chan error)
	go func() { done <- cmd.Wait() }()
	for {
		select {
		case err := <-done:
			if err != nil {
				return 0, 0, fmt.Errorf("%s: %w: %s", filepath.Base(cmd.Path), err, &stderr)
			}
			return time.Since(started), peak, nil
		case <-time.After(100 * time.Millisecond):
			peak = max(peak, Memory(cmd.Process.Pid, "VmHWM"))
		}
	}
}

// Memory returns a field of a process's status in bytes, such as VmRSS, or zero if it has ended. It needs Linux.
func Memory(pid int, field string) (bytes int64) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), field+":")
	_, _ = fmt.Sscan(rest, &bytes)
	return bytes << 10
}

// CPU returns the processor time that a process has used, to 10 ms. It needs Linux.
func CPU(pid int) time.Duration {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	_, rest, _ := strings.Cut(string(stat), ") ")
	var user, system int64
	if fields := strings.Fields(rest); len(fields) > 12 {
		_, _ = fmt.Sscan(fields[11]+" "+fields[12], &user, &system)
	}
	return time.Duration(user+system) * 10 * time.Millisecond
}

// Node is a running `dibs serve`.
type Node struct {
	URL     string
	Started time.Time
	*exec.Cmd
}

// Serve starts a server on loopback, and returns when it is ready.
func Serve(program string, args ...string) (*Node, error) {
	port, err := pgtest.FreePort()
	if err != nil {
		return nil, err
	}
	address := "127.0.0.1:" + strconv.Itoa(port)
	n := &Node{"http://" + address, time.Now(), exec.Command(program, append([]string{"serve", "--listen", address, "--token", Token}, args...)...)}
	var log strings.Builder
	if n.Stderr = &log; n.Start() != nil {
		return nil, fmt.Errorf("cannot start %s", program)
	}
	for time.Since(n.Started) < time.Minute {
		if err = n.Call("/readyz", "", nil); err == nil {
			return n, nil
		}
		time.Sleep(5 * time.Millisecond)
	}
	_ = n.Stop()
	return nil, fmt.Errorf("the server is not ready: %w\n%s", err, &log)
}

// Stop ends the server in the orderly way.
func (n *Node) Stop() error {
	_ = n.Process.Signal(syscall.SIGTERM)
	return n.Wait()
}

// Call sends a request, a POST if it has a body, and decodes the reply unless into is nil.
func (n *Node) Call(path, body string, into any) error {
	method := http.MethodGet
	if body != "" {
		method = http.MethodPost
	}
	req, err := http.NewRequest(method, n.URL+path, strings.NewReader(body))
	if err != nil {
		return err
	}
	req.Header = http.Header{"Authorization": {"Bearer " + Token}, "Content-Type": {"application/json"}}
	reply, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if reply.StatusCode >= 300 {
		return fmt.Errorf("%s: %s", path, reply.Status)
	}
	if into == nil {
		into = new(json.RawMessage)
	}
	return json.NewDecoder(reply.Body).Decode(into)
}

// Stats returns the server's figures.
func (n *Node) Stats() (s dibs.Stats, err error) {
	err = n.Call("/v1/stats", "", &s)
	return s, err
}
