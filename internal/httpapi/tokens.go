package httpapi

import (
	"crypto/subtle"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
)

// Tokens are the bearer tokens that the API accepts: one, or two during a rotation. A nil or zero Tokens accepts none.
// It is safe for any goroutines.
type Tokens struct {
	valid atomic.Pointer[[]string]
}

// Set replaces the tokens, and reports whether they changed. After an error the old ones stay.
func (t *Tokens) Set(tokens ...string) (changed bool, err error) {
	if len(tokens) == 0 {
		return false, errors.New("there is no token")
	}
	for _, token := range tokens {
		if token == "" || strings.ContainsFunc(token, func(c rune) bool { return c <= ' ' || c > '~' }) {
			return false, errors.New("a token must be printable ASCII, without spaces")
		}
	}
	old := t.valid.Swap(new(slices.Clone(tokens)))
	return old == nil || !slices.Equal(*old, tokens), nil
}

// accept takes a time that depends on the tokens' lengths, and not on their content.
func (t *Tokens) accept(given string) bool {
	if t == nil {
		return false
	}
	matches := 0
	if valid := t.valid.Load(); valid != nil {
		for _, token := range *valid {
			matches |= subtle.ConstantTimeCompare([]byte(given), []byte(token))
		}
	}
	return matches == 1
}

// bearerToken ignores other schemes, such as the Basic of a proxy in front.
func bearerToken(r *http.Request) (token string, ok bool) {
	values := r.Header["Authorization"]
	if len(values) == 0 {
		return "", false
	}
	scheme, token, _ := strings.Cut(values[0], " ")
	return strings.TrimSpace(token), strings.EqualFold(scheme, "Bearer")
}
