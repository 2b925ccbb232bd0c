package namefile

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dibs/dibs/names"
)

// field is a member of a JSON object, with its value as written.
type field struct{ label, value string }

// jsonLines is one JSON object, or one JSON string, a line.
type jsonLines struct {
	in          *input
	options     Options
	name, owner string // the fields' labels; owner is empty if there is none
	fields      []field
	scratch     []byte
}

func newJSONLines(in *input, o Options) (rowSource, error) {
	j := &jsonLines{in: in, options: o}
	// Writers may leave out empty fields, so the labels come from many lines.
	var labels []string
	seen := map[string]bool{}
	sample := in.sample()
	for range sampleRows {
		_, text, err := sample.nextLine()
		if err != nil || j.parse(text) != nil {
			break // the fault is reported in its turn
		}
		if isExport(j.fields) {
			continue
		}
		for _, f := range j.fields {
			if !seen[plain(f.label)] {
				labels, seen[plain(f.label)] = append(labels, f.label), true
			}
		}
	}
	if labels == nil {
		return j, nil
	}
	return j, j.choose(labels)
}

func (j *jsonLines) choose(labels []string) error {
	name, owner, err := findColumns(labels, j.options)
	if err != nil {
		return err
	}
	if j.name = labels[name]; owner >= 0 {
		j.owner = labels[owner]
	}
	return nil
}

func (j *jsonLines) next() (line int64, name, owner string, e *Export, err error) {
	line, text, err := j.in.nextLine()
	if err != nil {
		return 0, "", "", nil, err
	}
	name, owner, e, err = j.row(text)
	if _, skip := errors.AsType[skipped](err); err != nil && !skip {
		return line, "", "", nil, fmt.Errorf("line %d: %w", line, err)
	}
	// Only an escape can bring a NUL, which the input has then not seen.
	j.in.sawNUL = true
	return line, name, owner, e, err
}

func (j *jsonLines) row(text string) (name, owner string, e *Export, err error) {
	if err := j.parse(text); err != nil {
		return "", "", nil, err
	}
	switch {
	case text[0] == '"':
		return unquote(text), "", nil, nil
	case len(j.fields) == 0:
		return "", "", nil, skipped("the line has no fields")
	case isExport(j.fields):
		return parseExport(j.fields)
	case j.options.Column == "" && (j.name == "" || j.name == "name") && value(j.fields, "key") != "" && value(j.fields, "state") != "":
		return "", "", nil, fmt.Errorf("state is %s, not held, claimed or cooling; if this file is not from dibs export, give --column", excerpt(value(j.fields, "state")))
	case j.name == "":
		labels := make([]string, len(j.fields))
		for i, f := range j.fields {
			labels[i] = f.label
		}
		if err := j.choose(labels); err != nil {
			return "", "", nil, err
		}
	}
	if j.owner != "" {
		var ok bool
		if owner, ok = scalar(j.lookup(j.owner)); !ok {
			return "", "", nil, fmt.Errorf("%q is neither text nor a number; choose another field with --owner-column, or %s", j.owner, NoOwner)
		}
	}
	raw := j.lookup(j.name)
	name, ok := scalar(raw)
	switch {
	case raw == "":
		err = skipped(fmt.Sprintf("the line has no field %q", j.name))
	case raw == "null":
		err = skipped("the name is null")
	case !ok:
		name, err = raw, skipped("the name is neither text nor a number")
	}
	return name, owner, nil, err
}

// lookup finds a field, also under another spelling of its label.
func (j *jsonLines) lookup(label string) string {
	if v := value(j.fields, label); v != "" {
		return v
	}
	label = plain(label)
	if i := slices.IndexFunc(j.fields, func(f field) bool { return plain(f.label) == label }); i >= 0 {
		return j.fields[i].value
	}
	return ""
}

// value is empty if there is no such field. Of two the last counts, as in most JSON readers.
func value(fields []field, label string) string {
	for _, f := range slices.Backward(fields) {
		if f.label == label {
			return f.value
		}
	}
	return ""
}

// scalar gives a string's text, a number's digits as written, so that long ids stay whole, and "" for null.
func scalar(raw string) (text string, ok bool) {
	switch {
	case raw == "" || raw == "null":
		return "", true
	case raw[0] == '"':
		return unquote(raw), true
	}
	return raw, raw[0] == '-' || '0' <= raw[0] && raw[0] <= '9'
}

// unquote needs a valid JSON string.
func unquote(raw string) string {
	if strings.IndexByte(raw, '\\') < 0 {
		return raw[1 : len(raw)-1]
	}
	var text string
	_ = json.Unmarshal([]byte(raw), &text) // cannot fail on a valid string
	return text
}

// parse has the library check the line, and then cuts it into fields, several times faster than decoding it.
func (j *jsonLines) parse(text string) error {
	j.fields, j.scratch = j.fields[:0], append(j.scratch[:0], text...)
	if text[0] == '[' || text == "{" {
		return errors.New(`JSON Lines has one whole object on each line; jq -c '.[]' makes that of an array`)
	}
	if !json.Valid(j.scratch) {
		return fmt.Errorf("not valid JSON: %w", json.Unmarshal(j.scratch, new(any)))
	}
	if text[0] == '"' || text == "null" {
		return nil
	}
	if text[0] != '{' {
		return errors.New("neither a JSON object nor a string")
	}
	var label string
	depth, start := 0, 1
	for i := 0; i < len(text); i++ {
		switch c := text[i]; c {
		case '"':
			for i++; text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
		case '{', '[':
			depth++
		case ':':
			if depth == 1 {
				label, start = unquote(names.Trim(text[start:i])), i+1
			}
		case ',', '}', ']':
			if depth == 1 && start > 1 {
				j.fields, start = append(j.fields, field{label, names.Trim(text[start:i])}), i+1
			}
			if c != ',' {
				depth--
			}
		}
	}
	return nil
}
