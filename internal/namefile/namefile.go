// Package namefile reads the names that people import, and writes the export and the import's report.
//
// It reads lists, tables, JSON and the results of queries as a stream. The layout is worked out from the first rows;
// where they could mean two things, that is an error which names the option that settles it.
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
	// MaxScope is the longest scope, in bytes. A longer one is an error.
	MaxScope = 256
	// MaxRow is the longest row, in bytes, with all its other columns. A longer one is an error.
	MaxRow = 16 << 20

	// NoOwner is the Options.OwnerColumn which says that no column holds owners.
	NoOwner = "none"
)

// The values of Options.Format and Layout.Format.
const (
	FormatList    = "list"
	FormatCSV     = "csv"
	FormatTSV     = "tsv"
	FormatEscaped = "escaped"
	FormatJSON    = "json"
	FormatJSONL   = "jsonl"
	FormatQuery   = "query" // only in a Layout
)

// Options says what is known of the input. The zero value works everything out.
type Options struct {
	FileName    string // for its extension; empty for a pipe
	Format      string // list, csv, tsv, escaped, json or jsonl
	Column      string // of the names: its header, its dotted path in JSON, or its number from 1 if there is no header
	OwnerColumn string // likewise, or NoOwner
	ScopeColumn string // likewise; it is never guessed
	Encoding    string // such as windows-1252; a byte-order mark overrides it
	Null        string // the word for null, beside \N

	// Rules judge a guess: it is an error if they refuse characters in most of the first names. Nil accepts any guess.
	Rules *names.Rules
}

func (o Options) givesOwner() bool { return o.OwnerColumn != "" && o.OwnerColumn != NoOwner }

func (o Options) givesColumns() bool { return o.Column != "" || o.givesOwner() || o.ScopeColumn != "" }

// Row is one row of data. Its strings share a block of the input: clone those that are kept for long.
type Row struct {
	Line   int64   // where the row starts, from 1; in a JSON document or a query's result, its number
	Name   string  // trimmed; empty only with Skip, or in an export's line for an erased name
	Owner  string  // empty if the input gives none
	Scope  string  // not trimmed; empty if it is null, or without Options.ScopeColumn
	Skip   string  // if not empty, why the row holds no usable name
	Export *Export // set for a line that an export wrote
}

// Reader gives the rows of one input.
type Reader struct {
	rows   rowSource
	in     *input
	layout Layout
	ahead  []Row // read for the sample, and not yet given out
	row    Row   // here so that it need not be allocated
	err    error
}

// rowSource is one format.
type rowSource interface {
	// next fills in the next row that is not empty. Its error may be a skipped.
	next(row *Row) error
	// layout gives the format and the columns.
	layout() Layout
}

// NewReader reads the start of r to learn its layout.
func NewReader(r io.Reader, o Options) (*Reader, error) {
	o.Format = strings.ToLower(o.Format)
	switch o.Format {
	case "", FormatList, FormatCSV, FormatTSV, FormatEscaped, FormatJSON, FormatJSONL:
	default:
		return nil, optionError("%s is %q; it must be list, csv, tsv, escaped, json or jsonl", optFormat, o.Format)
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
	return newReader(rows, in, o)
}

// Next returns the next row that is not empty, or io.EOF. Any other error says where it is, and is final.
func (r *Reader) Next() (Row, error) {
	if len(r.ahead) > 0 {
		row := r.ahead[0]
		r.ahead = r.ahead[1:]
		return row, nil
	}
	if r.err == nil {
		r.err = r.read(&r.row)
	}
	if r.err != nil {
		return Row{}, r.err
	}
	return r.row, nil
}

func (r *Reader) read(row *Row) error {
	*row = Row{}
	err := r.rows.next(row)
	if err == nil && row.Export == nil {
		row.Name = names.Trim(row.Name)
		// Strangers would share this owner, and to forget one would free them all.
		if len(row.Owner) == len(nullWord) && strings.EqualFold(row.Owner, nullWord) {
			row.Owner = ""
		}
		if len(row.Scope) > MaxScope || row.Scope != "" && hasNUL(row.Scope) {
			return fmt.Errorf("%s: the scope holds a NUL character, or is longer than %d bytes", r.Place(row.Line), MaxScope)
		}
		if !r.in.plain || row.Name == "" || len(row.Name)+len(row.Owner) > MaxField {
			err = unusable(row.Name, row.Owner)
		}
	}
	if err == nil {
		return nil
	}
	skip, ok := errors.AsType[skipped](err)
	if !ok {
		return err
	}
	row.Name, row.Owner, row.Skip = shorten(row.Name), shorten(row.Owner), string(skip)
	return nil
}

// Place words a Row.Line for a message.
func (r *Reader) Place(line int64) string {
	if format := r.rows.layout().Format; format == FormatJSON || format == FormatQuery {
		return fmt.Sprint("row ", line)
	}
	return fmt.Sprint("line ", line)
}

func hasNUL(text string) bool { return strings.IndexByte(text, 0) >= 0 }

func unusable(name, owner string) error {
	switch {
	case name == "":
		return skipped("the name is empty")
	case len(name) > MaxField:
		return skipped(fmt.Sprintf("the name is longer than %d bytes", MaxField))
	case len(owner) > MaxField:
		return skipped(fmt.Sprintf("the owner is longer than %d bytes", MaxField))
	case hasNUL(name):
		return skipped("the name holds a NUL character")
	case hasNUL(owner):
		return skipped("the owner holds a NUL character")
	}
	return nil
}

// list is one name a line.
type list struct {
	in      *input
	guessed bool
	null    string
}

func (l list) layout() Layout { return Layout{Format: FormatList, chosen: !l.guessed} }

func (l list) next(row *Row) (err error) {
	row.Line, row.Name, err = l.in.nextLine()
	switch {
	case err != nil:
		return err
	case row.Name == l.null, l.guessed && row.Name == nullEscape:
		row.Name = ""
		return errNullName
	case l.guessed && isFooter(row.Name):
		return errFooter(row.Line)
	case l.guessed && !l.in.plain && looksEscaped(row.Name, false):
		return errMaybeEscaped(row.Line, FormatList)
	}
	return nil
}
