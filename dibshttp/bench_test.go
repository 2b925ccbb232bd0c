package dibshttp

import (
	"net/http"
	"testing"
)

// A sink is a ResponseWriter that costs nothing, so that what is measured is the handler.
type sink struct {
	header http.Header
	status int
}

func (s *sink) Header() http.Header         { return s.header }
func (s *sink) WriteHeader(status int)      { s.status = status }
func (s *sink) Write(b []byte) (int, error) { return len(b), nil }

func BenchmarkCheck(b *testing.B) {
	f := newFixture(b, Options{CheckRate: 1e9, CheckBurst: 1e9})
	f.call(claimAlice, withToken)
	for _, c := range []struct{ name, request, header string }{
		{"free", "GET /v1/check?name=quiet.otter", withToken},
		{"anonymous", "GET /v1/check?name=quiet.otter", "Origin: https://shop.example"},
		{"taken", checkAlice, withToken},
		{"suggest10", checkAlice + "&suggest=10", withToken},
	} {
		b.Run(c.name, func(b *testing.B) {
			w, r := &sink{header: http.Header{}}, newRequest(c.request, c.header)
			b.ReportAllocs()
			for b.Loop() {
				f.ServeHTTP(w, r)
			}
			if w.status != http.StatusOK {
				b.Fatal(w.status)
			}
		})
	}
}
