package dibshttp

import (
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"unicode"

	"golang.org/x/net/idna"
)

// Origins are the other sites whose pages may read the replies to anonymous checks. The zero value has none.
type Origins struct {
	allowed map[string][]string // to the header value that allows it
}

const anyOrigin = "*"

var (
	defaultPorts  = map[string]string{"http": ":80", "https": ":443"}
	exposeHeaders = []string{"Retry-After"}
)

// ParseOrigins reads origins like "https://example.com", or "*" for all.
func ParseOrigins(origins []string) (Origins, error) {
	o := Origins{allowed: map[string][]string{}}
	for _, given := range origins {
		origin := strings.TrimSuffix(strings.ToLower(strings.TrimSpace(given)), "/")
		if origin != anyOrigin {
			u, err := url.Parse(origin)
			if err != nil || u.Host == "" || origin != u.Scheme+"://"+u.Host || strings.Contains(origin, "*") {
				return o, fmt.Errorf("%q is not an origin like https://example.com, or * for all", given)
			}
			// Browsers send an international domain in Punycode, and no default port.
			if host := u.Hostname(); strings.ContainsFunc(host, func(c rune) bool { return c > unicode.MaxASCII }) {
				ascii, err := idna.Lookup.ToASCII(host)
				if err != nil {
					return o, fmt.Errorf("%q has no valid domain: %w", given, err)
				}
				origin = strings.Replace(origin, host, ascii, 1)
			}
			origin = strings.TrimSuffix(origin, defaultPorts[u.Scheme])
		}
		o.allowed[origin] = []string{origin}
	}
	return o, nil
}

// share lets the page that sent r read the reply, if its origin is allowed. No reply is cached, so none needs Vary.
func (o Origins) share(w http.ResponseWriter, r *http.Request) {
	allow := o.allowed[anyOrigin]
	if allow == nil {
		allow = o.allowed[r.Header.Get("Origin")]
	}
	if allow != nil {
		w.Header()["Access-Control-Allow-Origin"] = allow
		w.Header()["Access-Control-Expose-Headers"] = exposeHeaders
	}
}

var crossOrigin http.CrossOriginProtection

// fromOwnPage reports whether no other site can have made a browser send r. A site that points its own name at this
// machine (DNS rebinding) counts as the same origin, and only the Host header gives it away.
func fromOwnPage(r *http.Request) bool {
	host := (&url.URL{Host: r.Host}).Hostname()
	addr, _ := netip.ParseAddr(host)
	return (addr.IsLoopback() || strings.EqualFold(host, "localhost")) && crossOrigin.Check(r) == nil
}
