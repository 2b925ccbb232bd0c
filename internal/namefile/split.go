package namefile

import (
	"errors"
	"fmt"
	"io"
	"strings"
)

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
	escaped   bool // a backslash protects the next character; cells keep their backslashes
	noQuotes  bool
	cells     []string
	quoted    []bool // for each cell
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
	s.cells, s.quoted = s.cells[:0], s.quoted[:0]
	for at := 0; ; {
		text, end := in.text, at
		for text[end] == ' ' {
			end++
		}
		cell, quoted := "", text[end] == '"' && !s.noQuotes
		if quoted {
			cell, end, err = s.quotedCell(end)
			switch misquoted := errors.Is(err, errOpenQuote) || errors.Is(err, errAfterQuote); {
			case misquoted && (s.lenient || s.delimiter == '\t'):
				// Many programs write tabs without quoting, so there a stray quote is only a character.
				quoted, end = false, at
			case misquoted && !s.escaped && strings.Contains(in.text[at:min(at+sampleBytes, len(in.text))], `\"`):
				return line, optionError(`line %d: %v. If it is written \", give %s escaped`, line, err, optFormat)
			case misquoted:
				return line, fmt.Errorf("line %d: %w", line, err)
			case err != nil:
				return line, err
			}
			text = in.text
		}
		switch {
		case quoted:
		case s.escaped:
			if end, err = s.escapedCell(end); err != nil {
				return line, err
			}
			text = in.text
			cell = text[at:end]
		default:
			for delimiter, eol := s.delimiter, in.eol; text[end] != delimiter && text[end] != eol; {
				end++
			}
			cell = text[at:end]
		}
		if len(s.cells) == maxColumns {
			return line, fmt.Errorf("line %d has more than %d columns", line, maxColumns)
		}
		s.cells, s.quoted = append(s.cells, cell), append(s.quoted, quoted)
		if at = end + 1; text[end] == in.eol {
			in.text = text[at:]
			in.line++
			return line, nil
		}
	}
}

// maxColumns is four times what a spreadsheet holds.
const maxColumns = 1 << 16

// escapedCell returns the place of the first delimiter or line end, from end on, that no backslash protects.
func (s *splitter) escapedCell(end int) (int, error) {
	in := s.in
	for ; in.text[end] != s.delimiter && in.text[end] != in.eol; end++ {
		if in.text[end] != '\\' {
			continue
		}
		end++
		if in.text[end] == '\r' && in.eol != '\r' && in.text[end+1] == in.eol {
			end++
		}
		if end+1 == len(in.text) {
			if err := in.more(); errors.Is(err, io.EOF) {
				return 0, fmt.Errorf("line %d ends in a backslash, and nothing follows", in.line)
			} else if err != nil {
				return 0, err
			}
		}
		if in.text[end] == in.eol {
			in.line++
		}
	}
	return end, nil
}

// quotedCell reads the cell whose quote is at open, and returns the place of the delimiter or line end after it.
func (s *splitter) quotedCell(open int) (cell string, end int, err error) {
	in, doubled, lines := s.in, false, int64(0)
scan:
	for end = open + 1; ; end++ {
		if end == len(in.text) {
			if err := in.more(); errors.Is(err, io.EOF) {
				return "", 0, errOpenQuote
			} else if err != nil {
				return "", 0, err
			}
		}
		switch c := in.text[end]; {
		case c == in.eol:
			lines++
		case c == '\\' && s.escaped:
			end++
			if in.text[end] == in.eol {
				lines++
			}
		case c == '\t' && s.delimiter == '\t' && lines > 0:
			return "", 0, errOpenQuote // or two stray quotes would swallow the rows between them
		case c == '"' && in.text[end+1] != '"':
			break scan
		case c == '"':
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
