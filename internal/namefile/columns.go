package namefile

import (
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// role is what a column is wanted for.
type role struct {
	what   string
	option Option
	// usual holds plain labels, in ranks. The first rank that matches decides, so that username is
	// chosen over name, which beside it is the person's own.
	usual [][]string
}

var (
	nameRole = role{"names", optColumn, [][]string{
		{"username", "usernames", "login", "logins", "loginname", "userlogin", "handle", "handles", "userhandle", "screenname", "uname"},
		{"samaccountname", "preferredusername", "cognito:username"},
		{"name", "names", "user", "nick", "nickname", "account", "accountname", "alias", "slug"},
	}}
	// loginRole leaves out the labels that groups, roles and products have too.
	loginRole = role{"names", optColumn, nameRole.usual[:2]}
	ownerRole = role{"owners", optOwnerColumn, [][]string{
		{"owner", "ownerid"},
		{"id", "userid", "uid", "uuid", "accountid", "memberid"},
		{"localid", "objectguid", "objectid", "guid", "pk", "sub"},
	}}
	scopeRole = role{"scopes", optScopeColumn, nil}
)

var (
	// otherLabels are headers of columns that hold something else.
	otherLabels = []string{"email", "emailaddress", "fullname", "firstname", "lastname", "displayname", "phone", "role", "password", "createdat", "status"}
	// weakLabels are as likely to be somebody's name or role as a header.
	weakLabels = []string{"user", "nick", "account", "alias"}
)

// plain drops the differences between "User Name", "user_name" and "userName".
func plain(label string) string {
	return strings.Map(func(c rune) rune {
		if unicode.IsSpace(c) || strings.ContainsRune("_-\uFEFF", c) {
			return -1
		}
		return unicode.ToLower(c)
	}, norm.NFC.String(strings.TrimSuffix(strings.TrimSuffix(label, ".$oid"), ".$numberLong")))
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

func (r role) isUsual(label string) bool { return r.matches([]string{label}, "") != nil }

// maxLabel spares the work of comparing long cells, which are no headers.
const maxLabel = 256

// find returns the one column for the role, or -1 if there is none and none was given.
func (r role) find(labels []string, given string) (int, error) {
	switch found := r.matches(labels, given); {
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		return -1, r.errBoth(labels[found[0]], labels[found[1]], labels)
	case given != "":
		return -1, optionError("%s %q matches no column (the columns are %s)", r.option, given, quoteAll(labels))
	}
	return -1, nil
}

func (r role) errBoth(one, other string, labels []string) error {
	return optionError("both %q and %q could hold the %s; choose with %s (the columns are %s)", one, other, r.what, r.option, quoteAll(labels))
}

// columns are places in a row, from 0. The owner's and the scope's are -1 if there is none.
type columns struct{ name, owner, scope int }

// findColumns picks by the labels.
func findColumns(labels []string, o Options) (c columns, err error) {
	if c.name, err = nameRole.find(labels, o.Column); err != nil {
		return c, err
	}
	if c.name < 0 {
		return c, optionError("no column has a usual name such as username; choose with %s (the columns are %s)", optColumn, quoteAll(labels))
	}
	if other := slices.IndexFunc(labels, hintsAtLogin); other >= 0 && o.Column == "" && !hintsAtLogin(labels[c.name]) {
		return c, nameRole.errBoth(labels[other], labels[c.name], labels)
	}
	if c.scope, err = scopeRole.find(labels, o.ScopeColumn); err != nil {
		return c, err
	}
	c.owner = -1
	if o.OwnerColumn != NoOwner {
		// An account_id that holds the scopes is not guessed to hold the owners too.
		labels = slices.Clone(labels)
		if o.OwnerColumn == "" && c.scope >= 0 {
			labels[c.scope] = ""
		}
		c.owner, err = ownerRole.find(labels, o.OwnerColumn)
	}
	return c, err
}

// hintsAtLogin matches labels such as profile.login and "Forum username", beside which a name may be the person's own.
func hintsAtLogin(label string) bool {
	return len(label) <= maxLabel && (loginRole.isUsual(label[strings.LastIndexByte(label, '.')+1:]) || strings.HasSuffix(plain(label), "username"))
}

// numberedColumns picks by number, among count.
func numberedColumns(count int, o Options) (columns, error) {
	if !o.givesOwner() {
		o.OwnerColumn = ""
	}
	places := [...]int{-1, -1, -1}
	for i, given := range [...]string{o.Column, o.OwnerColumn, o.ScopeColumn} {
		option := [...]Option{optColumn, optOwnerColumn, optScopeColumn}[i]
		n, err := strconv.Atoi(given)
		switch {
		case given == "":
			continue
		case err != nil || n < 1:
			return columns{}, optionError("%s must be a number from 1, since %s is one", option, optColumn)
		case n > count:
			return columns{}, optionError("%s: the first row has %s, so there is no column %d", option, countCells(count), n)
		}
		places[i] = n - 1
	}
	return columns{places[0], places[1], places[2]}, nil
}

func isNumber(text string) bool { return text != "" && countDigits(text) == len(text) }

func countDigits(text string) (n int) {
	for _, c := range []byte(text) {
		if '0' <= c && c <= '9' {
			n++
		}
	}
	return n
}

// layout names the columns by their labels, or without any by their numbers.
func (c columns) layout(format string, labels []string, chosen bool) Layout {
	label := func(i int) string {
		switch {
		case i < 0:
			return ""
		case labels == nil:
			return strconv.Itoa(i + 1)
		}
		return labels[i]
	}
	return Layout{Format: format, Column: label(c.name), OwnerColumn: label(c.owner), ScopeColumn: label(c.scope), labels: labels, chosen: chosen}
}
