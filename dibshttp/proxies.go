package dibshttp

import (
	"cmp"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

// DefaultProxyHeader is where most proxies put the client's address.
const DefaultProxyHeader = "X-Forwarded-For"

// Proxies are the peers whose word on a client's address counts. The zero value trusts none.
type Proxies struct {
	trusted []netip.Prefix
	header  string // only one: a proxy passes on the others as the client forged them
}

// ParseProxies reads addresses and ranges like "10.0.0.0/8". They name the client in header.
func ParseProxies(ranges []string, header string) (Proxies, error) {
	p := Proxies{header: http.CanonicalHeaderKey(cmp.Or(header, DefaultProxyHeader))}
	for _, given := range ranges {
		given = strings.TrimSpace(given)
		prefix, err := netip.ParsePrefix(given)
		if addr, notAddr := netip.ParseAddr(given); notAddr == nil {
			prefix, err = addr.Unmap().Prefix(addr.Unmap().BitLen())
		}
		if err != nil {
			return p, fmt.Errorf("%q is not an IP address, or a range like 10.0.0.0/8", given)
		}
		p.trusted = append(p.trusted, prefix)
	}
	return p, nil
}

func (p Proxies) trusts(addr netip.Addr) bool {
	return slices.ContainsFunc(p.trusted, func(prefix netip.Prefix) bool { return prefix.Contains(addr) })
}

// client follows the header back from peer, one hop for each trusted proxy. What stands further left, the client wrote.
func (p Proxies) client(peer netip.Addr, h http.Header) netip.Addr {
	for _, hops := range slices.Backward(h[p.header]) {
		for hops != "" && p.trusts(peer) {
			earlier, last := cutLast(hops, ',')
			hop := parseHop(last)
			if !hop.IsValid() {
				return peer
			}
			peer, hops = hop, earlier
		}
	}
	return peer
}

// cutLast cuts s at the last separator that is outside quotes. It reads backwards, so that a quote which the client
// left open cannot swallow what a proxy added.
func cutLast(s string, separator byte) (before, after string) {
	quoted := false
	for i := len(s) - 1; i >= 0; i-- {
		escaped := quoted && i > 0 && s[i-1] == '\\'
		switch {
		case s[i] == '"' && !escaped:
			quoted = !quoted
		case s[i] == separator && !quoted:
			return s[:i], s[i+1:]
		}
	}
	return "", s
}

// parseHop reads an address, bare or as the "for" of an RFC 7239 element.
func parseHop(hop string) netip.Addr {
	var pair string
	for rest := hop; rest != ""; {
		rest, pair = cutLast(rest, ';')
		if key, value, _ := strings.Cut(strings.TrimSpace(pair), "="); strings.EqualFold(key, "for") {
			return parseAddr(strings.Trim(value, `"`))
		}
	}
	return parseAddr(strings.TrimSpace(hop))
}

// parseAddr reads an IP address, with or without a port. It returns the zero Addr for other text.
func parseAddr(s string) netip.Addr {
	withPort, err := netip.ParseAddrPort(s)
	addr := withPort.Addr()
	if err != nil {
		addr, _ = netip.ParseAddr(strings.Trim(s, "[]"))
	}
	return addr.Unmap().WithZone("")
}

// clientOf returns the address that r is counted against. If a proxy seems to be in front and its clients are counted
// as one, it says so once.
func (h *handler) clientOf(r *http.Request) netip.Addr {
	proxies, peer := h.options.Proxies, parseAddr(r.RemoteAddr)
	trusted := proxies.trusts(peer)
	if trusted && r.Header[proxies.header] != nil {
		return proxies.client(peer, r.Header)
	}
	for _, header := range [...]string{proxies.header, DefaultProxyHeader, "Forwarded", "X-Real-Ip"} {
		if r.Header[header] == nil {
			continue
		}
		h.proxyHint.Do(func() {
			h.log.Warn("ignoring a forwarding header; if it comes from your proxy, all its clients share one rate limit "+
				"until you trust that proxy and its header", "proxy", peer, "header", header, requestIDAttr(r))
		})
		break
	}
	return peer
}
