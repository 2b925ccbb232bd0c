package namefile

import (
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/dibs/dibs/names"
)

// Result is the rows of a query.
type Result interface {
	Labels() []string
	// Next moves to the next row, or returns io.EOF.
	Next() error
	// Text gives a column of the row, with bytes taken for text. A null is empty.
	Text(column int) string
	// ID is Text, but spells out bytes that are no text.
	ID(column int) string
}

// NewResultReader reads a query's result, and chooses its columns as in a file. A lone column holds the names.
func NewResultReader(result Result, o Options) (_ *Reader, err error) {
	if o.Format != "" || o.Encoding != "" {
		return nil, optionError("%s and %s describe a file, not a query", optFormat, optEncoding)
	}
	labels := result.Labels()
	q := &queryRows{result: result, null: o.Null, chosen: o.Column != "" || len(labels) == 1}
	switch {
	case len(labels) == 0:
		return nil, errors.New("the query gives no columns")
	case len(labels) == 1 && !o.givesColumns():
		q.columns = columns{0, -1, -1}
	case isNumber(o.Column):
		q.columns, err = numberedColumns(len(labels), o)
	default:
		q.columns, err = findColumns(labels, o)
	}
	if err != nil {
		return nil, err
	}
	return newReader(q, new(input), o)
}

type queryRows struct {
	result Result
	columns
	null   string
	chosen bool
	count  int64
}

func (q *queryRows) layout() Layout {
	return q.columns.layout(FormatQuery, q.result.Labels(), q.chosen)
}

func (q *queryRows) next(row *Row) error {
	q.count++
	if err := q.result.Next(); errors.Is(err, io.EOF) {
		return io.EOF
	} else if err != nil {
		return fmt.Errorf("row %d: %w", q.count, err)
	}
	row.Line, row.Name, row.Owner, row.Scope = q.count, q.result.Text(q.name), names.Trim(q.id(q.owner)), q.id(q.scope)
	switch {
	case !utf8.ValidString(row.Name) || !utf8.ValidString(row.Owner) || !utf8.ValidString(row.Scope):
		return fmt.Errorf("row %d is not UTF-8; convert its text in the query", q.count)
	case row.Name == "" || row.Name == q.null:
		row.Name = ""
		return skipped("the name is null or empty")
	}
	return nil
}

func (q *queryRows) id(column int) string {
	if column < 0 {
		return ""
	}
	if id := q.result.ID(column); id != q.null {
		return id
	}
	return ""
}
