package dibshttp

import (
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/dibs/dibs/internal/wire"
)

// The parameters of queries.
const (
	pName = iota
	pSuggest
	pSpace
	pScope
	pOwner
	pAfter
	pLimit
)

var paramNames = [...]string{
	pName: "name", pSuggest: "suggest", pSpace: "space", pScope: "scope", pOwner: "owner", pAfter: "after", pLimit: "limit",
}

// params is a set of parameters, one bit each.
type params uint8

// A query holds each parameter's value.
type query [len(paramNames)]string

// parseQuery reads a query string without the map of url.Values. It also keeps what url.ParseQuery would drop, such as
// "a;b" and "100%": they are names that a check must answer for. Where a name is allowed, it is required.
//
// Any other parameter is an error, so that a mistyped scope is not taken for an absent one. But jQuery adds "_" to
// defeat caches.
func parseQuery(raw string, allowed params) (q query, err error) {
	var given params
	for pair := range strings.SplitSeq(raw, "&") {
		key, value, _ := strings.Cut(pair, "=")
		if pair == "" || key == "_" {
			continue
		}
		i := slices.Index(paramNames[:], key)
		switch {
		case i < 0 || allowed&(1<<i) == 0:
			return q, wire.ErrInvalid.Because("This endpoint has no parameter “%.64s”.", key)
		case given&(1<<i) != 0:
			return q, wire.ErrInvalid.Because("“%s” is given twice.", key)
		}
		if unescaped, err := url.QueryUnescape(value); err == nil {
			value = unescaped
		}
		q[i], given = value, given|1<<i
	}
	if (allowed&^given)&(1<<pName) != 0 {
		return q, missing("name")
	}
	return q, nil
}

func (q *query) place() wire.Place {
	return wire.Place{Space: wire.Text(q[pSpace]), Scope: wire.Text(q[pScope])}
}

// number returns a parameter from 0 to most, and 0 if it is absent.
func (q *query) number(param, most int) (int, error) {
	if q[param] == "" {
		return 0, nil
	}
	n, err := strconv.Atoi(q[param])
	if err != nil || n < 0 || n > most {
		return 0, wire.ErrInvalid.Because("“%s” must be a number from 0 to %d.", paramNames[param], most)
	}
	return n, nil
}

func missing(field string) error { return wire.ErrInvalid.Because("“%s” is missing.", field) }
