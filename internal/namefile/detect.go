package namefile

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// The layout is judged by the first sampleRows rows, as far as they start within about sampleBytes.
const (
	sampleRows  = 100
	sampleBytes = 256 << 10
)

// detect works out the format, and leaves in at the first row of data.
func detect(in *input, o Options, extension string) (rowSource, error) {
	err := in.more()
	for ; err == nil; err = in.more() {
		// Blank lines go at once, so that any number of them leave room for the sample.
		blank := len(in.text) - len(strings.TrimLeft(in.text, "\r\n"))
		in.line, in.text = in.lineAfter(in.text[:blank]), in.text[blank:]
		if len(in.text) >= sampleBytes {
			break
		}
	}
	_, first, _ := in.sample().nextLine()
	if first == "" && err != nil {
		return list{in}, nil // which reports the end, or the fault
	}

	var rows rowSource
	var layoutErr error
	switch {
	case o.Format == FormatList && (o.Column != "" || o.givesOwner()):
		return nil, errors.New("a list has no columns; drop --format list, or --column and --owner-column")
	case o.Format == FormatList:
		return list{in}, nil
	case o.Format == FormatJSONL, o.Format == "" && (isJSON(first, extension) || mostLines(in, isJSONObject)):
		rows, layoutErr = newJSONLines(in, o)
	default:
		rows, layoutErr = detectTable(in, o, o.Format != "" || extension == ".csv" || extension == ".tsv")
	}
	if layoutErr != nil && err != nil && !errors.Is(err, io.EOF) {
		return nil, err // the fault cut the sample short, so it may be the cause
	}
	return rows, layoutErr
}

func isJSON(first, extension string) bool {
	if extension == ".jsonl" || extension == ".ndjson" || extension == ".json" {
		return true
	}
	if first == "" || first[0] != '{' && first[0] != '[' {
		return false
	}
	rest := strings.TrimLeft(first, "[{ \t")
	return rest == "" || rest[0] == '"' || first == "{}" || first == "[]"
}

func isJSONObject(line string) bool { return line[0] == '{' && json.Valid([]byte(line)) }

func isQuoted(line string) bool { return len(line) > 1 && line[0] == '"' && line[len(line)-1] == '"' }

// mostLines reports whether at least half of the first lines are of a kind, so that neither a title nor
// one odd name decides.
func mostLines(in *input, is func(line string) bool) bool {
	s, lines, hits := in.sample(), 0, 0
	for ; lines < sampleRows; lines++ {
		_, text, err := s.nextLine()
		if err != nil {
			break
		}
		if is(text) {
			hits++
		}
	}
	return hits > 1 && 2*hits >= lines || hits > 0 && hits == lines
}

// sampleRow is a row that is not empty.
type sampleRow struct {
	line       int64
	cells      []string // trimmed
	filled     int      // how many are not blank
	afterBlank bool
}

// reading is the first rows as one delimiter cuts them.
type reading struct {
	delimiter byte
	rows      []sampleRow
	cut       int // how many rows the delimiter cuts
	tooWide   bool
}

func read(in *input, delimiter byte) reading {
	r, s := reading{delimiter: delimiter}, splitter{in: in.sample(), delimiter: delimiter, lenient: true}
	afterBlank := false
	for len(r.rows) < sampleRows {
		line, err := s.split()
		if err != nil {
			r.tooWide = !errors.Is(err, io.EOF)
			break
		}
		row := sampleRow{line: line, afterBlank: afterBlank}
		for _, cell := range s.cells {
			if row.cells = append(row.cells, cellText(cell)); cellText(cell) != "" {
				row.filled++
			}
		}
		if afterBlank = row.filled == 0; afterBlank {
			continue
		}
		r.rows = append(r.rows, row)
		if len(row.cells) > 1 {
			r.cut++
		}
	}
	return r
}

func (r reading) isTable() bool { return r.cut > 0 && 2*r.cut >= len(r.rows) }

// header finds the fullest row that has the names' column and only titles above it, or returns -1.
// A title has fewer cells than the header, or stands apart from it.
func (r reading) header(column string) int {
	best, fullest := -1, 0
	for i, row := range r.rows {
		standsApart := row.afterBlank && i <= maxTitleRows && !slices.ContainsFunc(row.cells, isNumber)
		if (row.filled > fullest || standsApart) && (best < 0 || row.filled > r.rows[best].filled) &&
			nameRole.matches(row.cells, column) != nil {
			best = i
		}
		fullest = max(fullest, row.filled)
	}
	return best
}

const maxTitleRows = 10

func isNumber(cell string) bool { return cell != "" && strings.Trim(cell, "0123456789") == "" }

