package names

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"
)

// amendments are the changes made by Reserve and Unreserve. They stand apart from the lists that they amend, so that
// Matches still knows the rules that they were made to.
type amendments struct {
	reserved   []string
	unreserved []string // these names are free, whatever else reserves or denies them
}

func (a amendments) format() []byte {
	var b bytes.Buffer
	writeList(&b, "reserved_later", a.reserved)
	writeList(&b, "unreserved_later", a.unreserved)
	return b.Bytes()
}

// Reserve returns rules that also reserve name. They have the same KeyVersion, and equal r if it lists the name already.
func (r *Rules) Reserve(name string) (*Rules, error) {
	if err := checkEntry(name); err != nil {
		return nil, err
	}
	if err := r.checkName(storedForm(Trim(name))); err != nil && !r.lists(r.AppendKey(nil, name)) {
		return nil, fmt.Errorf("%q: %w", name, err)
	}
	next, err := r.amended(amendments{r.later.reserved, r.without(r.later.unreserved, name)})
	if err != nil || next.lists(r.AppendKey(nil, name)) {
		return next, err
	}
	return r.amended(amendments{append(slices.Clone(next.later.reserved), name), next.later.unreserved})
}

// Unreserve returns rules under which name is neither reserved nor denied. They have the same KeyVersion, and equal r
// if it does not refuse the name. Other names that the same entry refuses stay refused, unless Reserve made the entry.
func (r *Rules) Unreserve(name string) (*Rules, error) {
	if err := checkEntry(name); err != nil {
		return nil, err
	}
	next, err := r.amended(amendments{r.without(r.later.reserved, name), r.later.unreserved})
	if err != nil || !next.Reserves(name) {
		return next, err
	}
	return r.amended(amendments{next.later.reserved, append(slices.Clone(next.later.unreserved), name)})
}

// Amendments returns the names that Reserve and Unreserve have changed, which other rules would not carry over.
func (r *Rules) Amendments() (reserved, unreserved []string) {
	return slices.Clone(r.later.reserved), slices.Clone(r.later.unreserved)
}

func (r *Rules) amended(a amendments) (*Rules, error) {
	if bytes.Equal(a.format(), r.later.format()) {
		return r, nil
	}
	return Parse(slices.Concat(r.base, a.format()))
}

func (r *Rules) without(list []string, name string) []string {
	key := r.keyOf(name)
	return slices.DeleteFunc(slices.Clone(list), func(entry string) bool { return r.keyOf(entry) == key })
}

func checkEntry(name string) error {
	if Trim(name) == "" || !utf8.ValidString(name) {
		return errors.New("the name is blank or not valid UTF-8")
	}
	return nil
}
