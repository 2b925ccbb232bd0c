package dibshttp

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"math/bits"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"unicode"
	"unicode/utf8"

	"github.com/dibs/dibs"
	"github.com/dibs/dibs/internal/wire"
)

// A right is something that a token may do, or a set of such. None includes another.
type right uint8

const (
	canCheck right = 1 << iota
	canRead
	canWrite
	canAdmin

	noRight   right = 0
	allRights       = canCheck | canRead | canWrite | canAdmin
)

var rightNames = [...]string{"check", "read", "write", "admin"} // in the order of the bits

const (
	maxTokenNameBytes = 64
)

// A token is what the bearer of one secret may do. A nil token is a guest's, whom the route and the space restrict.
type token struct {
	name   string
	rights right
	spaces []string // nil for all
}

func (t *token) actor() string {
	if t == nil {
		return ""
	}
	return t.name
}

// need refuses a token that has none of the rights.
func (t *token) need(r right) error {
	if t.rights&r != 0 {
		return nil
	}
	return wire.ErrForbidden.Because("The token lacks the right “%s”.", rightNames[bits.TrailingZeros8(uint8(r))])
}

func (t *token) covers(space string) bool {
	return t == nil || t.spaces == nil || slices.Contains(t.spaces, cmp.Or(space, dibs.DefaultSpace))
}

func (t *token) needSpace(space string) error {
	if !t.covers(space) {
		return wire.ErrForbidden.Because("The token is not for that space.")
	}
	return nil
}

// Tokens are the bearer tokens that a handler accepts. The zero value accepts none. It is safe for concurrent use.
type Tokens struct {
	// A secret is looked up by its hash, so the time that takes says nothing of its text.
	valid atomic.Pointer[map[[sha256.Size]byte]*token]
}

// ParseTokens returns the tokens that [Tokens.Set] reads in lines.
func ParseTokens(lines ...string) (*Tokens, error) {
	t := new(Tokens)
	_, err := t.Set(lines...)
	return t, err
}

// SetFromFile is Set for the text of a token file, in which a line that starts with # is a comment.
func (t *Tokens) SetFromFile(text string) (changed bool, err error) {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		if strings.HasPrefix(strings.TrimSpace(line), "#") {
			lines[i] = ""
		}
	}
	return t.Set(lines...)
}

// Set replaces the tokens, and reports whether they changed. After an error the old ones stay. A line is blank, or
//
//	TOKEN [name=signup] [can=check,read,write,admin] [spaces=a,b]
//
// A bare token may do everything. The name is the actor in the history of its writes.
func (t *Tokens) Set(lines ...string) (changed bool, err error) {
	tokens := map[[sha256.Size]byte]*token{}
	for i, line := range lines {
		words := strings.Fields(line)
		if len(words) == 0 {
			continue
		}
		parsed, err := parseToken(words[0], words[1:])
		hash := sha256.Sum256([]byte(words[0]))
		if err == nil && tokens[hash] != nil && !reflect.DeepEqual(tokens[hash], parsed) {
			err = errors.New("an earlier line has the same token, with other settings")
		}
		if err != nil {
			return false, fmt.Errorf("line %d: %w", i+1, err)
		}
		tokens[hash] = parsed
	}
	if len(tokens) == 0 {
		return false, errors.New("there is no token")
	}
	old := t.valid.Swap(&tokens)
	return old == nil || !reflect.DeepEqual(*old, tokens), nil
}

// parseToken repeats none of its input in an error: any word might be a secret in the wrong place.
func parseToken(secret string, settings []string) (*token, error) {
	if strings.ContainsFunc(secret, notPrintable) {
		return nil, errors.New("a token must be printable ASCII, without spaces")
	}
	// An empty variable in a template must not make "can=check" a token that may do everything.
	if key, _, found := strings.Cut(secret, "="); found && (key == "name" || key == "can" || key == "spaces") {
		return nil, errors.New("the token must come first")
	}
	t, seen := &token{rights: allRights}, map[string]bool{}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		if seen[key] {
			return nil, fmt.Errorf("%s= is given twice", key)
		}
		seen[key] = true
		if err := t.set(key, value); err != nil {
			return nil, err
		}
	}
	return t, nil
}

func (t *token) set(key, value string) error {
	list := strings.Split(value, ",")
	switch key {
	case "name":
		if value == "" || len(value) > maxTokenNameBytes || !utf8.ValidString(value) || strings.ContainsFunc(value, unicode.IsControl) {
			return fmt.Errorf("name= takes a text of 1 to %d bytes", maxTokenNameBytes)
		}
		t.name = value
	case "can":
		t.rights = noRight
		for _, name := range list {
			i := slices.Index(rightNames[:], name)
			if i < 0 {
				return errors.New("can= takes check, read, write and admin, with commas and no spaces between")
			}
			t.rights |= 1 << i
		}
	case "spaces":
		if slices.Contains(list, "") {
			return errors.New("spaces= takes names, with commas and no spaces between")
		}
		t.spaces = list
	default:
		return errors.New("a token has no spaces, and only name=, can= and spaces= may follow it")
	}
	return nil
}

func (t *Tokens) find(secret string) *token {
	if t == nil {
		return nil
	}
	if valid := t.valid.Load(); valid != nil {
		return (*valid)[sha256.Sum256([]byte(secret))]
	}
	return nil
}

// bearerToken ignores other schemes, such as the Basic of a proxy in front.
func bearerToken(r *http.Request) (secret string, ok bool) {
	values := r.Header["Authorization"]
	if len(values) == 0 {
		return "", false
	}
	scheme, secret, _ := strings.Cut(values[0], " ")
	return strings.TrimSpace(secret), strings.EqualFold(scheme, "Bearer")
}
