package namefile

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"

	"github.com/dibs/dibs/names"
)

const (
	// judgedRows is enough that the odd names at the top of a sorted list do not speak for all of it.
	judgedRows = 1000
	shownRows  = 3
)

// Layout is what was understood of an input.
type Layout struct {
	Format string
	// The columns are labels, dotted paths or numbers. They are empty where there is none.
	Column, OwnerColumn, ScopeColumn string
	// First has the first few names and owners, for messages: shortened, and without anything like a password hash.
	First []Row

	labels []string // of all columns; nil if they have none
	chosen bool     // the user, not a guess, settled what the names are
}

// Layout says what was understood.
func (r *Reader) Layout() Layout { return r.layout }

// newReader reads the first rows ahead, to describe them and to judge the guess by them.
func newReader(rows rowSource, in *input, o Options) (*Reader, error) {
	r := &Reader{rows: rows, in: in}
	for r.err == nil && len(r.ahead) < judgedRows {
		var row Row
		if r.err = r.read(&row); r.err == nil {
			// Or each row could keep a large block alive.
			row.Name, row.Owner, row.Scope = strings.Clone(row.Name), strings.Clone(row.Owner), strings.Clone(row.Scope)
			r.ahead = append(r.ahead, row)
		}
	}
	r.layout = rows.layout()
	for _, row := range r.ahead {
		if row.Skip == "" && row.Name != "" && len(r.layout.First) < shownRows {
			shown := Row{Line: row.Line, Name: excerpt(row.Name), Owner: excerpt(row.Owner), Scope: excerpt(row.Scope)}
			if ownerRole.isUsual(r.layout.OwnerColumn) {
				shown.Owner = shorten(row.Owner) // an id, though it may look like a hash
			}
			r.layout.First = append(r.layout.First, shown)
		}
	}
	// A wrong guess may be the cause of an error, so it is judged first.
	if o.Rules != nil && !r.layout.chosen {
		if err := r.judge(o.Rules); err != nil {
			return nil, err
		}
	}
	_, isTable := rows.(*table)
	_, advised := errors.AsType[*OptionError](r.err)
	switch {
	case r.err == nil, errors.Is(r.err, io.EOF):
		return r, nil
	case isTable && !advised && o.Format == "" && len(r.ahead) == 0:
		return nil, optionError("%v. If this is not %s, save it as that, or give its %s", r.err, r.layout.Format, optFormat)
	}
	return nil, r.err
}

// judge is the one test of a guess. Display names, password files, dumps and the like all fail it.
func (r *Reader) judge(rules *names.Rules) error {
	l := r.layout
	var total, odd, repeats int
	var example string
	for _, row := range r.ahead {
		if row.Skip != "" || row.Export != nil {
			continue
		}
		total++
		if l.labels != nil && row.Name == l.Column {
			repeats++
		}
		if c := refusedCharacter(rules, row.Name); c != "" {
			if odd++; odd == 1 {
				example = fmt.Sprintf("%q in %s", c, r.Place(row.Line))
			}
		}
	}
	var doubt string
	switch {
	case 2*odd > total:
		doubt = fmt.Sprintf("%d of the first %d have characters that the rules refuse, such as %s", odd, total, example)
	case 2*repeats > total && repeats > 1:
		doubt = fmt.Sprintf("%d of the first %d only repeat that word", repeats, total)
	default:
		return nil
	}
	if l.labels == nil {
		return optionError("this does not look like names: read as %s, %s. Save the names as CSV or a list, or give %s %[1]s to store these as they are",
			l.Format, doubt, optFormat)
	}
	return optionError("column %q does not look like names: %s. Choose another with %s, or give %[3]s %[1]q to store these as they are (the columns are %[4]s)",
		l.Column, doubt, optColumn, quoteAll(l.labels))
}

// refusedCharacter returns a character for which the rules refuse name, if there is one.
func refusedCharacter(rules *names.Rules, name string) string {
	_, v := rules.CheckKey(nil, name)
	if v == nil || v.Reason != names.BadCharacter && v.Reason != names.TooLong {
		return ""
	}
	// The rules do not look into a name that is too long, so each character is tried alone. No rules allow spaces.
	for _, c := range strings.TrimSuffix(shorten(name), "…") {
		if _, v := rules.CheckKey(nil, string(c)); unicode.IsSpace(c) || v != nil && v.Reason == names.BadCharacter {
			return string(c)
		}
	}
	return ""
}
