package namefile

import (
	"encoding/csv"
	"io"
	"strconv"
	"strings"

	"github.com/dibs/dibs/names"
)

// Report writes an import's collisions and skipped rows as CSV that a spreadsheet opens safely.
type Report struct{ w *csv.Writer }

// NewReport starts a report with its header. Errors in writing come from Write and Flush.
func NewReport(w io.Writer) *Report {
	r := &Report{csv.NewWriter(w)}
	// Without the byte-order mark Excel would misread every name beyond ASCII.
	_ = r.w.Write([]string{"\uFEFFline", "kind", "name", "owner", "detail"})
	return r
}

// Write adds a row.
func (r *Report) Write(line int64, kind, name, owner, detail string) error {
	return r.w.Write([]string{strconv.FormatInt(line, 10), asText(kind), asText(name), asText(owner), asText(detail)})
}

// Flush writes what is buffered, and returns the first error in writing.
func (r *Report) Flush() error {
	r.w.Flush()
	return r.w.Error()
}

// asText puts an apostrophe before what a spreadsheet would run as a formula, and makes a NUL visible.
func asText(cell string) string {
	if text := names.Trim(cell); text != "" && strings.IndexByte("=+-@", text[0]) >= 0 {
		cell = "'" + cell
	}
	return strings.ReplaceAll(cell, "\x00", "␀")
}
