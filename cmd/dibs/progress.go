package main

import (
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// progressDelay keeps a quick run from flashing a bar.
const progressDelay = 500 * time.Millisecond

// A progressReader draws how much of its input has been read. It draws only at a terminal, and only once the run has
// proved long. It is for one goroutine at a time.
type progressReader struct {
	in     io.Reader
	stderr io.Writer
	label  string
	total  int64     // -1 if unknown
	unseen int64     // bytes read that the bar does not show yet
	due    time.Time // when the bar appears; zero for never
	bar    *progressbar.ProgressBar
}

// newProgressReader wraps in. If in is a regular file, the bar shows the share done and the time left. Call Finish
// before printing anything else.
func newProgressReader(stderr io.Writer, label string, in io.Reader) *progressReader {
	p := &progressReader{in: in, stderr: stderr, label: label, total: -1}
	if isTerminal(stderr) && !isTerminal(in) {
		p.due = time.Now().Add(progressDelay)
	}
	if f, ok := in.(fs.File); ok {
		if info, err := f.Stat(); err == nil && info.Mode().IsRegular() && info.Size() > 0 {
			p.total = info.Size()
		}
	}
	return p
}

func (p *progressReader) Read(b []byte) (int, error) {
	n, err := p.in.Read(b)
	p.unseen += int64(n)
	if p.due.IsZero() || time.Now().Before(p.due) {
		return n, err
	}
	if p.bar == nil {
		p.bar = progressbar.NewOptions64(p.total,
			progressbar.OptionSetWriter(p.stderr),
			progressbar.OptionSetDescription(p.label),
			progressbar.OptionSetWidth(20),
			progressbar.OptionShowBytes(true),
			progressbar.OptionShowCount(),
			progressbar.OptionThrottle(100*time.Millisecond),
			progressbar.OptionSetSpinnerChangeInterval(0), // no goroutine that could draw after Finish
			progressbar.OptionClearOnFinish(),
		)
	}
	_ = p.bar.Add64(p.unseen) // a bar that cannot be drawn is no reason to stop the work
	p.unseen = 0
	return n, err
}

// Finish erases the bar. It may be called more than once.
func (p *progressReader) Finish() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
	p.bar, p.due = nil, time.Time{}
}

func isTerminal(stream any) bool {
	f, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}
