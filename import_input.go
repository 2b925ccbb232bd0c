package dibs

import (
	"context"
	"errors"
	"io"
	"strings"

	"github.com/dibs/dibs/internal/namefile"
	"github.com/dibs/dibs/internal/namequery"
	"github.com/dibs/dibs/names"
)

// ImportLayout is what Import understood of its input.
type ImportLayout struct {
	Format      string `json:"format"`       // as in ImportOptions, or "query"
	Column      string `json:"column"`       // empty in a list
	OwnerColumn string `json:"owner_column"` // empty if there are no owners
	ScopeColumn string `json:"scope_column,omitempty"`
	// First has the first few names and owners, to be shown: shortened, and without anything like a password hash.
	First []Member `json:"first"`
}

// ImportOptionError is a fault in an import's input, or a doubt about it, that a field of ImportOptions settles.
type ImportOptionError struct {
	Option string // the first field that the message names, such as "Column"

	whole error // says where
	cause *namefile.OptionError
}

func (e *ImportOptionError) Error() string { return e.whole.Error() }

// Text is the message with each field's name as spell writes it, for a program that has its own names for the options.
func (e *ImportOptionError) Text(spell func(option string) string) string {
	return strings.Replace(e.Error(), e.cause.Error(), e.cause.Text(spell), 1)
}

func exposeOption(err error) error {
	if cause, ok := errors.AsType[*namefile.OptionError](err); ok {
		return &ImportOptionError{Option: string(cause.Option), whole: err, cause: cause}
	}
	return err
}

// importRows are the rows of a file or of a query.
type importRows struct {
	*namefile.Reader
	close func()
}

// openImport reads the start of the input, and tells the caller what it understood.
func openImport(ctx context.Context, input io.Reader, o ImportOptions, rules *names.Rules) (rows importRows, err error) {
	options := namefile.Options{
		FileName: o.FileName, Format: o.Format, Column: o.Column, OwnerColumn: o.OwnerColumn, Encoding: o.Encoding, Null: o.Null,
		ScopeColumn: o.ScopeColumn, Rules: rules,
	}
	rows.close = func() {}
	switch {
	case (input == nil) == (o.From == ""), (o.From == "") != (o.Query == ""):
		return rows, invalid("an import needs either an input, or From and Query")
	case input != nil:
		rows.Reader, err = namefile.NewReader(input, options)
	default:
		var result namequery.Result
		if result, err = namequery.Open(ctx, o.From, o.Query); err != nil {
			return rows, err
		}
		rows.close = result.Close
		rows.Reader, err = namefile.NewResultReader(result, options)
	}
	if err == nil && o.Understood != nil {
		err = o.Understood(importLayout(rows.Layout()))
	}
	if err != nil {
		rows.close()
	}
	return rows, err
}

func importLayout(l namefile.Layout) ImportLayout {
	first := make([]Member, len(l.First))
	for i, row := range l.First {
		first[i] = Member{Name: row.Name, Owner: row.Owner}
	}
	return ImportLayout{Format: l.Format, Column: l.Column, OwnerColumn: l.OwnerColumn, ScopeColumn: l.ScopeColumn, First: first}
}
