package namefile

import (
	"slices"
	"strings"
)

// These bound the search for columns, in rows whose keys are data.
const (
	maxPathLength = 8
	maxPaths      = 2000
	maxIndexes    = 3
)

// jsonColumn is a place in the rows where a value was seen.
type jsonColumn struct {
	path    []string
	inArray bool
	parent  bool // of other columns
	exact   bool // its spelling matters, since a row has another beside it, as id beside _id
}

func (c jsonColumn) leaf() string { return c.path[len(c.path)-1] }

// jsonColumns are the columns of some rows. Writers may leave out empty fields, so one row does not show them all.
type jsonColumns struct {
	all    []jsonColumn
	labels []string // their dotted paths
	seen   map[string]int
}

// columnsOf takes valid JSON values.
func columnsOf(rows ...string) *jsonColumns {
	c := &jsonColumns{seen: map[string]int{}}
	for _, row := range rows {
		if row[0] == '{' && !isExport(cut(nil, row)) {
			c.add(row, jsonColumn{})
		}
	}
	return c
}

// add notes the members of a value, and reports whether it has any.
func (c *jsonColumns) add(text string, at jsonColumn) bool {
	if _, ok := scalar(text); ok || len(at.path) == maxPathLength {
		return false
	}
	fields := cut(nil, text)
	if text[0] == '[' {
		fields, at.inArray = fields[:min(len(fields), maxIndexes)], true
	}
	labels := map[string]bool{}
	for _, f := range fields {
		labels[f.label] = true
	}
	for _, f := range fields {
		if len(f.label) > maxLabel {
			continue
		}
		column := jsonColumn{path: append(slices.Clone(at.path), f.label), inArray: at.inArray}
		label := strings.Join(column.path, ".")
		key := plain(label)
		if i, seen := c.seen[key]; seen && c.labels[i] != label && (c.all[i].exact || labels[c.all[i].leaf()]) {
			key, column.exact, c.all[i].exact = " "+label, true, true
		}
		i, seen := c.seen[key]
		if !seen {
			// A row's own fields always have room beside the nested ones.
			if i = len(c.all); i >= maxPaths && (at.path != nil || i >= maxColumns) {
				continue
			}
			c.all, c.labels, c.seen[key] = append(c.all, column), append(c.labels, label), i
		}
		if c.add(f.value, column) {
			c.all[i].parent = true
		}
	}
	return len(fields) > 0
}

// labelsWhere has the last part of each path that keep accepts, and "" for the others.
func (c *jsonColumns) labelsWhere(keep func(jsonColumn) bool) []string {
	labels := make([]string, len(c.all))
	for i, column := range c.all {
		if keep(column) {
			labels[i] = column.leaf()
		}
	}
	return labels
}

// logins lists the columns with a label such as username: the row's own, or else nested ones.
func (c *jsonColumns) logins() []int {
	if own := loginRole.matches(c.labelsWhere(func(c jsonColumn) bool { return len(c.path) == 1 }), ""); own != nil {
		return own
	}
	return loginRole.matches(c.labelsWhere(func(c jsonColumn) bool { return !c.parent }), "")
}

// find is findColumns, which it helps to a nested username, such as profile.login, and to the id beside that.
func (c *jsonColumns) find(o Options) (columns, error) {
	if logins := c.logins(); o.Column == "" && logins != nil && len(c.all[logins[0]].path) > 1 {
		own := c.labelsWhere(func(c jsonColumn) bool { return len(c.path) == 1 && !c.parent })
		o.Column = c.labels[logins[0]]
		switch rivals := slices.Concat(logins[1:], nameRole.matches(own, "")); {
		case c.all[logins[0]].inArray:
			return columns{}, optionError("each row holds an array with names, such as %q; save that array alone, or choose with %s", o.Column, optColumn)
		case len(rivals) > 0:
			return columns{}, nameRole.errBoth(o.Column, c.labels[rivals[0]], c.labels)
		}
	}
	if found := nameRole.matches(c.labels, o.Column); o.OwnerColumn == "" && found != nil && len(c.all[found[0]].path) > 1 {
		parent := c.all[found[0]].path[:len(c.all[found[0]].path)-1]
		beside := c.labelsWhere(func(c jsonColumn) bool { return slices.Equal(c.path[:len(c.path)-1], parent) })
		owner, err := ownerRole.find(beside, "")
		if err != nil {
			return columns{}, err
		}
		if owner >= 0 {
			o.OwnerColumn = c.labels[owner]
		}
	}
	return findColumns(c.labels, o)
}
