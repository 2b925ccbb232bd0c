// Package namefile reads the files that people import, and writes the export and the import's report.
//
// It reads one name a line, CSV, TSV and JSON Lines as a stream. The layout is worked out from the
// first rows; where they could mean two things, that is an error which names the option that settles it.
package namefile

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/dibs/dibs/names"
)

const (
	// MaxField is the longest name or owner, in bytes. A row with a longer one is skipped.
	MaxField = 16 << 10
	// MaxRow is the longest row, in bytes, with all its other columns. A longer one is an error.
	MaxRow = 16 << 20

	// NoOwner is the Options.OwnerColumn which says that no column holds owners.
	NoOwner = "none"
)

// The values of Options.Format.
const (
	FormatList  = "list"
	FormatCSV   = "csv"
	FormatTSV   = "tsv"
	FormatJSONL = "jsonl"
)

// Options says what is known of the input. The zero value works everything out.
type Options struct {
	FileName    string // for its extension; empty for a pipe
	Format      string // list, csv, tsv or jsonl
	Column      string // of the names: its header, or its number from 1 in a table without a header
	OwnerColumn string // likewise, or NoOwner
	Encoding    string // such as windows-1252; a byte-order mark overrides it
}

func (o Options) givesOwner() bool { return o.OwnerColumn != "" && o.OwnerColumn != NoOwner }

// Row is one row of data. Its strings share a block of the input: clone those that are kept for long.
type Row struct {
	Line   int64   // where the row starts, from 1
	Name   string  // trimmed; empty only with Skip, or in an export's line for an erased name
	Owner  string  // empty if the file gives none
	Skip   string  // if not empty, why the row holds no usable name
	Export *Export // set for a line that an export wrote
}

// Reader gives the rows of one file.
type Reader struct {
	in   *input
	rows rowSource
	err  error
}

// rowSource is one format. It passes over empty rows.
type rowSource interface {
	next() (line int64, name, owner string, e *Export, err error)
}

// NewReader reads the start of r to learn its layout.
func NewReader(r io.Reader, o Options) (*Reader, error) {
	o.Format = strings.ToLower(o.Format)
	switch o.Format {
	case "", FormatList, FormatCSV, FormatTSV, FormatJSONL:
	default:
		return nil, fmt.Errorf("--format is %q; it must be list, csv, tsv or jsonl", o.Format)
	}
	fileName, zipped := strings.CutSuffix(strings.ToLower(o.FileName), ".gz")
	in, err := newInput(r, zipped, o.Encoding)
	if err != nil {
		return nil, err
	}
	rows, err := detect(in, o, filepath.Ext(fileName))
	if err != nil {
		return nil, err
	}
	return &Reader{in: in, rows: rows}, nil
}

// Next returns the next row that is not empty, or io.EOF. Any other error names the line, and is final.
func (r *Reader) Next() (Row, error) {
	if r.err != nil {
		return Row{}, r.err
	}
	line, name, owner, export, err := r.rows.next()
	if export != nil {
		return Row{Line: line, Name: name, Owner: owner, Export: export}, nil
	}
	var skip skipped
	if err != nil {
		var ok bool
		if skip, ok = errors.AsType[skipped](err); !ok {
			r.err = err
			return Row{}, err
		}
	} else if name = names.Trim(name); name == "" || len(name)+len(owner) > MaxField || r.in.sawNUL {
		skip = unusable(name, owner)
	}
	if skip != "" {
		name, owner = excerpt(name), excerpt(owner)
	}
	return Row{Line: line, Name: name, Owner: owner, Skip: string(skip)}, nil
}

// skipped is the error by which a format says that a row, though well formed, holds no name.
type skipped string

func (s skipped) Error() string { return string(s) }

func unusable(name, owner string) skipped {
	switch {
	case name == "":
		return "the name is empty"
	case len(name) > MaxField:
		return skipped(fmt.Sprintf("the name is longer than %d bytes", MaxField))
	case len(owner) > MaxField:
		return skipped(fmt.Sprintf("the owner is longer than %d bytes", MaxField))
	case strings.Contains(name, "\x00"):
		return "the name holds a NUL character"
	case strings.Contains(owner, "\x00"):
		return "the owner holds a NUL character"
	}
	return ""
}

// excerpt shortens text for a message.
func excerpt(text string) string {
	const limit = 80
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

// list is one name a line.
type list struct{ in *input }

func (l list) next() (line int64, name, owner string, e *Export, err error) {
	line, name, err = l.in.nextLine()
	return line, name, "", nil, err
}
