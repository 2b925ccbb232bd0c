package namefile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
)

// shape is where the rows of a JSON input are.
type shape int

const (
	lines    shape = iota // one a line
	sequence              // one after another, each over several lines
	arrays                // in an array, which may be inside objects
)

const (
	// maxHeldBytes of an array are kept while a likelier one may still follow.
	maxHeldBytes = 4 << 20
	maxDepth     = 100
)

// jsonStart leaves out names such as [clan]sam and {x}.
var jsonStart = regexp.MustCompile(`^\s*[\[{][\[{\s]*("|[\]}]\s*$|[\]}]\s*[,\[\]{]|null\s*[,\]]|$)`)

var usersKeys = []string{"users", "accounts", "members", "usernames", "logins", "handles", "names"}

// shapeOf judges by the input's first value.
func shapeOf(start []byte) shape {
	start = bytes.TrimSpace(start)
	if len(start) == 0 || start[0] != '{' && start[0] != '[' {
		return lines
	}
	var first json.RawMessage
	if start[0] == '[' || json.NewDecoder(bytes.NewReader(start)).Decode(&first) != nil {
		return arrays
	}
	c := columnsOf(string(first))
	logins, alone := c.logins(), len(first) == len(start)
	isUser := logins != nil && !c.all[logins[0]].inArray && !c.all[logins[0]].parent
	holdsUsers := slices.ContainsFunc(cut(nil, string(first)), func(f field) bool { return f.value[0] == '[' && plain(f.label) == "users" })
	holdsObjects := slices.ContainsFunc(c.all, func(c jsonColumn) bool {
		return c.inArray && (c.parent || slices.Contains(usersKeys, plain(c.path[len(c.path)-2])))
	})
	switch {
	case holdsUsers && (alone || !isUser), holdsObjects && alone && !isUser:
		return arrays
	case bytes.ContainsAny(first, "\r\n"):
		return sequence
	}
	return lines
}

// document streams the rows of a JSON text that need not have lines. It counts rows instead.
type document struct {
	jsonRows
	in      *input
	decoder *json.Decoder
	shape   shape
	given   Options // with any array's path still before the columns
	raw     json.RawMessage
	fetched int64 // bytes that the decoder has taken

	keys    []string // lead to the value that comes next
	wantKey bool
	inArray bool

	path  string   // of the array that was chosen
	held  []string // its rows that were read ahead
	count int64
}

func newDocument(in *input, o Options, s shape) (_ rowSource, err error) {
	d := &document{jsonRows: jsonRows{options: o}, in: in, shape: s, given: o, inArray: s == sequence}
	in.plain = false // the decoder reads past it
	d.decoder = json.NewDecoder(d)
	d.decoder.UseNumber()
	if s == arrays {
		err = d.findArray()
	} else {
		d.held, err = d.hold(nil, sampleRows)
	}
	if err != nil {
		return nil, err
	}
	return d, d.choose(columnsOf(d.held[:min(len(d.held), sampleRows)]...))
}

// Read feeds the decoder, which would otherwise buffer a value of any size.
func (d *document) Read(p []byte) (int, error) {
	if d.fetched-d.decoder.InputOffset() > MaxRow {
		return 0, fmt.Errorf("a value is longer than %d MiB", MaxRow>>20)
	}
	n, err := d.in.source.Read(p)
	d.fetched += int64(n)
	return n, err
}

func (d *document) layout() Layout {
	l := d.layoutAs(FormatJSON)
	if d.path != "" {
		l.Column = strings.TrimSuffix(d.path+"."+l.Column, ".")
	}
	return l
}

// candidate is the start of an array that has names.
type candidate struct {
	path    string
	rows    []string
	options Options // for its rows
	sure    bool    // it holds users, not roles or groups
}

// findArray stops in the array of users. One whose rows merely have names will do only if there is no other.
func (d *document) findArray() error {
	var paths []string
	var only candidate
	for {
		c, err := d.nextCandidate()
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil && !c.sure {
			c.rows, err = d.hold(c.rows, maxHeldBytes)
		}
		if err != nil {
			return err
		}
		if c.sure || d.inArray {
			d.path, d.held, d.options = c.path, c.rows, c.options
			return nil
		}
		only, paths = c, append(paths[:min(len(paths), sampleRows)], c.path)
	}
	switch {
	case len(paths) > 1:
		return errWhichArray(paths)
	case paths == nil:
		return optionError("the document holds no array of users; give %s the array's path and the field, such as people.handle, or give %s jsonl if each line is a user", optColumn, optFormat)
	}
	d.path, d.held, d.options = only.path, only.rows, only.options
	return nil
}

func errWhichArray(paths []string) error {
	return optionError("the arrays %s could each hold the users; give %s the array's path and the field, such as %q",
		quoteAll(paths), optColumn, excerpt(paths[len(paths)-1])+".username")
}

