package cli

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// keyBlockSize keeps a block and its slice of keys within a core's own cache.
	keyBlockSize = 128 << 10
	// MaxLine is the length of the longest line that an Input reads.
	MaxLine = 16 << 20
)

// An Input is a text of one key a line. A key is the line's bytes without its LF or CRLF, so an empty line is the
// empty key. A byte-order mark is dropped, and text that it marks as UTF-16 is read as UTF-8.
type Input struct {
	Name     string // for messages
	Reader   io.Reader
	Progress io.Writer // where the bar is drawn

	opened, spool *os.File // nil unless there is one to close
}

// OpenInput opens the file at path, or standard input for "-".
func OpenInput(cmd *cobra.Command, path string) (*Input, error) {
	if path == "-" {
		return &Input{Name: "standard input", Reader: cmd.InOrStdin(), Progress: cmd.ErrOrStderr()}, nil
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	return &Input{Name: path, Reader: f, Progress: cmd.ErrOrStderr(), opened: f}, nil
}

// Close closes the file, unless it is standard input.
func (f *Input) Close() {
	if f.opened != nil {
		f.opened.Close()
	}
	if f.spool != nil {
		f.spool.Close()
		os.Remove(f.spool.Name())
	}
}

// A keyBlock is a run of whole lines.
type keyBlock struct {
	buf  []byte
	text []byte   // the lines, in buf, each with its LF
	keys [][]byte // in text
}

func (b *keyBlock) split() {
	keys := b.keys[:0]
	for text := b.text; len(text) > 0; {
		end := bytes.IndexByte(text, '\n')
		key := text[:end]
		if end > 0 && key[end-1] == '\r' {
			key = key[:end-1]
		}
		keys, text = append(keys, key), text[end+1:]
	}
	b.keys = keys
}

// EachBatch passes the keys to use in batches, as soon as they arrive. A batch is valid only during its call.
func (f *Input) EachBatch(ctx context.Context, label string, use func(keys [][]byte) error) error {
	return f.blocks(ctx, label, (*keyBlock).split, func(b *keyBlock) error { return use(b.keys) })
}

// Count returns the number of keys, and leaves them to be read again. What cannot be read twice, such as a pipe, is
// copied to a temporary file on the way, so that memory does not grow with the input.
func (f *Input) Count(ctx context.Context) (uint64, error) {
	again, start := f.Seekable()
	if again == nil {
		spool, err := os.CreateTemp("", "dibs-keys-*")
		if err != nil {
			return 0, fmt.Errorf("counting the keys needs a temporary file; give -n to do without: %w", err)
		}
		os.Remove(spool.Name()) // where an open file can be removed, not even a kill leaves the keys behind
		f.Reader, f.spool, again = io.TeeReader(f.Reader, spool), spool, spool
	}
	var n uint64
	err := f.blocks(ctx, "counting", func(*keyBlock) {}, func(b *keyBlock) error {
		n += uint64(bytes.Count(b.text, []byte{'\n'}))
		return nil
	})
	if err != nil {
		return 0, err
	}
	f.Reader = again
	_, err = again.Seek(start, io.SeekStart)
	return n, err
}

// Seekable returns the input and its position if it is a regular file.
func (f *Input) Seekable() (*os.File, int64) {
	if file, ok := f.Reader.(*os.File); ok {
		info, statErr := file.Stat()
		start, seekErr := file.Seek(0, io.SeekCurrent)
		if statErr == nil && seekErr == nil && info.Mode().IsRegular() {
			return file, start
		}
	}
	return nil, 0
}

// blocks reads and prepares blocks on one goroutine while the caller's uses them. It returns at once when ctx ends,
// even if the input is silent.
func (f *Input) blocks(ctx context.Context, label string, prepare func(*keyBlock), use func(*keyBlock) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	const inFlight = 4
	free, full := make(chan *keyBlock, inFlight), make(chan *keyBlock, inFlight)
	for range inFlight {
		free <- new(keyBlock)
	}

	var readErr error // safe to read once full is closed
	go func() {
		defer close(full)
		progress := NewProgressReader(f.Progress, label, f.Reader)
		defer progress.Finish()
		lines := newKeyLines(progress)
		for readErr == nil {
			select {
			case b := <-free:
				if readErr = lines.fill(b); readErr == nil {
					prepare(b)
					full <- b
				}
			case <-ctx.Done():
				readErr = context.Cause(ctx)
			}
		}
	}()

	for {
		select {
		case b, ok := <-full:
			if !ok {
				if errors.Is(readErr, io.EOF) {
					return nil
				}
				return fmt.Errorf("%s: %w", f.Name, readErr)
			}
			if err := use(b); err != nil {
				return err
			}
			free <- b
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// WithoutBOM drops a byte-order mark, and reads text that it marks as UTF-16 as UTF-8.
func WithoutBOM(r io.Reader) io.Reader {
	buffered := bufio.NewReader(r)
	// The transformer copies every byte twice, so only input that may start with a mark goes through it.
	if first, _ := buffered.Peek(1); len(first) == 1 && first[0] >= 0xef {
		return transform.NewReader(buffered, unicode.BOMOverride(transform.Nop))
	}
	return buffered
}

// keyLines cuts a stream at line ends.
type keyLines struct {
	in      io.Reader
	partial []byte // the start of a line whose end has not arrived
	err     error  // from in, held back until the lines before it are out
}

func newKeyLines(r io.Reader) *keyLines {
	const gzipMagic = "\x1f\x8b\x08"
	buffered := bufio.NewReader(r)
	// A short line may be all that has come, so it waits for more only after a suspect first byte.
	if first, _ := buffered.Peek(1); string(first) == gzipMagic[:1] {
		if head, _ := buffered.Peek(len(gzipMagic)); string(head) == gzipMagic {
			return &keyLines{err: errors.New("it is gzip, not lines of text; pipe it through zcat")}
		}
	}
	return &keyLines{in: WithoutBOM(buffered)}
}

// fill puts at least one line in b, and waits for no more than one.
func (l *keyLines) fill(b *keyBlock) error {
	buf := b.buf[:0]
	buf = append(buf, l.partial...)
	l.partial = l.partial[:0]
	for l.err == nil && len(buf) <= MaxLine {
		if cap(buf)-len(buf) < keyBlockSize/2 {
			buf = append(make([]byte, 0, 2*len(buf)+keyBlockSize), buf...)
		}
		old := len(buf)
		var n int
		n, l.err = l.in.Read(buf[old:min(cap(buf), MaxLine+1)])
		buf = buf[:old+n]
		if last := bytes.LastIndexByte(buf[old:], '\n'); last >= 0 {
			b.buf, b.text = buf, buf[:old+last+1]
			l.partial = append(l.partial, buf[len(b.text):]...)
			return nil
		}
	}
	switch {
	case l.err != nil && (len(buf) == 0 || !errors.Is(l.err, io.EOF)):
		return l.err
	case bytes.IndexByte(buf[:len(buf)-1], '\r') >= 0:
		return errors.New(`lines end in a lone CR; convert them with: tr '\r' '\n'`)
	case len(buf) > MaxLine:
		return fmt.Errorf("a line is longer than %d MiB; there must be one key a line", MaxLine>>20)
	}
	buf = append(buf, '\n')
	b.buf, b.text = buf, buf
	return nil
}
