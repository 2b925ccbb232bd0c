package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

const (
	patience = time.Minute // only a failing test waits this long
	bearer   = "Authorization: Bearer test-token"
)

// A server is a running dibs serve.
type server struct {
	cmd     *exec.Cmd
	url     string
	logPath string
	ended   chan struct{}
}

func startServer(dir string, env []string, args ...string) (*server, error) {
	return startServerUntil("listening", dir, env, args...)
}

// startServerUntil returns once the server has logged its URL with that message.
func startServerUntil(message, dir string, env []string, args ...string) (*server, error) {
	s := &server{
		cmd:     exec.Command("dibs", append([]string{"serve", "--listen", "127.0.0.1:0"}, args...)...),
		logPath: filepath.Join(dir, "serve.log"),
		ended:   make(chan struct{}),
	}
	log, err := os.Create(s.logPath)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	s.cmd.Dir, s.cmd.Stderr = dir, log
	s.cmd.Env = append([]string{"TMPDIR=" + dir, "SYSTEMROOT=" + os.Getenv("SYSTEMROOT")}, env...)
	if err := s.cmd.Start(); err != nil {
		return nil, err
	}
	go func() { _ = s.cmd.Wait(); close(s.ended) }()
	if s.url, err = s.awaitLog(message + `.*(http://[\d.:]+)`); err != nil {
		s.kill()
	}
	return s, err
}

// awaitLog waits for the log to match pattern, and returns the last group.
func (s *server) awaitLog(pattern string) (string, error) {
	for deadline := time.Now().Add(patience); ; {
		var over bool
		select {
		case <-s.ended:
			over = true
		case now := <-time.After(5 * time.Millisecond):
			over = now.After(deadline)
		}
		log, _ := os.ReadFile(s.logPath)
		if match := regexp.MustCompile(pattern).FindSubmatch(log); match != nil {
			return string(match[len(match)-1]), nil
		} else if over {
			return "", fmt.Errorf("the server did not log %s:\n%s", pattern, log)
		}
	}
}

func (s *server) kill() {
	_ = s.cmd.Process.Kill()
	<-s.ended
}

func (s *server) terminate() error {
	if runtime.GOOS == "windows" { // which has no SIGTERM
		s.kill()
		return nil
	}
	if err := s.cmd.Process.Signal(syscall.SIGTERM); err != nil {
		return err
	}
	<-s.ended
	if !s.cmd.ProcessState.Success() {
		return fmt.Errorf("after SIGTERM: %v", s.cmd.ProcessState)
	}
	return nil
}

var client = &http.Client{Timeout: patience, Transport: &http.Transport{MaxIdleConnsPerHost: 64}}

// call sends a request like "POST /v1/claim {...}", and returns the reply's headers and body as one text.
func (s *server) call(request string, headers ...string) (status int, text string, err error) {
	method, rest, _ := strings.Cut(request, " ")
	path, body, _ := strings.Cut(rest, " ")
	r, err := http.NewRequest(method, s.url+path, strings.NewReader(body))
	if err != nil {
		return 0, "", err
	}
	for _, header := range headers {
		key, value, _ := strings.Cut(header, ": ")
		r.Header.Add(key, value)
	}
	reply, err := client.Do(r)
	if err != nil {
		return 0, "", err
	}
	defer reply.Body.Close()
	var b strings.Builder
	_ = reply.Header.Write(&b)
	_, err = io.Copy(&b, reply.Body)
	return reply.StatusCode, b.String(), err
}

func (s *server) claim(name string, owner any) (int, error) {
	status, _, err := s.call(fmt.Sprintf(`POST /v1/claim {"name":%q,"owner":"%v"}`, name, owner), bearer)
	return status, err
}

func (s *server) wantTaken(t *testing.T, name string) {
	t.Helper()
	if _, text, err := s.call("GET /v1/check?name="+name, bearer); !strings.Contains(text, `"reason":"taken"`) {
		t.Fatalf("%s is not taken: %s %v", name, text, err)
	}
}

func serveIn(t *testing.T, dir string, args ...string) *server {
	t.Helper()
	s, err := startServer(dir, nil, append(args, "--create", "--token", "test-token")...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.kill)
	return s
}

func exitStatus(err error) int {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	}
	return -1
}

func needSignals(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no signals to send")
	}
}

func TestOneOf64ClientsWins(t *testing.T) {
	t.Parallel()
	s := serveIn(t, t.TempDir())
	var (
		clients  sync.WaitGroup
		mu       sync.Mutex
		statuses = map[int]int{}
		start    = make(chan struct{})
	)
	for i := range 64 {
		name := []byte("popular")
		for bit := range 6 {
			name[bit] -= byte(i>>bit&1) * ('a' - 'A')
		}
		clients.Go(func() {
			<-start
			status, _ := s.claim(string(name), i)
			mu.Lock()
			defer mu.Unlock()
			statuses[status]++
		})
	}
	close(start)
	clients.Wait()
	if want := map[int]int{201: 1, 409: 63}; !maps.Equal(statuses, want) {
		t.Errorf("statuses = %v, want %v", statuses, want)
	}
}

