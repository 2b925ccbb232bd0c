package namefile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// The layout is worked out from the first sampleRows rows, as far as they start within about sampleBytes.
const (
	sampleRows   = 100
	sampleBytes  = 256 << 10
	maxTitleRows = 10
)

// detect works out the format, and leaves in at the first row of data.
func detect(in *input, o Options, extension string) (rows rowSource, err error) {
	start, _ := in.source.Peek(sampleBytes) // a fault comes again in its turn
	isJSON := o.Format == FormatJSON || o.Format == "" && (extension == ".json" || jsonStart.Match(start))
	isLines := o.Format == FormatJSONL ||
		o.Format == "" && (extension == ".jsonl" || extension == ".ndjson") && !bytes.HasPrefix(start, []byte("["))
	if isJSON && !isLines {
		if shape := shapeOf(start); shape != lines {
			return newDocument(in, o, shape)
		}
	}
	cutShort := in.fill()
	_, first, _ := in.sample().nextLine()
	switch {
	case o.Format == FormatList && o.givesColumns():
		return nil, optionError("a list has no columns; drop %s list, or the options for columns", optFormat)
	case o.Format == FormatList, first == "" && cutShort != nil:
		return list{in, false, o.Null}, nil
	case o.Format == "" && strings.Count(in.text, "\x00") >= max(1, strings.Count(in.text, string(in.eol))-1):
		return nil, optionError("the rows or cells end in NUL characters; save them as CSV, or give the input's %s", optFormat)
	case isJSON || isLines:
		rows, err = newJSONLines(in, o)
	default:
		rows, err = detectTable(in, o, o.Format != "" || extension == ".csv" || extension == ".tsv")
	}
	if err != nil && cutShort != nil && !errors.Is(cutShort, io.EOF) {
		return nil, cutShort // which may be the cause
	}
	return rows, err
}

// sampleRow is a row that is not empty.
type sampleRow struct {
	line       int64
	cells      []string // trimmed
	filled     int      // how many are not blank
	afterBlank bool
}

func (row sampleRow) text() string { return strings.Join(row.cells, "") }

// reading is the first rows as one delimiter cuts them, and the table that they would start.
type reading struct {
	table
	rows    []sampleRow
	cut     int // how many rows the delimiter cuts
	wide    int // how many have more than one cell that is not blank
	inQuote int // how many start with a quoted cell
	at      int // the header's row, or -1
}

var quotedRows = regexp.MustCompile(`^([^\n]*\t)?"[^\n]*"(\t[^\n]*)?\r?\n(\s*$|([^\n]*\t)?")`)

func read(in *input, o Options, delimiter byte) (*reading, error) {
	s := splitter{in: in, delimiter: delimiter, escaped: o.Format == FormatEscaped}
	// Only INTO OUTFILE quotes cells between tabs, and then in every row.
	s.noQuotes = s.escaped && delimiter == '\t' && !quotedRows.MatchString(in.text)
	r := &reading{table: table{splitter: s, options: o}}
	s.in, s.lenient = in.sample(), true
	for afterBlank := false; len(r.rows) < sampleRows; {
		line, err := s.split()
		if err != nil && !errors.Is(err, io.EOF) && len(r.rows) == 0 {
			return nil, err
		} else if err != nil {
			break
		}
		row := sampleRow{line: line, afterBlank: afterBlank}
		for _, cell := range s.cells {
			row.cells = append(row.cells, cellText(cell))
			row.filled += min(len(cellText(cell)), 1)
		}
		afterBlank = row.filled == 0
		if afterBlank {
			continue
		}
		r.rows, r.cut, r.wide = append(r.rows, row), r.cut+min(len(row.cells)-1, 1), r.wide+min(row.filled-1, 1)
		if s.quoted[0] {
			r.inQuote++
		}
	}
	r.at = r.findHeader()
	return r, nil
}

// most reports whether n is at least half of the rows, so that neither a title nor one odd name decides.
func (r *reading) most(n int) bool { return n > 0 && 2*n >= len(r.rows) }

