package namefile

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/dibs/dibs/names"
)

// null is how PostgreSQL and MySQL write one in text.
const null = `\N`

var (
	errOpenQuote  = errors.New("a quote is opened and never closed")
	errAfterQuote = errors.New(`text follows a closing quote; a quote within quotes is written ""`)
)

// splitter cuts the input into rows of cells, as in RFC 4180. It stands in for encoding/csv, which
// allocates for each row and has no bound on a row with an open quote.
type splitter struct {
	in        *input
	delimiter byte
	lenient   bool // a stray quote is only a character
	cells     []string
}

// split reads the next row, empty or not, into cells.
func (s *splitter) split() (line int64, err error) {
	in := s.in
	if in.text == "" {
		if err := in.more(); err != nil {
			return 0, err
		}
	}
	line = in.line
	s.cells = s.cells[:0]
	for at := 0; ; {
		text, end := in.text, at
		for text[end] == ' ' {
			end++
		}
		cell, quoted := "", text[end] == '"'
		if quoted {
			cell, end, err = s.quotedCell(end)
			switch misquoted := errors.Is(err, errOpenQuote) || errors.Is(err, errAfterQuote); {
			case misquoted && (s.lenient || s.delimiter == '\t'):
				// Many programs write tabs without quoting, so there a stray quote is only a character.
				quoted, end = false, at
			case misquoted:
				return line, fmt.Errorf("line %d: %w", line, err)
			case err != nil:
				return line, err
			}
			text = in.text
		}
		if !quoted {
			for delimiter, eol := s.delimiter, in.eol; text[end] != delimiter && text[end] != eol; {
				end++
			}
			cell = text[at:end]
		}
		if len(s.cells) == maxColumns {
			return line, fmt.Errorf("line %d has more than %d columns", line, maxColumns)
		}
		s.cells = append(s.cells, cell)
		if at = end + 1; text[end] == in.eol {
			in.text = text[at:]
			in.line++
			return line, nil
		}
	}
}

// maxColumns is four times what a spreadsheet holds.
const maxColumns = 1 << 16

// quotedCell reads the cell whose quote is at open, and returns the place of the delimiter or line end after it.
func (s *splitter) quotedCell(open int) (cell string, end int, err error) {
	in, doubled, lines := s.in, false, int64(0)
	for end = open + 1; ; end++ {
		if end == len(in.text) {
			if err := in.more(); errors.Is(err, io.EOF) {
				return "", 0, errOpenQuote
			} else if err != nil {
				return "", 0, err
			}
		}
		if c := in.text[end]; c == in.eol {
			lines++
		} else if c == '\t' && s.delimiter == '\t' && lines > 0 {
			return "", 0, errOpenQuote // or two stray quotes would swallow the rows between them
		} else if c == '"' {
			if in.text[end+1] != '"' {
				break
			}
			doubled = true
			end++
		}
	}
	text := in.text
	cell = text[open+1 : end]
	for end++; text[end] == ' ' || text[end] == '\r' && in.eol != '\r'; {
		end++
	}
	if text[end] != s.delimiter && text[end] != in.eol {
		return "", 0, errAfterQuote
	}
	if doubled {
		cell = strings.ReplaceAll(cell, `""`, `"`)
	}
	in.line += lines
	return cell, end, nil
}

// width is the number of cells up to the last that is not blank.
func width(cells []string) int {
	n := len(cells)
	for n > 0 && names.Trim(cells[n-1]) == "" {
		n--
	}
	return n
}

// table is CSV or TSV, after its header if it has one.
type table struct {
	splitter
	header      []string // nil if there is none
	name, owner int      // owner is -1 if there is none
	// A row has at least minCells cells and nothing after maxCells, or its columns may have shifted.
	minCells, maxCells int
}

func (t *table) next() (line int64, name, owner string, e *Export, err error) {
	for {
		if line, err = t.split(); err != nil {
			return line, "", "", nil, err
		}
		cells := t.cells
		if len(cells) < t.minCells || len(cells) > t.maxCells && width(cells) > t.maxCells {
			if width(cells) == 0 {
				continue
			}
			return line, "", "", nil, t.misfit(line)
		}
		name = cellText(cells[t.name])
		if name == "" && width(cells) == 0 {
			continue
		}
		if t.owner >= 0 {
			if owner = cellText(cells[t.owner]); owner == null {
				owner = ""
			}
		}
		switch {
		case name == null:
			return line, "", owner, nil, skipped("the name is null")
		case t.minCells > 1 && t.header != nil && t.repeatsHeader(name):
			return line, name, owner, nil, skipped("the row repeats the header")
		}
		return line, name, owner, nil, nil
	}
}

func (t *table) misfit(line int64) error {
	advice := "mend or remove the row"
	if len(t.cells) > t.maxCells {
		advice = fmt.Sprintf("a cell that holds %q must be in quotes", t.delimiter)
	}
	return fmt.Errorf("line %d has %s where the table has %d; %s", line, countCells(len(t.cells)), t.maxCells, advice)
}

func countCells(n int) string {
	if n == 1 {
		return "1 cell"
	}
	return fmt.Sprintf("%d cells", n)
}

func cellText(cell string) string { return names.Trim(strings.TrimPrefix(cell, "\uFEFF")) }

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
