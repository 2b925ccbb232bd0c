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
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/dibs/dibs"
)

const token = "fault-test"

// node is one `dibs serve`, across its restarts.
type node struct {
	*cluster
	name     string
	link     *link
	stateDir string
	logPath  string
	process  *exec.Cmd
	url      atomic.Pointer[string] // nil while it is down

	// What its clients have seen.
	acknowledged, inDoubt, unavailable, fromFilter, fromCache, fromDatabase atomic.Int64
}

var listening = regexp.MustCompile(`msg=listening url=(\S+)`)

// launch starts the process, and returns a function that waits until it serves.
func (n *node) launch() (wait func()) {
	log, err := os.OpenFile(n.logPath, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	n.must(err)
	defer log.Close()
	before := len(n.log())
	n.process = n.command("serve", "--db", databaseURL(n.link.port()), "--listen", "127.0.0.1:0", "--token", token,
		"--state-dir", n.stateDir)
	n.process.Stderr = log
	n.must(n.process.Start())
	return func() {
		n.await(n.name+" to listen", func() bool {
			match := listening.FindStringSubmatch(n.log()[before:])
			if match != nil {
				n.url.Store(&match[1])
			}
			return match != nil
		})
	}
}

func (n *node) start() { n.launch()() }

func (n *node) signal(s syscall.Signal) { n.must(n.process.Process.Signal(s)) }

// end sends the signal, and fails the test if the process had died of something else.
func (n *node) end(s syscall.Signal) {
	n.url.Store(nil)
	n.signal(s)
	err := n.process.Wait()
	status := n.process.ProcessState.Sys().(syscall.WaitStatus)
	n.process = nil
	if s != syscall.SIGKILL || status.Signal() != s {
		n.must(err)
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
	// A connection that carries only checks, holds and claims takes another way through the server.
	signUp                    = regexp.MustCompile(`^/v1/(check\?|hold|claim)`)
	signUpClient, otherClient = newClient(), newClient()
)

func newClient() *http.Client {
	return &http.Client{Timeout: 20 * time.Second, Transport: &http.Transport{MaxIdleConnsPerHost: 64}}
}

// call sends one request, a POST if there is a body. net/http repeats no POST that may have arrived.
func (n *node) call(path string, body, reply any) (status int, err error) {
	base := n.url.Load()
	if base == nil {
		return 0, errNotSent
	}
	method, text := http.MethodGet, []byte(nil)
	if body != nil {
		method = http.MethodPost
		if text, err = json.Marshal(body); err != nil {
			return 0, err
		}
	}
	req, err := http.NewRequest(method, *base+path, bytes.NewReader(text))
	if err != nil {
		return 0, err
	}
	req.Header.Set("Authorization", "Bearer "+token)
	client := otherClient
	if signUp.MatchString(path) {
		client = signUpClient
	}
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

func (n *node) stats() (s dibs.Stats) {
	n.await(n.name+"'s figures", func() bool {
		status, err := n.call("/v1/stats", nil, &s)
		return err == nil && status == http.StatusOK
	})
	return s
}

// willRebuild returns a function that waits until the node has built a filter once more than now.
func (n *node) willRebuild() (wait func()) {
	before := n.stats().Filter.Rebuilds
	return func() {
		n.await(n.name+" to rebuild", func() bool { return n.stats().Filter.Rebuilds > before })
	}
}

// awaitWrites waits until the node has acknowledged so many more writes.
func (n *node) awaitWrites(count int64) { n.awaitMore(n.name+" to write", &n.acknowledged, count) }
