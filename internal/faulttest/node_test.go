//go:build linux

package faulttest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/dibs/dibs"
)

const (
	token     = "fault-test"
	terminate = syscall.SIGTERM
)

// node is one `dibs serve`, across its restarts.
type node struct {
	*cluster
	name    string
	link    *link // to the database
	front   *link // from the application, which needs a port that stays
	logPath string
	logFrom int // where the present process began
	process *exec.Cmd
	exited  chan struct{}
	url     atomic.Pointer[string] // nil while it is down
	spared  atomic.Bool            // it is sent no checks

	// What its clients have seen.
	acknowledged, inDoubt, unavailable, fromFilter, fromCache, fromDatabase atomic.Int64
}

var listening = regexp.MustCompile(`msg=listening url=(http://127\.0\.0\.1:(\d+))`)

func (n *node) launch() {
	log, err := os.OpenFile(n.logPath, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	n.must(err)
	defer log.Close()
	process, exited := n.command(n.program, "serve", "--db", n.db.url(n.link.port()), "--listen", "127.0.0.1:0", "--token", token), make(chan struct{})
	process.Dir, process.Stderr, n.logFrom = filepath.Dir(n.logPath), log, len(n.log())
	n.must(process.Start())
	n.process, n.exited = process, exited
	go func() {
		_ = process.Wait()
		n.withdraw()
		close(exited)
	}()
}

// withdraw keeps clients away from a port that is no longer the node's.
func (n *node) withdraw() {
	n.url.Store(nil)
	n.front.target.Store(0)
}

func (n *node) dead() bool {
	select {
	case <-n.exited:
		return true
	default:
		return false
	}
}

// admit sends clients to the node if it listens, and reports whether it does.
func (n *node) admit() bool {
	match := listening.FindStringSubmatch(n.log()[n.logFrom:])
	if match == nil || n.dead() {
		return false
	}
	port, err := strconv.ParseInt(match[2], 10, 64)
	n.must(err)
	n.url.Store(&match[1])
	n.front.target.Store(port)
	return true
}

func (n *node) ready() bool { return n.admit() && n.readiness() == http.StatusOK }

func (n *node) awaitReady() {
	n.await(n.name+" to be ready", func() bool { return n.dead() || n.ready() })
	if n.dead() {
		n.t.Fatalf("%s ended with %v", n.name, n.process.ProcessState)
	}
}

func (n *node) awaitFilter() {
	n.await(n.name+"'s filter", func() bool { return n.stats().Filter.Ready })
}

// revive is awaitReady, with a supervisor that starts the node again if it has refused to.
func (n *node) revive() {
	n.await(n.name+" to be ready", func() bool {
		if n.dead() {
			n.launch()
		}
		return n.ready()
	})
}

func (n *node) start() {
	n.launch()
	n.awaitReady()
}

// startRefusing starts the node on a database from which it must not answer. It may wait, or exit.
func (n *node) startRefusing() {
	before := n.unavailable.Load()
	n.launch()
	n.await(n.name+" to say 503 or to exit", func() bool { return n.dead() || n.admit() && n.unavailable.Load() > before })
	if n.readiness() == http.StatusOK {
		n.t.Errorf("%s is ready in the middle of a restore", n.name)
	}
}

func (n *node) restart() {
	n.end(terminate)
	n.start()
}

func (n *node) signal(s syscall.Signal) { n.must(n.process.Process.Signal(s)) }

// stopped reports whether a SIGSTOP has reached every thread.
func (n *node) stopped() bool {
	threads, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/stat", n.process.Process.Pid))
	n.must(err)
	return !slices.ContainsFunc(threads, func(path string) bool {
		stat, err := os.ReadFile(path)
		return err == nil && !bytes.Contains(stat, []byte(") T "))
	})
}

// end sends the signal, and fails the test if the process had died of something else.
func (n *node) end(s syscall.Signal) {
	n.withdraw()
	n.signal(s)
	n.await(n.name+" to exit", n.dead)
	state := n.process.ProcessState
	if !state.Success() && (s != syscall.SIGKILL || state.Sys().(syscall.WaitStatus).Signal() != s) {
		n.t.Fatalf("%s ended with %v", n.name, state)
	}
}

func (n *node) log() string {
	text, err := os.ReadFile(n.logPath)
	n.must(err)
	return string(text)
}

// willLog returns a function that waits until the log has the text once more than now.
func (n *node) willLog(text string) (wait func()) {
	before := strings.Count(n.log(), text)
	return func() {
		n.await(fmt.Sprintf("%s to log %q", n.name, text), func() bool { return strings.Count(n.log(), text) > before })
	}
}

var (
	errNotSent = errors.New("the node is down")
	client     = &http.Client{Timeout: 20 * time.Second, Transport: &http.Transport{MaxIdleConnsPerHost: 64}}
)

func (n *node) call(path string, body, reply any) (status int, err error) {
	base := n.url.Load()
	if base == nil {
		return 0, errNotSent
	}
	return call(*base+path, body, reply)
}

// call sends one request, a POST if there is a body. net/http repeats no POST that may have arrived.
func call(url string, body, reply any) (status int, err error) {
	method, text := http.MethodGet, []byte(nil)
	if body != nil {
		method = http.MethodPost
		if text, err = json.Marshal(body); err != nil {
			return 0, err
		}
	}
	req, err := http.NewRequest(method, url, bytes.NewReader(text))
	if err != nil {
		return 0, err
	}
	req.Header.Set("Authorization", "Bearer "+token)
	resp, err := client.Do(req)
	if err != nil {
		return 0, err
	}
	defer resp.Body.Close()
	if text, err = io.ReadAll(resp.Body); err != nil {
		return 0, err
	}
	return resp.StatusCode, json.Unmarshal(text, reply)
}

func (n *node) readiness() int {
	status, _ := n.call("/readyz", nil, new(any))
	return status
}

// get asks until it is answered.
func (n *node) get(path string, reply any) {
	n.await(n.name+" to answer "+path, func() bool {
		status, err := n.call(path, nil, reply)
		return err == nil && status != http.StatusServiceUnavailable
	})
}

func (n *node) stats() (s dibs.Stats) {
	n.get("/v1/stats", &s)
	return s
}

// willReplaceFilter returns a function that waits until the node has built or loaded a filter once more than now.
func (n *node) willReplaceFilter() (wait func()) {
	filters := func() uint64 {
		f := n.stats().Filter
		return f.Rebuilds + f.Loads
	}
	before := filters()
	return func() { n.await(n.name+" to get a new filter", func() bool { return filters() > before }) }
}

// awaitWrites waits until the node has acknowledged so many more writes.
func (n *node) awaitWrites(count int64) { n.awaitMore(n.name+" to write", &n.acknowledged, count) }