func TestAcknowledgedClaimsSurviveAKill(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	var acknowledged sync.Map
	for round := range 3 {
		s := serveIn(t, dir)
		var clients sync.WaitGroup
		var count atomic.Int64
		for c := range 16 {
			clients.Go(func() {
				for i := 0; ; i++ {
					name := fmt.Sprintf("r%d-c%d-n%d", round, c, i)
					if status, err := s.claim(name, name); err != nil {
						return
					} else if status != http.StatusCreated {
						t.Errorf("claim of %s = %d", name, status)
						return
					}
					acknowledged.Store(name, true)
					if count.Add(1) == 150 {
						s.kill()
					}
				}
			})
		}
		clients.Wait()
		if count.Load() < 150 {
			t.Fatalf("the claims stopped after %d, before the kill", count.Load())
		}
	}
	s := serveIn(t, dir)
	for name := range acknowledged.Range {
		s.wantTaken(t, name.(string))
		if _, text, _ := s.call(fmt.Sprint("GET /v1/lookup?name=", name), bearer); !strings.Contains(text, fmt.Sprintf(`"owner":%q`, name)) {
			t.Fatalf("%s lost its owner: %s", name, text)
		}
	}
}

func TestAnotherProcessClaimShowsInTheNextCheck(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s := serveIn(t, dir)
	for i := range 10 {
		name := fmt.Sprint("elsewhere", i)
		claim := exec.Command("dibs", "claim", name, "--owner", "1", "--db", filepath.Join(dir, "dibs.db"))
		done := make(chan error, 1)
		go func() { done <- claim.Run() }()
		for len(done) == 0 { // keeps the server's lease alive, so that only the writer's wait makes the answer right
			if _, _, err := s.call("GET /v1/check?name="+name, bearer); err != nil {
				t.Fatal(err)
			}
		}
		if err := <-done; err != nil {
			t.Fatal(err)
		}
		s.wantTaken(t, name)
	}
}

func TestSIGTERMFinishesTheRequestInHand(t *testing.T) {
	needSignals(t)
	t.Parallel()
	dir := t.TempDir()
	s := serveIn(t, dir)
	conn, err := net.Dial("tcp", strings.TrimPrefix(s.url, "http://"))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	const body = `{"name":"latecomer","owner":"1"}`
	replies := bufio.NewReader(conn)
	wantStatus := func(want int) {
		t.Helper()
		reply, err := http.ReadResponse(replies, nil)
		if err != nil || reply.StatusCode != want {
			t.Fatalf("reply = %v, %v, want %d", reply, err, want)
		}
		reply.Body.Close()
	}
	fmt.Fprintf(conn, "POST /v1/claim HTTP/1.1\r\nHost: x\r\n%s\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n", bearer, len(body))
	wantStatus(http.StatusContinue) // the handler has begun

	stopped := make(chan error, 1)
	go func() { stopped <- s.terminate() }()
	if _, err := s.awaitLog("stopping"); err != nil {
		t.Fatal(err)
	}
	fmt.Fprint(conn, body)
	wantStatus(http.StatusCreated)
	if err := <-stopped; err != nil {
		t.Fatal(err)
	}
	serveIn(t, dir).wantTaken(t, "latecomer")
}

func TestWhileTheDatabaseOpensTheServerIsAliveAndNotReady(t *testing.T) {
	t.Parallel()
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	s, err := startServerUntil("not ready yet", t.TempDir(), nil, "--db", "postgres://dibs@"+silent.Addr().String()+"/dibs?connect_timeout=600")
	if err != nil {
		t.Fatal(err)
	}
	defer s.kill()
	for request, want := range map[string]int{"GET /healthz": 200, "GET /readyz": 503, "GET /v1/check?name=alice": 503} {
		if status, text, err := s.call(request); status != want {
			t.Errorf("%s = %d %s %v, want %d", request, status, text, err, want)
		}
	}
	if err := s.terminate(); err != nil {
		t.Error(err)
	}
}

func TestSIGHUPLeavesTheServerRunning(t *testing.T) {
	needSignals(t)
	t.Parallel()
	s := serveIn(t, t.TempDir())
	if err := errors.Join(s.cmd.Process.Signal(syscall.SIGHUP), s.terminate()); err != nil {
		t.Fatal(err)
	}
}

func TestMetricsHaveTheirOwnAddress(t *testing.T) {
	t.Parallel()
	address, err := serveIn(t, t.TempDir(), "--metrics-listen", "127.0.0.1:0").awaitLog(`metrics" address=(\S+)\n`)
	if err != nil {
		t.Fatal(err)
	}
	metrics := server{url: "http://" + address}
	if _, text, err := metrics.call("GET /metrics"); !strings.Contains(text, "dibs_checks_total") {
		t.Errorf("metrics = %s, %v", text, err)
	}
	if status, _, _ := metrics.call("GET /v1/check?name=alice"); status != http.StatusNotFound {
		t.Errorf("a check on the metrics' address = %d, want 404", status)
	}
}

func TestInterruptEndsAnImportThatWaitsForInput(t *testing.T) {
	needSignals(t)
	t.Parallel()
	cmd := exec.Command("dibs", "import", "-")
	cmd.Dir = t.TempDir()
	in, err := cmd.StdinPipe()
	if err := errors.Join(err, cmd.Start()); err != nil {
		t.Fatal(err)
	}
	fmt.Fprint(in, strings.Repeat("somebody\n", 20_000)) // more than a pipe holds, so the command is reading
	if err := cmd.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	if err := cmd.Wait(); exitStatus(err) != 2 {
		t.Errorf("import ended with %v, want exit status 2", err)
	}
}