// nextCandidate leaves the present array, and reads the start of the next that has names.
func (d *document) nextCandidate() (c candidate, err error) {
	for {
		for d.inArray {
			if _, err := d.element(); err != nil {
				return c, err
			}
		}
		if err := d.enterArray(); err != nil {
			return c, err
		}
		c = candidate{path: strings.Join(d.keys, "."), options: d.given}
		if c.rows, err = d.hold(nil, sampleRows); err != nil {
			return c, err
		}
		o := &c.options
		for _, column := range []*string{&o.Column, &o.OwnerColumn, &o.ScopeColumn} {
			if n := len(c.path) + 1; len(*column) > n && strings.EqualFold((*column)[:n], c.path+".") {
				*column = (*column)[n:]
			}
		}
		known := columnsOf(c.rows...)
		hasNames := nameRole.matches(known.labels, o.Column) != nil
		hasLogins := known.logins() != nil && (hasNames || o.Column == "" && !known.all[known.logins()[0]].inArray)
		ofUsers := len(d.keys) > 0 && slices.Contains(usersKeys, plain(d.keys[len(d.keys)-1])) && (hasNames || !strings.Contains(o.Column, "."))
		c.sure = len(d.keys) == 0 || o.Column != d.given.Column || hasLogins || ofUsers && len(d.keys) <= 2
		if c.sure || hasNames && (len(d.keys) <= 2 || o.Column != "") {
			return c, nil
		}
	}
}

// enterArray reads on to the start of an array, or to io.EOF.
func (d *document) enterArray() error {
	for {
		token, err := d.decoder.Token()
		last := len(d.keys) - 1
		switch {
		case errors.Is(err, io.EOF) && last < 0:
			return io.EOF
		case err != nil:
			return d.explain(err)
		case token == json.Delim('['):
			d.inArray, d.wantKey = true, true
			return nil
		case token == json.Delim('{') && last < maxDepth:
			d.keys, d.wantKey = append(d.keys, ""), true
		case token == json.Delim('{'):
			return fmt.Errorf("the document is nested more than %d deep", maxDepth)
		case token == json.Delim('}'):
			d.keys, d.wantKey = d.keys[:last], true
		case last < 0:
			return d.explain(errors.New("text follows the document"))
		case d.wantKey:
			key, _ := token.(string)
			d.keys[last], d.wantKey = strings.Clone(shorten(key)), false
		default:
			d.wantKey = true
		}
	}
}

// hold reads ahead in the array, until rows has limit elements or maxHeldBytes.
func (d *document) hold(rows []string, limit int) ([]string, error) {
	for start := d.decoder.InputOffset(); d.inArray && len(rows) < limit && d.decoder.InputOffset()-start < maxHeldBytes; {
		text, err := d.element()
		if err != nil {
			return nil, err
		}
		if text != "" {
			rows = append(rows, text)
		}
	}
	return rows, nil
}

// element returns the next value of the array or sequence, or "" as it leaves that.
func (d *document) element() (string, error) {
	if d.shape == arrays && !d.decoder.More() {
		d.inArray = false
		_, err := d.decoder.Token()
		return "", d.explain(err)
	}
	err := d.decoder.Decode(&d.raw)
	switch {
	case d.shape == sequence && errors.Is(err, io.EOF):
		d.inArray = false
		return "", nil
	case err != nil:
		return "", d.explain(err)
	case !d.in.valid(d.raw):
		return "", d.in.errEncoding(fmt.Sprint("the value before byte ", d.decoder.InputOffset()))
	}
	return string(d.raw), nil
}

func (d *document) explain(err error) error {
	_, syntax := errors.AsType[*json.SyntaxError](err)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("not valid JSON: the document is cut short")
	case syntax:
		return fmt.Errorf("not valid JSON after byte %d: %w", d.decoder.InputOffset(), err)
	}
	return fmt.Errorf("after byte %d: %w", d.decoder.InputOffset(), err)
}

func (d *document) next(row *Row) (err error) {
	var text string
	for text == "" {
		switch {
		case len(d.held) > 0:
			text, d.held = d.held[0], d.held[1:]
		case d.inArray:
			text, err = d.element()
		default:
			err = d.nextPage()
		}
		if err != nil {
			return err
		}
	}
	d.count++
	row.Line = d.count
	return d.fill(row, text, "row")
}

// nextPage goes on to the same array in a further document, as in an API's pages that were joined, or to io.EOF.
func (d *document) nextPage() error {
	for {
		c, err := d.nextCandidate()
		switch {
		case err != nil:
			return err
		case c.path == d.path:
			d.held = c.rows
			return nil
		case c.sure && len(c.rows) > 0:
			return errWhichArray([]string{d.path, c.path})
		}
	}
}
