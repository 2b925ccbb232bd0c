package rig

import (
	_ "embed" // for wrk.lua
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"
)

//go:embed wrk.lua
var script []byte

// Wrk is a run of wrk that sends one request, with the token, for each line of a file.
type Wrk struct {
	URL         string // of the server
	Path        string // %s stands for the line
	Body        string // likewise; with a body the request is a POST
	Lines       string // the file, which must outlast the run: to start it again would flatter a cache
	Connections int
	Seconds     int
}

// Result is what a client saw.
type Result struct {
	Requests, Refused int64 // Refused got a status of 400 or more
	Took, Median, P99 time.Duration
}

// Rate is the requests a second that succeeded.
func (r Result) Rate() float64 { return float64(r.Requests-r.Refused) / r.Took.Seconds() }

// Run fails if a connection does, or if more than one request in a thousand is refused.
func (w Wrk) Run() (r Result, err error) {
	file, err := os.CreateTemp("", "*.lua")
	if err != nil {
		return r, err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(script)
	if err = errors.Join(err, file.Close()); err != nil {
		return r, err
	}
	out, err := exec.Command("wrk", "-t1", "-c", strconv.Itoa(w.Connections), "-d", strconv.Itoa(w.Seconds),
		"--timeout", "20", "-s", file.Name(), w.URL, "--", w.Lines, Token, w.Path, w.Body).CombinedOutput()
	if err != nil {
		return r, fmt.Errorf("wrk: %w: %s", err, out)
	}
	var broken int64
	_, figures, _ := strings.Cut(string(out), "figures:")
	_, err = fmt.Sscan(figures, &r.Requests, &r.Refused, &broken, &r.Took, &r.Median, &r.P99)
	if err != nil || r.Requests == 0 || broken > 0 || r.Refused > r.Requests/1000 {
		return r, fmt.Errorf("the run of wrk on %s failed:\n%s", w.Path, out)
	}
	return r, nil
}

// FamilyCPU is CPU for a process and its children, living or not, as a PostgreSQL server has them.
func FamilyCPU(pid int) time.Duration {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	_, rest, _ := strings.Cut(string(stat), ") ")
	var user, system int64 // of the children that have ended
	if fields := strings.Fields(rest); len(fields) > 14 {
		_, _ = fmt.Sscan(fields[13]+" "+fields[14], &user, &system)
	}
	total := CPU(pid) + time.Duration(user+system)*10*time.Millisecond
	children, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", pid))
	for child := range strings.FieldsSeq(string(children)) {
		id, _ := strconv.Atoi(child)
		total += CPU(id)
	}
	return total
}
