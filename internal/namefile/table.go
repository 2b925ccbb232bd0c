package namefile

import (
	"fmt"
	"strings"

	"github.com/dibs/dibs/names"
)

// table is CSV, TSV or escaped text, after its header if it has one.
type table struct {
	splitter
	columns
	options Options
	header  []string // nil if there is none
	// A row has at least minCells cells and nothing after maxCells, or its columns may have shifted.
	minCells, maxCells int
}

func (t *table) format() string {
	switch {
	case t.escaped:
		return FormatEscaped
	case t.delimiter == '\t':
		return FormatTSV
	}
	return FormatCSV
}

func (t *table) layout() Layout {
	chosen := t.options.Column != ""
	if t.header == nil && t.minCells == t.name+1 && t.owner < 0 && (!chosen || t.name == 0) {
		chosen = t.options.Format != "" // there was no other column to choose
	}
	return t.columns.layout(t.format(), t.header, chosen)
}

func (t *table) next(row *Row) (err error) {
	for {
		if row.Line, err = t.split(); err != nil {
			return err
		}
		cells := t.cells
		fits := len(cells) >= t.minCells && (len(cells) <= t.maxCells || width(cells) <= t.maxCells)
		if fits {
			row.Name = cellText(cells[t.name])
		}
		counts := len(cells) == 1 && !t.quoted[0] && isFooter(cells[0])
		switch {
		case row.Name == "" && width(cells) == 0:
		case counts && t.header != nil:
			return skipped("the row is psql's count of rows")
		case counts && t.options.Format == "":
			return errFooter(row.Line)
		case fits:
			return t.fill(row)
		default:
			return t.misfit(row.Line)
		}
	}
}

// fill completes a row whose name is still as the file has it.
func (t *table) fill(row *Row) error {
	written := row.Name
	if t.owner >= 0 {
		row.Owner = objectID(names.Trim(t.value(t.owner, cellText(t.cells[t.owner]))))
	}
	if t.scope >= 0 {
		scope := t.cells[t.scope]
		if !t.quoted[t.scope] {
			scope = strings.TrimSuffix(scope, "\r") // of the line's end
		}
		row.Scope = objectID(t.value(t.scope, scope))
	}
	row.Name = t.value(t.name, written)
	tabs := t.delimiter == '\t'
	switch {
	case row.Name == "" && written != "":
		return errNullName
	case written == nullWord && t.options.Null == "" && !t.quoted[t.name]:
		return optionError(`line %d: is NULL a null or a name? Give %s NULL if a null, or %[2]s '\N' if a name`, row.Line, optNull)
	case !t.in.plain && t.options.Format == "" && (looksEscaped(row.Name, tabs) || looksEscaped(row.Owner, tabs) || looksEscaped(row.Scope, tabs)):
		return errMaybeEscaped(row.Line, t.format())
	case t.minCells > 1 && t.header != nil && t.repeatsHeader(written):
		return skipped("the row repeats the header")
	}
	return nil
}

// value reads the text of a column's cell. A null is empty.
func (t *table) value(column int, text string) string {
	switch {
	case text == nullEscape, text == t.options.Null && (column != t.name || !t.quoted[column]):
		return ""
	case t.escaped && !t.in.plain:
		return unescape(text)
	}
	return text
}

func (t *table) misfit(line int64) error {
	found := fmt.Sprintf("line %d has %s where the table has %d", line, countCells(len(t.cells)), t.maxCells)
	switch {
	case !t.escaped && strings.Contains(strings.Join(t.cells, ""), `\`):
		return optionError("%s; if its backslashes are escapes, give %s escaped", found, optFormat)
	case len(t.cells) > t.maxCells:
		return fmt.Errorf("%s; a cell that holds %q must be in quotes", found, t.delimiter)
	}
	return fmt.Errorf("%s; mend or remove the row", found)
}

func (t *table) repeatsHeader(name string) bool {
	if name != t.header[t.name] {
		return false
	}
	for i, label := range t.header[:t.minCells] {
		if cellText(t.cells[i]) != label {
			return false
		}
	}
	return true
}

// width is the number of cells up to the last that is not blank.
func width(cells []string) int {
	n := len(cells)
	for n > 0 && names.Trim(cells[n-1]) == "" {
		n--
	}
	return n
}

func countCells(n int) string {
	if n == 1 {
		return "1 cell"
	}
	return fmt.Sprintf("%d cells", n)
}

func cellText(cell string) string { return names.Trim(strings.TrimPrefix(cell, "\uFEFF")) }
