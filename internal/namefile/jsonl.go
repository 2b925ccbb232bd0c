package namefile

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

// jsonRows makes rows of JSON objects and strings.
type jsonRows struct {
	options        Options
	known          *jsonColumns // nil until an object shows them
	columns        columns
	sawExport      bool
	fields, nested []field
}

// choose picks the columns, if the rows have any.
func (j *jsonRows) choose(known *jsonColumns) (err error) {
	if known.labels == nil {
		return nil
	}
	j.known = known
	j.columns, err = known.find(j.options)
	return err
}

func (j *jsonRows) layoutAs(format string) Layout {
	switch {
	case j.known != nil:
		return j.columns.layout(format, j.known.labels, j.options.Column != "")
	case j.sawExport:
		return Layout{Format: format, Column: "name", OwnerColumn: "owner"}
	}
	return Layout{Format: format, chosen: j.options.Format != ""}
}

// fill reads a valid JSON value into a row. unit is what row.Line counts.
func (j *jsonRows) fill(row *Row, text, unit string) error {
	err := j.parse(row, text)
	if err == nil {
		return nil
	}
	if _, skip := errors.AsType[skipped](err); skip {
		return err
	}
	return fmt.Errorf("%s %d: %w", unit, row.Line, err)
}

func (j *jsonRows) parse(row *Row, text string) (err error) {
	if text[0] != '{' {
		if text[0] != '"' && text != "null" {
			return errors.New("neither a JSON object nor a string")
		}
		return j.setName(row, text)
	}
	j.fields = cut(j.fields[:0], text)
	switch {
	case len(j.fields) == 0:
		return skipped("the row has no fields")
	case isOther(j.fields):
		j.sawExport, row.Export = true, &Export{Other: text}
		return nil
	case isExport(j.fields):
		j.sawExport = true
		row.Name, row.Owner, row.Export, err = parseExport(j.fields)
		return err
	case j.options.Column == "" && (j.known == nil || j.known.labels[j.columns.name] == "name") && value(j.fields, "key") != "" && value(j.fields, "state") != "":
		return optionError("state is %s, not held, claimed or cooling; if this file is not an export of dibs, give %s", excerpt(value(j.fields, "state")), optColumn)
	case j.known == nil:
		if err := j.choose(columnsOf(text)); err != nil {
			return err
		}
		if j.known == nil {
			return skipped("the row has no fields")
		}
	}
	if row.Owner, err = j.id(j.columns.owner, optOwnerColumn); err != nil {
		return err
	}
	if row.Scope, err = j.id(j.columns.scope, optScopeColumn); err != nil {
		return err
	}
	raw := j.lookup(j.columns.name)
	if raw == "" {
		return skipped(fmt.Sprintf("the row has no field %q", j.known.labels[j.columns.name]))
	}
	return j.setName(row, raw)
}

func (j *jsonRows) setName(row *Row, raw string) error {
	name, ok := scalar(raw)
	switch {
	case raw == "null", name != "" && name == j.options.Null:
		return errNullName
	case !ok:
		row.Name = excerpt(raw)
		return skipped("the name is neither text nor a number")
	}
	row.Name = name
	return nil
}

func (j *jsonRows) id(column int, option Option) (string, error) {
	if column < 0 {
		return "", nil
	}
	text, ok := scalar(j.lookup(column))
	switch {
	case !ok:
		return "", optionError("%q is neither text nor a number; choose another field with %s", j.known.labels[column], option)
	case text == j.options.Null:
		return "", nil
	}
	return text, nil
}

// lookup finds a column's value in the row, also under another spelling of its labels.
func (j *jsonRows) lookup(column int) (raw string) {
	fields := j.fields
	for depth, label := range j.known.all[column].path {
		if depth > 0 {
			j.nested = cut(j.nested[:0], raw)
			fields = j.nested
		}
		if raw = value(fields, label); raw != "" || j.known.all[column].exact {
			continue
		}
		label = plain(label)
		if i := slices.IndexFunc(fields, func(f field) bool { return plain(f.label) == label }); i >= 0 {
			raw = fields[i].value
		}
	}
	return raw
}

// jsonLines is one JSON object, or one JSON string, a line.
type jsonLines struct {
	jsonRows
	in      *input
	scratch []byte
}

func newJSONLines(in *input, o Options) (rowSource, error) {
	var rows []string
	for sample := in.sample(); len(rows) < sampleRows; {
		_, text, err := sample.nextLine()
		if err != nil || !json.Valid([]byte(text)) {
			break // the fault is reported in its turn
		}
		rows = append(rows, text)
	}
	j := &jsonLines{jsonRows: jsonRows{options: o}, in: in}
	return j, j.choose(columnsOf(rows...))
}

func (j *jsonLines) layout() Layout { return j.layoutAs(FormatJSONL) }

func (j *jsonLines) next(row *Row) error {
	line, text, err := j.in.nextLine()
	if err != nil {
		return err
	}
	row.Line, j.scratch = line, append(j.scratch[:0], text...)
	switch {
	case text[0] == '[' || text == "{":
		return optionError("line %d is not one whole object, as in JSON Lines; for a JSON document, give %s json", line, optFormat)
	case !json.Valid(j.scratch):
		return fmt.Errorf("line %d: not valid JSON: %w", line, json.Unmarshal(j.scratch, new(any)))
	}
	return j.fill(row, text, "line")
}
