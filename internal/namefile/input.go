package namefile

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/dibs/dibs/names"
)

const (
	blockBytes  = 64 << 10
	sqliteMagic = "SQLite format 3\x00"
)

// input is the text as whole lines, a block at a time. One allocation and one check of the encoding serve
// a block, and rows are cut from it without copying.
type input struct {
	text string // whole lines not yet consumed, each with its end
	line int64  // of the start of text
	eol  byte   // LF, or CR in a file from an old Mac
	// plain says that no NUL or backslash has been read, so that no row needs a search for one.
	plain bool

	source   *bufio.Reader // gives UTF-8, and can peek at the sample
	encoding string        // empty for UTF-8
	partial  []byte        // read, but not yet a whole line
	err      error         // what follows text: io.EOF, or a fault
}

func newInput(r io.Reader, zipped bool, encoding string) (*input, error) {
	in := &input{line: 1, plain: true}
	var decoder transform.Transformer = transform.Nop
	if encoding != "" {
		e, err := htmlindex.Get(encoding)
		if err != nil {
			return nil, optionError("%s %q is unknown; give one such as windows-1252, latin1, shift_jis or utf-16le", optEncoding, encoding)
		}
		if e != unicode.UTF8 { // whose decoder would hide bad bytes
			decoder, in.encoding = e.NewDecoder(), encoding
		}
	}
	if zipped {
		unzipped, err := gzip.NewReader(bufio.NewReaderSize(r, blockBytes))
		if err != nil {
			return nil, fmt.Errorf("the file's name ends in .gz, but it is not gzip: %s", err.Error())
		}
		r = unzipped
	}
	buffered := bufio.NewReaderSize(r, blockBytes)
	head, err := buffered.Peek(len(sqliteMagic))
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	switch start := string(head[:min(len(head), 4)]); {
	case string(head) == sqliteMagic:
		return nil, optionError("the input is a SQLite database, not text: give it as %s, with %s", optFrom, optQuery)
	case strings.HasPrefix(start, "\x1f\x8b"):
		return nil, errors.New("the input is gzip: pass it through gunzip, or give a file whose name ends in .gz")
	case start == "PK\x03\x04" || start == "\xd0\xcf\x11\xe0":
		return nil, errors.New("the input is a spreadsheet or an archive, not text: save it as CSV")
	case start == "\xff\xfe\x00\x00" || start == "\x00\x00\xfe\xff":
		return nil, errors.New("the input is UTF-32: save it as UTF-8")
	case strings.HasPrefix(start, "\xff\xfe") || strings.HasPrefix(start, "\xfe\xff"):
		in.encoding = "UTF-16"
	case encoding == "" && len(start) == 4 && (start[0]|start[2] == 0 || start[1]|start[3] == 0):
		return nil, optionError("line 1 is not UTF-8; if the file is UTF-16, give %s utf-16le or utf-16be", optEncoding)
	}
	in.source = bufio.NewReaderSize(transform.NewReader(buffered, unicode.BOMOverride(decoder)), sampleBytes)
	return in, nil
}

// more adds at least one line to text, or else returns why it cannot. A fault is reported only once the
// lines before it are used up, so that what was read does not depend on where the blocks end.
func (in *input) more() error {
	for had := len(in.text); len(in.text) == had; {
		if in.err != nil {
			return in.err
		}
		in.readBlock()
	}
	return nil
}