// beats reports whether r's delimiter is likelier than that of an earlier reading.
func (r *reading) beats(other *reading) bool {
	switch {
	case other.delimiter == '\t' && !other.most(other.cut) && !r.most(r.cut):
		return !r.escaped && r.cut >= other.cut // in one column of escaped text, a comma is only a character
	case r.cut != other.cut || r.cut == 0:
		return r.cut > other.cut
	}
	// Both cut every row, as in 1;alice;3,50. The first to come wins, but a tab is seldom part of a cell.
	first := other.rows[0].cells[0]
	return other.inQuote == 0 && strings.IndexByte(first, r.delimiter) >= 0 && (other.delimiter != '\t' || strings.Contains(first, `"`))
}

// findHeader finds the fullest header that has only titles above it. A title has fewer cells, or stands apart.
func (r *reading) findHeader() int {
	best, fullest := -1, 0
	for i, row := range r.rows {
		belowTitles := row.filled > fullest || row.afterBlank && i <= maxTitleRows
		if belowTitles && len(row.cells) > 1 && (best < 0 || row.filled > r.rows[best].filled) && isHeader(row.cells, r.options.Column) {
			best = i
		}
		fullest = max(fullest, row.filled)
	}
	return best
}

// isHeader tells labels from a row of data that has a word such as user or nick in it.
func isHeader(cells []string, given string) bool {
	found := nameRole.matches(cells, given)
	if found == nil || given != "" {
		return found != nil
	}
	strong := !slices.Contains(weakLabels, plain(cells[found[0]]))
	second := slices.ContainsFunc(slices.Concat(cells[:found[0]], cells[found[0]+1:]), isLabel)
	if data := slices.IndexFunc(cells, isData); data >= 0 {
		return data > 0 && strong && second // as in id,username,2024
	}
	return strong || second
}

// isData matches numbers, ids, dates, addresses and nulls.
func isData(cell string) bool {
	digits := countDigits(cell)
	return digits > 4 || digits > 0 && !strings.ContainsFunc(cell, unicode.IsLetter) ||
		strings.Index(cell, "@") > 0 || cell == nullEscape || cell == nullWord
}

func isLabel(text string) bool {
	return nameRole.isUsual(text) || ownerRole.isUsual(text) || slices.Contains(otherLabels, plain(text))
}

// detectTable tells a table from a list. declared says that the extension or an option calls it a table.
func detectTable(in *input, o Options, declared bool) (rowSource, error) {
	delimiters := "\t,;|"
	if o.Format == FormatTSV {
		delimiters = "\t"
	}
	var headed, best *reading
	for _, delimiter := range []byte(delimiters) {
		r, err := read(in, o, delimiter)
		if err != nil {
			return nil, err
		}
		if r.at >= 0 && r.rows[r.at].filled > 1 && (headed == nil || r.rows[r.at].filled > headed.rows[headed.at].filled) {
			headed = r
		}
		if best == nil || r.beats(best) {
			best = r
		}
	}
	if line := best.forScreen(headed != nil); line > 0 && o.Format == "" {
		return nil, optionError("line %d looks like what a database's client prints for the screen; save the result alone as CSV, or give %s list if each line is one name",
			line, optFormat)
	}
	switch r, h := best, headed; {
	case len(r.rows) == 0: // only empty cells so far
		return r.single(0), nil
	case isNumber(o.Column):
		return r.numbered()
	// Within a list, one odd line such as "login,x" is a name.
	case h != nil && (declared || h.at == 0 || h.at+1 < len(h.rows) && len(h.rows[h.at+1].cells) > 1 || h.most(h.cut)):
		return h.headed(h.at)
	case !r.most(r.wide):
		return r.oneColumn(declared)
	case r.at >= 0: // its other columns have no labels
		return r.headed(r.at)
	}
	row := best.rows[slices.IndexFunc(best.rows, func(row sampleRow) bool { return row.filled > 1 })]
	problem := "does not look like a header that has a column such as username"
	if o.Column != "" {
		problem = fmt.Sprintf("is no header that has the column %q", o.Column)
	}
	return nil, optionError("line %d %s (its cells are %s). Give %s the header of the names, or their column's number if the table has no header; if each line is one name, give %s list",
		row.line, problem, quoteAll(row.cells), optColumn, optFormat)
}

