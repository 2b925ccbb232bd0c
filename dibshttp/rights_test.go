package dibshttp

import (
	"net/http"
	"slices"
	"strings"
	"testing"
)

// The extent of an endpoint says which of a token's spaces it needs.
const (
	ownSpace   = iota // the one that it names
	anySpace          // none in particular
	everySpace        // all
)

// access is the specification of who may call what. SPACE stands for the space's name.
var access = []struct {
	request string
	needs   string // the rights; none for an open endpoint
	extent  int
	guests  bool // may call it in a public space
}{
	{request: "GET /v1/check?name=alice&space=SPACE", needs: "check", guests: true},
	{request: "GET /v1/check?name=alice&owner=1&space=SPACE", needs: "check"},
	{request: `POST /v1/check {"names":["alice"],"space":"SPACE"}`, needs: "check"},
	{request: "GET /v1/suggest?name=alice&space=SPACE", needs: "check"},

	{request: "GET /v1/lookup?name=alice&space=SPACE", needs: "read"},
	{request: "GET /v1/resolve?name=alice&space=SPACE", needs: "read"},
	{request: "GET /v1/history?name=alice&space=SPACE", needs: "read"},
	{request: "GET /v1/names?owner=1&space=SPACE", needs: "read"},
	{request: "GET /v1/rules?space=SPACE", needs: "read"},
	{request: "GET /v1/space?space=SPACE", needs: "read"},
	{request: "GET /v1/stats", needs: "read", extent: everySpace},
	{request: "GET /metrics", needs: "read", extent: everySpace},

	{request: `POST /v1/hold {"name":"alice","owner":"1","space":"SPACE"}`, needs: "write"},
	{request: `POST /v1/claim {"name":"alice","owner":"1","space":"SPACE"}`, needs: "write"},
	{request: `POST /v1/rename {"from":"alice","to":"bob","owner":"1","space":"SPACE"}`, needs: "write"},
	{request: `POST /v1/release {"name":"bob","owner":"1","space":"SPACE"}`, needs: "write"},
	{request: `POST /v1/forget {"owner":"1","space":"SPACE"}`, needs: "write"},

	{request: `POST /v1/hold {"name":"admin","owner":"1","force":true,"space":"SPACE"}`, needs: "admin"},
	{request: `POST /v1/claim {"name":"admin","owner":"1","force":true,"space":"SPACE"}`, needs: "admin"},
	{request: `POST /v1/rename {"from":"admin","to":"root","owner":"1","force":true,"space":"SPACE"}`, needs: "admin"},
	{request: `POST /v1/transfer {"name":"root","owner":"1","to_owner":"2","space":"SPACE"}`, needs: "admin"},
	{request: `POST /v1/release {"name":"root","owner":"2","force":true,"space":"SPACE"}`, needs: "admin"},
	{request: `POST /v1/reserve {"name":"carol","space":"SPACE"}`, needs: "admin"},
	{request: `POST /v1/unreserve {"name":"carol","space":"SPACE"}`, needs: "admin"},
	{request: `POST /v1/erase {"scope":"x","space":"SPACE"}`, needs: "admin"},
	{request: "GET /v1/spaces", needs: "admin", extent: anySpace},
	{request: `POST /v1/spaces/add {"space":"SPACE"}`, needs: "admin"},
	{request: `POST /v1/spaces/set {"space":"SPACE","public":false}`, needs: "admin"},
	{request: `POST /v1/spaces/drop {"space":"SPACE"}`, needs: "admin"},
	{request: "GET /v1/tickets", needs: "admin", extent: everySpace},
	{request: `POST /v1/tickets/decide {"ticket":"t","commit":true}`, needs: "admin", extent: everySpace},

	{request: "GET /healthz"},
	{request: "GET /readyz"},
	{request: "GET /openapi.json"},
	{request: "GET /dibs-field.js"},
}