func (in *input) readBlock() {
	pending := len(in.text) + len(in.partial)
	if pending > MaxRow+sampleBytes {
		if len(in.partial) > len(in.text) {
			in.err = fmt.Errorf("line %d: the row is longer than %d MiB", in.lineAfter(in.text), MaxRow>>20)
		} else {
			in.err = fmt.Errorf("line %d: the row is longer than %d MiB; is a quote left open?", in.line, MaxRow>>20)
		}
		return
	}
	// Reading as much as is pending keeps the work on a long row linear.
	want := len(in.partial) + min(max(blockBytes, pending), MaxRow+sampleBytes+1-pending)
	block := slices.Grow(in.partial, want+1-len(in.partial))
	var err error
	for len(block) < want && err == nil {
		var n int
		n, err = in.source.Read(block[len(block):want])
		block = block[:len(block)+n]
	}
	if in.eol == 0 {
		in.eol = lineEnd(block)
	}
	if errors.Is(err, io.EOF) {
		in.eol, in.err = cmp.Or(in.eol, '\n'), io.EOF
		block = append(block, in.eol)
	}
	end := bytes.LastIndexByte(block, cmp.Or(in.eol, '\n')) + 1
	valid := in.validLines(block[:end])
	in.text += string(block[:valid])
	in.plain = in.plain && bytes.IndexByte(block[:valid], 0) < 0 && bytes.IndexByte(block[:valid], '\\') < 0
	in.partial = block[:copy(block, block[end:])]

	switch {
	case valid < end:
		in.err = in.errEncoding(fmt.Sprint("line ", in.lineAfter(in.text)))
	case err != nil && in.err == nil:
		in.err = fmt.Errorf("line %d cannot be read: %w", in.lineAfter(in.text), err)
	}
}

// lineEnd returns the byte that ends the lines of block, or 0 if it cannot tell yet.
func lineEnd(block []byte) byte {
	block = bytes.TrimSuffix(block, []byte("\r")) // its LF may be in the next block
	switch lf := bytes.Count(block, []byte("\n")); {
	case bytes.Count(block, []byte("\r")) > 2*lf:
		return '\r'
	case lf > 0:
		return '\n'
	}
	return 0
}

func (in *input) errEncoding(place string) error {
	if in.encoding == "" {
		return optionError("%s is not UTF-8; name the file's encoding with %s, such as windows-1252", place, optEncoding)
	}
	return optionError("%s is not valid %s; check the file and %s", place, in.encoding, optEncoding)
}

// valid knows that a decoder puts U+FFFD for what it cannot read.
func (in *input) valid(text []byte) bool {
	return utf8.Valid(text) && (in.encoding == "" || !bytes.Contains(text, []byte("\uFFFD")))
}

// validLines is the length of block up to the line of the first fault in its encoding.
func (in *input) validLines(block []byte) int {
	if in.valid(block) {
		return len(block)
	}
	n := 0
	for line := range bytes.SplitAfterSeq(block, []byte{in.eol}) {
		if !in.valid(line) {
			break
		}
		n += len(line)
	}
	return n
}

func (in *input) lineAfter(text string) int64 {
	return in.line + int64(strings.Count(text, string(rune(in.eol))))
}

// nextLine returns the next line that is not blank, trimmed.
func (in *input) nextLine() (line int64, text string, err error) {
	for text == "" {
		if in.text == "" {
			if err := in.more(); err != nil {
				return 0, "", err
			}
		}
		end := strings.IndexByte(in.text, in.eol)
		// Files that were joined have a byte-order mark at the start of each part.
		text = names.Trim(strings.TrimPrefix(strings.TrimSuffix(in.text[:end], "\r"), "\uFEFF"))
		in.text = in.text[end+1:]
		in.line++
	}
	return in.line - 1, text, nil
}

// fill reads the first lines, and returns what ended them early, if anything did.
func (in *input) fill() (err error) {
	for err == nil && len(in.text) < sampleBytes {
		err = in.more()
		// Blank lines go at once, so that any number of them leave room for the sample.
		blank := len(in.text) - len(strings.TrimLeft(in.text, "\r\n"))
		in.line, in.text = in.lineAfter(in.text[:blank]), in.text[blank:]
	}
	return err
}

// sample returns a copy of the input that ends after the first rows, to try a layout on.
func (in *input) sample() *input {
	return &input{text: in.text, line: in.line, eol: in.eol, err: io.EOF}
}
