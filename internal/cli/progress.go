package cli

import (
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// ProgressDelay keeps a quick run from flashing a bar.
const ProgressDelay = 500 * time.Millisecond

// A ProgressReader draws how much of its input has been read. It draws only at a terminal, and only once the run has
// proved long. It is for one goroutine at a time.
type ProgressReader struct {
	In     io.Reader
	bar    *progressbar.ProgressBar // nil if there is nothing to draw
	due    time.Time                // when the bar appears
	unseen int64                    // bytes read that the bar does not show yet
}

// NewProgressReader wraps in. If in is a regular file, the bar shows the share done and the time left. Call Finish
// before printing anything else.
func NewProgressReader(stderr io.Writer, label string, in io.Reader) *ProgressReader {
	if !IsTerminal(stderr) || IsTerminal(in) {
		return &ProgressReader{In: in}
	}
	total := int64(-1)
	if f, ok := in.(fs.File); ok {
		if info, err := f.Stat(); err == nil && info.Mode().IsRegular() && info.Size() > 0 {
			total = info.Size()
		}
	}
	return &ProgressReader{In: in, bar: NewProgressBar(stderr, label, total), due: time.Now().Add(ProgressDelay)}
}

// NewProgressBar returns a bar that counts bytes, and is not yet drawn. A total of -1 is unknown.
func NewProgressBar(stderr io.Writer, label string, total int64) *progressbar.ProgressBar {
	bar := progressbar.NewOptions64(total,
		progressbar.OptionSetWriter(stderr),
		progressbar.OptionSetDescription(label),
		progressbar.OptionSetWidth(20),
		progressbar.OptionShowBytes(true),
		progressbar.OptionShowCount(),
		progressbar.OptionThrottle(100*time.Millisecond),
		progressbar.OptionSetSpinnerChangeInterval(0), // no goroutine that could draw after Finish
		progressbar.OptionClearOnFinish(),
	)
	bar.StartWithoutRender() // so that the first speed shown counts the delay
	return bar
}

func (p *ProgressReader) Read(b []byte) (int, error) {
	n, err := p.In.Read(b)
	p.unseen += int64(n)
	if p.bar != nil && !time.Now().Before(p.due) {
		_ = p.bar.Add64(p.unseen) // a bar that cannot be drawn is no reason to stop the work
		p.unseen = 0
	}
	return n, err
}

// Finish erases the bar. It may be called more than once.
func (p *ProgressReader) Finish() {
	if p.bar != nil {
		_ = p.bar.Clear()
		p.bar = nil
	}
}

// IsTerminal reports whether a stream is one.
func IsTerminal(stream any) bool {
	f, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}
