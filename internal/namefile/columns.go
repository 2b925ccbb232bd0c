package namefile

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// role is what a column is wanted for.
type role struct {
	what, flag string
	// usual holds plain labels, in ranks. The first rank that matches decides, so that username is
	// chosen over name, which beside it is the person's own.
	usual [][]string
}

var (
	nameRole = role{"names", "--column", [][]string{
		{"username", "usernames", "login", "logins", "loginname", "userlogin", "handle", "handles", "userhandle", "screenname", "uname"},
		{"name", "names", "user", "nick", "nickname", "account", "accountname", "alias", "slug"},
	}}
	ownerRole = role{"owners", "--owner-column", [][]string{
		{"owner", "ownerid"},
		{"id", "userid", "uid", "uuid", "accountid", "memberid"},
	}}
)

// otherLabels are headers of columns that hold something else.
var otherLabels = []string{"email", "emailaddress", "fullname", "firstname", "lastname", "displayname", "phone"}

// plain drops the differences between "User Name", "user_name" and "userName".
func plain(label string) string {
	return strings.Map(func(c rune) rune {
		if unicode.IsSpace(c) || strings.ContainsRune("_-\uFEFF", c) {
			return -1
		}
		return unicode.ToLower(c)
	}, norm.NFC.String(label))
}

// matches lists the columns that given names, or if it is empty, those with the best of the usual labels.
func (r role) matches(labels []string, given string) (found []int) {
	ranks := r.usual
	if given != "" {
		if i := slices.Index(labels, given); i >= 0 && !slices.Contains(labels[i+1:], given) {
			return []int{i}
		}
		ranks = [][]string{{plain(given)}}
	}
	for _, rank := range ranks {
		for i, label := range labels {
			if len(label) <= maxLabel && slices.Contains(rank, plain(label)) {
				found = append(found, i)
			}
		}
		if found != nil {
			break
		}
	}
	return found
}

// maxLabel spares the work of comparing long cells, which are no headers.
const maxLabel = 256

// find returns the one column for the role, or -1 if there is none and none was given.
func (r role) find(labels []string, given string) (int, error) {
	switch found := r.matches(labels, given); {
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		return -1, fmt.Errorf("both %q and %q could hold the %s; choose with %s (the columns are %s)",
			labels[found[0]], labels[found[1]], r.what, r.flag, quoteAll(labels))
	case given != "":
		return -1, fmt.Errorf("%s %q matches no column (the columns are %s)", r.flag, given, quoteAll(labels))
	}
	return -1, nil
}

// findColumns picks from a header, or from the fields of JSON objects. owner is -1 if there is none.
func findColumns(labels []string, o Options) (name, owner int, err error) {
	if name, err = nameRole.find(labels, o.Column); err != nil {
		return 0, 0, err
	}
	if name < 0 {
		return 0, 0, fmt.Errorf("no column has a usual name such as username; choose with --column (the columns are %s)", quoteAll(labels))
	}
	if o.OwnerColumn == NoOwner {
		return name, -1, nil
	}
	owner, err = ownerRole.find(labels, o.OwnerColumn)
	return name, owner, err
}

// columnNumber reads an option as a column's place, and returns it from 0.
func columnNumber(option string) (int, bool) {
	n, err := strconv.Atoi(option)
	return n - 1, err == nil && n > 0
}

func quoteAll(labels []string) string {
	const limit = 60
	var quoted []string
	for _, label := range labels[:min(len(labels), limit)] {
		quoted = append(quoted, strconv.Quote(excerpt(label)))
	}
	if len(labels) > limit {
		quoted = append(quoted, "…")
	}
	return strings.Join(quoted, ", ")
}