// detectTable tells a table from a list. declared says that the extension or --format calls it a table.
func detectTable(in *input, o Options, declared bool) (rowSource, error) {
	delimiters := ",;\t|"
	if o.Format == FormatTSV {
		delimiters = "\t"
	}
	var headed, mostCut reading
	at := -1
	for _, delimiter := range []byte(delimiters) {
		r := read(in, delimiter)
		if r.tooWide && len(r.rows) == 0 {
			return nil, fmt.Errorf("the first row has more than %d columns", maxColumns)
		}
		if i := r.header(o.Column); i >= 0 && r.rows[i].filled > 1 && (at < 0 || r.rows[i].filled > headed.rows[at].filled) {
			headed, at = r, i
		}
		if mostCut.delimiter == 0 || r.cut > mostCut.cut {
			mostCut = r
		}
	}
	if _, numbered := columnNumber(o.Column); numbered && len(mostCut.rows) > 0 {
		return numberedTable(in, o, mostCut)
	}
	// Within a list, one odd line such as "user,1" is a name.
	if at >= 0 && (declared || at == 0 || at+1 < len(headed.rows) && len(headed.rows[at+1].cells) > 1 || headed.isTable()) {
		return headedTable(in, o, headed, at)
	}
	r := mostCut
	wide := 0
	for _, row := range r.rows {
		wide += min(row.filled-1, 1)
	}
	if wide == 0 || 2*wide < len(r.rows) {
		return oneColumn(in, o, r, declared)
	}
	if at = r.header(o.Column); at >= 0 && len(r.rows[at].cells) > 1 {
		return headedTable(in, o, r, at) // its other columns have no labels
	}
	row := r.rows[slices.IndexFunc(r.rows, func(row sampleRow) bool { return row.filled > 1 })]
	_, _, err := findColumns(row.cells, o)
	if err == nil {
		err = errors.New("the rows above the header do not look like a title")
	}
	return nil, fmt.Errorf("line %d: %w. If the table has no header, give --column a number; if each line is one name, give --format list", row.line, err)
}

func headedTable(in *input, o Options, r reading, at int) (rowSource, error) {
	header := r.rows[at]
	if at+1 < len(r.rows) && isRuler(r.rows[at+1].cells) {
		return nil, fmt.Errorf("line %d is a ruler, as in a table that was drawn for the screen; save the table as CSV, such as with psql --csv", r.rows[at+1].line)
	}
	t := &table{splitter: splitter{in: in, delimiter: r.delimiter}, header: header.cells,
		minCells: width(header.cells), maxCells: len(header.cells)}
	var err error
	if t.name, t.owner, err = findColumns(header.cells, o); err != nil {
		return nil, fmt.Errorf("line %d: %w", header.line, err)
	}
	for in.line <= header.line && err == nil {
		_, err = t.split()
	}
	return t, err
}

func isRuler(cells []string) bool {
	text := strings.Join(cells, "")
	return strings.Contains(text, "----") && strings.Trim(text, "-+: ") == ""
}

// numberedTable has no header.
func numberedTable(in *input, o Options, r reading) (rowSource, error) {
	first := r.rows[0]
	t := &table{splitter: splitter{in: in, delimiter: r.delimiter}, owner: -1, minCells: len(first.cells), maxCells: len(first.cells)}
	t.name, _ = columnNumber(o.Column)
	if o.givesOwner() {
		var ok bool
		if t.owner, ok = columnNumber(o.OwnerColumn); !ok {
			return nil, errors.New("--column is a number, for a table without a header, so --owner-column must be one too")
		}
	}
	if last := max(t.name, t.owner); last >= len(first.cells) {
		return nil, fmt.Errorf("line %d has %s, so there is no column %d", first.line, countCells(len(first.cells)), last+1)
	}
	if label := first.cells[t.name]; o.Format == "" && isLabel(label) {
		return nil, fmt.Errorf("line %d: is %q a header or a name? Give --column %[2]q if a header, or add --format csv if a name", first.line, label)
	}
	return t, nil
}

func isLabel(text string) bool {
	labels := []string{text}
	return nameRole.matches(labels, "") != nil || ownerRole.matches(labels, "") != nil || slices.Contains(otherLabels, plain(text))
}

// isSurelyLabel leaves out the labels that are also common names, such as nick: to take one for the
// header would lose the names above it.
func isSurelyLabel(text string) bool {
	return slices.Contains(nameRole.usual[0], plain(text)) || plain(text) == "name"
}

// oneColumn settles the hard case: here a header looks like any name, and a name may look like a header.
func oneColumn(in *input, o Options, r reading, declared bool) (rowSource, error) {
	if len(r.rows) == 0 { // only empty cells so far
		return &table{splitter: splitter{in: in, delimiter: r.delimiter}, owner: -1, minCells: 1, maxCells: 1}, nil
	}
	titled := true // every row so far reads like a title
	for i, row := range r.rows[:min(len(r.rows), maxTitleRows)] {
		text := strings.Join(row.cells, "")
		titled = titled || row.afterBlank && i <= 2
		switch hasNames := nameRole.matches(row.cells, o.Column) != nil; {
		case hasNames && row.filled == 1 && (o.Column != "" || declared && titled && (i == 0 || isSurelyLabel(text))):
			return headedTable(in, o, r, i)
		case o.Column == "" && (hasNames && (titled || declared && i == 1) || i == 0 && isLabel(text)):
			return nil, fmt.Errorf("line %d: is %q a header or a name? Give --column %[2]q if a header, or --format list if a name", row.line, text)
		case i == 0 && isSpacedHeader(text):
			return nil, fmt.Errorf("line %d looks like the header of columns that are lined up with spaces; save the table as CSV, or give --format list if each line is one name", row.line)
		}
		titled = titled && (row.filled > 1 || strings.ContainsAny(text, " :#="))
	}
	if o.Column != "" || o.givesOwner() {
		if _, _, err := findColumns(r.rows[0].cells, o); err != nil {
			return nil, err
		}
	}
	if !declared && !r.isTable() && !mostLines(in, isQuoted) {
		return list{in}, nil
	}
	column := slices.IndexFunc(r.rows[0].cells, func(cell string) bool { return cell != "" })
	return &table{splitter: splitter{in: in, delimiter: r.delimiter}, name: column, owner: -1, minCells: column + 1, maxCells: column + 1}, nil
}

func isSpacedHeader(text string) bool {
	words := strings.Fields(text)
	return len(words) > 1 && nameRole.matches(words, "") != nil && ownerRole.matches(words, "") != nil
}
