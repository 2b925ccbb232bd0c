package dibshttp

import (
	"fmt"
	"io"
	"net/netip"
	"strings"
	"testing"
	"time"
)

const (
	checkAlice = "GET /v1/check?name=alice"
	claimAlice = `POST /v1/claim {"name":"alice","owner":"1"}`
)

func TestToken(t *testing.T) {
	f := newFixture(t, Options{})
	for _, header := range []string{"X: y", "Authorization: Bearer", "Authorization: Bearer ", withToken + "x",
		withToken[:len(withToken)-1], "Authorization: " + testToken, "Authorization: Basic " + testToken} {
		f.call(claimAlice, header).want(401, `{"reason":"unauthorized"}`).wantHeader("WWW-Authenticate", "Bearer")
	}
	f.call(checkAlice, withToken+"x").want(401, `{}`)
	f.call(checkAlice+"&owner=1").want(401, `{}`)
	f.call(checkAlice, "Authorization: Basic dTpw").want(200, `{"available":true}`)
	f.call(claimAlice, "Authorization: bearer "+testToken).want(201, `{}`)

	must(f.options.Tokens.Set(testToken, "next"))
	f.call(claimAlice, withToken).want(200, `{}`)
	must(f.options.Tokens.Set("next"))
	f.call(claimAlice, withToken).want(401, `{}`)
	for _, bad := range [][]string{
		nil, {""}, {"a hunter2"}, {"ok", "é"}, {"can=check"}, {"name=x hunter2"}, {"hunter2 can="}, {"hunter2 can=check, read"},
		{"hunter2 can=root"}, {"hunter2 spaces="}, {"hunter2 name="}, {"hunter2 can=check can=admin"}, {"hunter2", "hunter2 can=check"},
	} {
		if _, err := f.options.Tokens.Set(bad...); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("Set(%q) = %v, want an error without the token", bad, err)
		}
	}
	f.call(claimAlice, "Authorization: Bearer next").want(200, `{}`)

	must(f.options.Tokens.SetFromFile("#old\r\n\r\n  # a comment\r\nYWJj== \r\nYWJj==\r\n"))
	f.call(claimAlice, "Authorization: Bearer YWJj==").want(200, `{}`)
	f.call(claimAlice, "Authorization: Bearer #old").want(401, `{}`)
	must(f.options.Tokens.Set("#old"))
	f.call(claimAlice, "Authorization: Bearer #old").want(200, `{}`)
}

func TestDemoLetsOnlyItsOwnPageClaim(t *testing.T) {
	const local = "Host: 127.0.0.1:8080"
	newFixture(t, Options{}).call(claimAlice, local, "Sec-Fetch-Site: same-origin").want(401, `{}`)

	f := newFixture(t, Options{Demo: true, Origins: must(ParseOrigins([]string{"*"}))})
	for _, headers := range [][]string{
		{local, "Sec-Fetch-Site: cross-site"},
		{local, "Sec-Fetch-Site: same-site"},
		{local, "Origin: http://other.example"},
		{local, "Origin: http://127.0.0.1:9999"},
		{local, "Origin: null"},
		{"Host: rebound.example:8080", "Origin: http://rebound.example:8080", "Sec-Fetch-Site: same-origin"},
		{"Host: localhost.rebound.example"},
	} {
		f.call(claimAlice, headers...).want(401, `{}`)
	}
	f.call(`POST /v1/claim {"name":"admin","owner":"1","force":true}`, local).want(401, `{}`)
	f.call(`POST /v1/claim {"name":"alice","owner":"1","held_by":"2"}`, local).want(401, `{}`)
	f.call(`POST /v1/claim {"name":"alice","owner":"1","space":"default"}`, local).want(401, `{}`)
	f.call(`POST /v1/release {"name":"alice","owner":"1"}`, local).want(401, `{}`)
	f.call(claimAlice, local, "Origin: http://127.0.0.1:8080", "Sec-Fetch-Site: same-origin").want(201, `{}`)
	f.call(claimAlice, "Host: localhost:8080").want(200, `{}`)
	f.call(claimAlice, "Host: [::1]:8080").want(200, `{}`)
}