// forScreen returns a line that is no row of data, or 0. Above a header of several cells, such lines do no harm.
func (r *reading) forScreen(headed bool) int64 {
	for i, row := range r.rows {
		first := r.rows[0].cells
		// In psql's expanded output each record has a line for each column, and starts with the same label.
		expanded := r.delimiter == '|' && row.afterBlank && len(first) == 2 && row.cells[0] == first[0] && !slices.Equal(row.cells, first)
		if expanded || !headed && (i == 0 && chatter.MatchString(row.text()) || i < 2 && ruler.MatchString(row.text())) {
			return row.line
		}
	}
	return 0
}

// headed is the table below row at.
func (r *reading) headed(at int) (_ rowSource, err error) {
	t, header := r.table, r.rows[at]
	if at+1 < len(r.rows) && ruler.MatchString(r.rows[at+1].text()) {
		return nil, fmt.Errorf("line %d is a ruler, as in a table that was drawn for the screen; save the table as CSV", r.rows[at+1].line)
	}
	t.header, t.minCells, t.maxCells = header.cells, width(header.cells), len(header.cells)
	if t.columns, err = findColumns(header.cells, t.options); err != nil {
		return nil, fmt.Errorf("line %d: %w", header.line, err)
	}
	t.minCells = max(t.minCells, t.name+1, t.owner+1, t.scope+1)
	for t.in.line <= header.line && err == nil {
		_, err = t.split()
	}
	return &t, err
}

// numbered is a table without a header.
func (r *reading) numbered() (_ rowSource, err error) {
	t, first := r.table, r.rows[0]
	t.minCells, t.maxCells = len(first.cells), len(first.cells)
	if t.columns, err = numberedColumns(len(first.cells), t.options); err != nil {
		return nil, err
	}
	if label := first.cells[t.name]; t.options.Format == "" && isLabel(label) && !slices.ContainsFunc(first.cells, isData) {
		return nil, optionError("line %d: is %q a header or a name? Give %s %[2]q if a header, or add %[4]s %[5]s if a name", first.line, label, optColumn, optFormat, t.format())
	}
	return &t, nil
}

// single is a table without a header, whose only text is in one column.
func (r *reading) single(column int) rowSource {
	t := r.table
	t.columns, t.minCells, t.maxCells = columns{column, -1, -1}, column+1, column+1
	return &t
}

// call is the header that clients give a computed column.
var call = regexp.MustCompile(`^(\w+\(.*\)|lower|\?column\?)$`)

// oneColumn settles the hard case: here a header looks like any name, and a name may look like a header.
func (r *reading) oneColumn(declared bool) (rowSource, error) {
	o := r.options
	titled := true // every row so far reads like a title
	for i, row := range r.rows[:min(len(r.rows), maxTitleRows)] {
		text := row.text()
		words := strings.Fields(text)
		titled = titled || row.afterBlank && i <= 2
		sure := declared && titled && !slices.Contains(weakLabels, plain(text))
		switch hasNames := row.filled == 1 && nameRole.matches(row.cells, o.Column) != nil; {
		case hasNames && (o.Column != "" || sure):
			return r.headed(i)
		case o.Column == "" && (hasNames && (titled || declared && i == 1) || i == 0 && (isLabel(text) || call.MatchString(text))):
			return nil, optionError("line %d: is %q a header or a name? Give %s %[2]q if a header, or %[4]s list if a name", row.line, text, optColumn, optFormat)
		case i == 0 && len(words) > 1 && nameRole.matches(words, "") != nil && ownerRole.matches(words, "") != nil:
			return nil, optionError("line %d looks like the header of columns that are lined up with spaces; save the table as CSV, or give %s list if each line is one name", row.line, optFormat)
		}
		titled = titled && (row.filled > 1 || strings.ContainsAny(text, " :#="))
	}
	if o.givesColumns() {
		if _, err := findColumns(r.rows[0].cells, o); err != nil {
			return nil, err
		}
	}
	if !declared && !r.most(r.cut) && (!r.most(r.inQuote) || r.inQuote == 1 && len(r.rows) > 1) {
		return list{r.in, true, o.Null}, nil
	}
	return r.single(slices.IndexFunc(r.rows[0].cells, func(cell string) bool { return cell != "" })), nil
}
