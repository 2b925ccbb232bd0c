package dibshttp

import (
	"math"
	"net/http"
	"net/netip"
	"strconv"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/dibs/dibs/internal/wire"
)

// generationSize bounds the limiter's memory, at about 10 MB. A client is forgotten, and so gets a new burst, only
// after this many others have come since its last check.
const generationSize = 1 << 15

// A limiter keeps a token bucket for each recent client.
type limiter struct {
	rate  rate.Limit
	burst int

	mu            sync.Mutex
	recent, older map[netip.Addr]*rate.Limiter
}

func newLimiter(perSecond float64, burst int) *limiter {
	return &limiter{rate: rate.Limit(perSecond), burst: burst, recent: map[netip.Addr]*rate.Limiter{}}
}

// take counts one check by client. It returns 0, or else how long the client must wait.
func (l *limiter) take(client netip.Addr, now time.Time) time.Duration {
	bucket := l.bucket(client)
	if bucket.AllowN(now, 1) {
		return 0
	}
	return max(1, time.Duration((1-bucket.TokensAt(now))/float64(l.rate)*float64(time.Second)))
}

func (l *limiter) bucket(client netip.Addr) *rate.Limiter {
	if client.Is6() {
		client = netip.PrefixFrom(client, 64).Masked().Addr() // one subscriber has a whole /64
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if bucket := l.recent[client]; bucket != nil {
		return bucket
	}
	bucket := l.older[client]
	if bucket == nil {
		bucket = rate.NewLimiter(l.rate, l.burst)
	}
	if len(l.recent) == generationSize {
		l.recent, l.older = map[netip.Addr]*rate.Limiter{}, l.recent
	}
	l.recent[client] = bucket
	return bucket
}

// throttle refuses an anonymous check that is over its client's limit.
func (h *handler) throttle(w http.ResponseWriter, r *http.Request) error {
	if math.IsInf(h.options.CheckRate, 1) {
		return nil
	}
	wait := h.limiter.take(h.clientOf(r), time.Now())
	if wait == 0 {
		return nil
	}
	w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(wait.Seconds()))))
	return wire.ErrRateLimited
}