func TestCORS(t *testing.T) {
	const allow, shop = "Access-Control-Allow-Origin", "https://shop.example"
	newFixture(t, Options{}).call(checkAlice, "Origin: "+shop).wantHeader(allow, "")

	f := newFixture(t, Options{Origins: must(ParseOrigins([]string{"https://Shop.example:443/"})), CheckRate: 0.001, CheckBurst: 2})
	f.call(checkAlice, "Origin: "+shop).want(200, `{}`).wantHeader(allow, shop)
	f.call(checkAlice, "Origin: "+shop+".other.example").wantHeader(allow, "")
	f.call(checkAlice, "Origin: "+shop).want(429, `{}`).wantHeader(allow, shop).wantHeader("Access-Control-Expose-Headers", "Retry-After")
	f.call("OPTIONS /v1/check", "Origin: "+shop).want(204, `{}`).wantHeader(allow, shop).wantHeader("Access-Control-Allow-Headers", "")
	f.call(claimAlice, "Origin: "+shop, withToken).wantHeader(allow, "")
	f.call("OPTIONS /v1/claim", "Origin: "+shop).want(405, `{}`).wantHeader(allow, "")

	f = newFixture(t, Options{Origins: must(ParseOrigins([]string{"https://Bücher.example:8443", "http://[::1]:80"}))})
	for _, origin := range []string{"https://xn--bcher-kva.example:8443", "http://[::1]"} {
		f.call(checkAlice, "Origin: "+origin).wantHeader(allow, origin)
	}

	for _, bad := range []string{"", "null", "shop.example", "https://shop.example/signup", "https://*.example", "https://u@shop.example"} {
		if _, err := ParseOrigins([]string{bad}); err == nil {
			t.Errorf("ParseOrigins(%q) succeeded", bad)
		}
	}
}

func TestAnonymousChecksAreLimitedByClient(t *testing.T) {
	f := newFixture(t, Options{CheckRate: 0.001, CheckBurst: 1})
	for _, step := range []struct {
		peer   string
		status int
	}{
		{"127.0.0.1:1", 200}, {"127.0.0.1:2", 429}, {"[::ffff:127.0.0.1]:3", 429}, {"127.0.0.2:1", 200},
		{"[2001:db8::1]:1", 200}, {"[2001:db8::ffff:2]:1", 429}, {"[2001:db8:0:1::1]:1", 200},
	} {
		f.call(checkAlice, "Peer: "+step.peer).want(step.status, `{}`)
	}
	f.call(checkAlice, "Peer: 127.0.0.1:1", withToken).want(200, `{}`)
}

func TestLimiterRefillsAndStaysBounded(t *testing.T) {
	l, client, now := newLimiter(10, 60), netip.MustParseAddr("192.0.2.1"), time.Now()
	for i := range 60 {
		if l.take(client, now) != 0 {
			t.Fatalf("check %d of the burst was refused", i)
		}
	}
	for i := range 3 * generationSize {
		l.take(netip.AddrFrom4([4]byte{10, byte(i >> 16), byte(i >> 8), byte(i)}), now)
		if i%1000 == 0 && l.take(client, now) != 100*time.Millisecond {
			t.Fatalf("after %d other clients, the busy one need not wait 100 ms", i)
		}
	}
	if n := len(l.recent) + len(l.older); n > 2*generationSize {
		t.Errorf("the limiter holds %d clients", n)
	}
	for range 100 {
		if now = now.Add(101 * time.Millisecond); l.take(client, now) != 0 {
			t.Fatal("a client within the rate was refused")
		}
	}
}