func TestEveryEndpointIsInTheTableOfAccess(t *testing.T) {
	listed := map[string]bool{}
	for _, row := range access {
		r := newRequest(row.request)
		listed[r.Method+" "+r.URL.Path] = true
	}
	for _, rt := range newFixture(t, Options{}).endpoints() {
		if !listed[rt.method+" "+rt.path] {
			t.Errorf("the table lacks %s %s", rt.method, rt.path)
		}
	}
}

// A bearer is a token with one set of rights and spaces.
type bearer struct{ rights, spaces []string }

func (b bearer) secret() string { return strings.Join(slices.Concat(b.rights, b.spaces), "-") }

func (b bearer) line() string {
	line := b.secret() + " can=" + strings.Join(b.rights, ",")
	if b.spaces != nil {
		line += " spaces=" + strings.Join(b.spaces, ",")
	}
	return line
}

func (b bearer) may(needs string, extent int, space string) bool {
	lacks := slices.ContainsFunc(strings.Fields(needs), func(r string) bool { return !slices.Contains(b.rights, r) })
	inSpace := b.spaces == nil || extent == anySpace || extent == ownSpace && slices.Contains(b.spaces, space)
	return needs == "" || !lacks && inSpace
}

func everyBearer() (all []bearer) {
	for set := 1; set < 16; set++ {
		var rights []string
		for i, name := range []string{"check", "read", "write", "admin"} {
			if set>>i&1 != 0 {
				rights = append(rights, name)
			}
		}
		for _, spaces := range [][]string{nil, {"default"}, {"other", "private"}} {
			all = append(all, bearer{rights, spaces})
		}
	}
	return all
}

func TestEveryEndpointAgainstEveryRightAndSpace(t *testing.T) {
	f := newFixture(t, Options{})
	f.call(`POST /v1/spaces/add {"space":"private"}`, withToken).want(200, `{}`)
	var lines []string
	for _, b := range everyBearer() {
		lines = append(lines, b.line())
	}
	must(f.options.Tokens.Set(lines...))

	for _, row := range access {
		for given, space := range map[string]string{"": "default", "default": "default", "private": "private", "unknown": "unknown"} {
			if given == "" && strings.HasPrefix(row.request, "POST /v1/spaces/") {
				continue // they must name their space
			}
			request := strings.ReplaceAll(row.request, "SPACE", given)
			open := row.needs == "" || row.guests && space == "default"
			if got := f.call(request).Code; open && got != http.StatusOK || !open && got != http.StatusUnauthorized {
				t.Errorf("%s without a token = %d", request, got)
			}
			for _, b := range everyBearer() {
				got := f.call(request, "Authorization: Bearer "+b.secret()).Code
				if may := b.may(row.needs, row.extent, space); (got != http.StatusForbidden) != may || got == http.StatusUnauthorized || got >= 500 {
					t.Errorf("%s with %s = %d; allowed: %v", request, b.line(), got, may)
				}
			}
		}
	}
}

func TestGuestsAndTokensLearnNothingOfOtherSpaces(t *testing.T) {
	f := newFixture(t, Options{})
	f.call(`POST /v1/spaces/add {"space":"private","scoped":true}`, withToken).want(200, `{}`)
	unknown := f.call(checkAlice+"&space=unknown").want(401, `{}`).Body.String()
	for _, query := range []string{"&space=private", "&space=private&scope=1"} {
		if got := f.call(checkAlice + query).Body.String(); got != unknown {
			t.Errorf("%s = %s, want %s", query, got, unknown)
		}
	}
	f.call(`POST /v1/spaces/set {"space":"private","public":true}`, withToken).want(200, `{"public":true,"scoped":true}`)
	f.call(checkAlice+"&space=private&scope=1").want(200, `{"available":true}`)
	f.call(checkAlice+"&space=private").want(400, `{}`)

	must(f.options.Tokens.Set(testToken + " spaces=default"))
	f.call("GET /v1/spaces", withToken).want(200, `{"spaces":[{"name":"default","public":true,"scoped":false}]}`)
}