func TestClientBehindProxies(t *testing.T) {
	for _, c := range []struct {
		header, peer string
		sent         []string
		want         string
	}{
		{"", "192.0.2.9", []string{"X-Forwarded-For: 198.51.100.1"}, "192.0.2.9"},
		{"", "10.0.0.1", []string{"X-Forwarded-For: 198.51.100.1"}, "198.51.100.1"},
		{"", "10.0.0.1", []string{"X-Forwarded-For: 203.0.113.5, 198.51.100.1:4000, 10.0.0.2"}, "198.51.100.1"},
		{"", "10.0.0.1", []string{"X-Forwarded-For: 203.0.113.5", "X-Forwarded-For: 2001:db8::1"}, "2001:db8::1"},
		{"", "10.0.0.1", []string{"X-Forwarded-For: 203.0.113.5, unknown"}, "10.0.0.1"},
		{"", "10.0.0.1", []string{"X-Real-IP: 203.0.113.5", "Forwarded: for=203.0.113.5"}, "10.0.0.1"},
		{"x-real-ip", "127.0.0.1", []string{"X-Real-IP: 198.51.100.1", "X-Forwarded-For: 203.0.113.5"}, "198.51.100.1"},
		{"Forwarded", "10.0.0.1", []string{`Forwarded: for=203.0.113.5, proto=https;For="[2001:db8::1]:80"`}, "2001:db8::1"},
		{"Forwarded", "10.0.0.1", []string{`Forwarded: for=192.0.2.1;host="a,for=198.51.100.7"`}, "192.0.2.1"},
		{"Forwarded", "10.0.0.1", []string{`Forwarded: host="a;for=198.51.100.7;";for=192.0.2.1;by="b;for=198.51.100.7"`}, "192.0.2.1"},
		{"Forwarded", "10.0.0.1", []string{`Forwarded: for=192.0.2.1;host="a\",for=198.51.100.7;x=\\"`}, "192.0.2.1"},
		{"Forwarded", "10.0.0.1", []string{`Forwarded: for=198.51.100.7;host="open, for=192.0.2.1`}, "192.0.2.1"},
	} {
		f := newFixture(t, Options{Proxies: must(ParseProxies([]string{"10.0.0.0/8", "127.0.0.1"}, c.header))})
		if got := f.clientOf(newRequest(checkAlice, append(c.sent, "Peer: "+c.peer+":1")...)); got.String() != c.want {
			t.Errorf("from %s with %q: client = %v, want %s", c.peer, c.sent, got, c.want)
		}
	}
	if _, err := ParseProxies([]string{"proxy.example"}, ""); err == nil {
		t.Error("a host name passed for a proxy's address")
	}
}

func TestForgedHeadersChangeNothingAndAreLoggedOnce(t *testing.T) {
	f := newFixture(t, Options{CheckRate: 0.001, CheckBurst: 1})
	for i, status := range []int{200, 429, 429} {
		f.call(checkAlice, "Peer: 192.0.2.9:1", fmt.Sprint("X-Forwarded-For: 198.51.100.", i)).want(status, `{}`)
	}
	if strings.Count(f.log.String(), "proxy=192.0.2.9 header=X-Forwarded-For") != 1 {
		t.Errorf("log = %s, want the proxy once", f.log)
	}
}

func TestLargeBodiesAreRefused(t *testing.T) {
	f := newFixture(t, Options{})
	for path, limit := range map[string]int{"/v1/claim": maxBodyBytes, "/v1/check": maxBatchBytes} {
		line := "POST " + path + " " + strings.Repeat(" ", limit) + "{}"
		chunked := newRequest(line, withToken)
		chunked.ContentLength = -1
		want := fmt.Sprintf(`{"reason":"too_large","limit":%d}`, limit)
		f.call(line, withToken).want(413, want)
		f.do(chunked).want(413, want)
	}
}

func TestOverloadIsRefusedAndPasses(t *testing.T) {
	f := newFixture(t, Options{})
	f.load.Add(maxLoad - 1)
	body, sender := io.Pipe()
	last := newRequest("POST /v1/claim", withToken)
	last.Body = body
	done := make(chan answer)
	go func() { done <- f.do(last) }()
	_, _ = io.WriteString(sender, `{"name":"alice",`) // returns once the handler is reading

	f.call(checkAlice, withToken).want(503, `{"reason":"overloaded"}`)
	f.call("GET /healthz").want(200, `{}`)
	_, _ = io.WriteString(sender, `"owner":"1"}`)
	sender.Close()
	(<-done).want(201, `{}`)
	f.call(checkAlice, withToken).want(200, `{}`)
	f.call("POST /v1/check "+strings.Repeat(" ", loadUnitBytes), withToken).want(503, `{"reason":"overloaded"}`)
}

func TestAnOverlongBatchIsRefusedWithoutBeingStored(t *testing.T) {
	f := newFixture(t, Options{})
	batch := `POST /v1/check {"names":["bob"` + strings.Repeat(`,"bob"`, 100*maxBatchNames) + `]}`
	allocations := testing.AllocsPerRun(1, func() { f.call(batch, withToken).want(413, `{"limit":1000}`) })
	if allocations > 10*maxBatchNames {
		t.Errorf("%v allocations", allocations)
	}
}
