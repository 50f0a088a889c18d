package geekflare

import (
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/steady-go/steady/headers"
)

const (
	resetHeader   = "X-Geekflare-Ratelimit-Reset"
	usedHeader    = "X-Geekflare-Credits-Used"
	balanceHeader = "X-Geekflare-Credits-Remaining"
)

// Usage is what the five x-geekflare headers say. A value that is missing or
// cannot be read is -1.
type Usage struct {
	// PerSecond is the plan's rate limit, and Remaining what is left of it in the
	// current second.
	PerSecond, Remaining int
	// Reset is the time from the answer until that second is over.
	Reset time.Duration
	// CreditsUsed is what the request cost, and CreditsRemaining the balance after it.
	CreditsUsed, CreditsRemaining int
}

var unknownUsage = Usage{-1, -1, -1, -1, -1}

// ParseUsage reads the headers of one response. It also reads the older set, with
// X-RateLimit-Limit-Second and X-RateLimit-Remaining.
func ParseUsage(h http.Header) Usage {
	u := unknownUsage
	info := headers.Default(h, time.Now())
	if info.Limit > 0 {
		u.PerSecond = info.Limit
	}
	if info.HasRemaining {
		u.Remaining = info.Remaining
	}
	if info.HasReset {
		u.Reset = info.Reset
	}
	if n, ok := credits(h[usedHeader]); ok && n >= 0 {
		u.CreditsUsed = n
	}
	if n, ok := credits(h[balanceHeader]); ok {
		u.CreditsRemaining = max(n, 0)
	}
	return u
}

func credits(values []string) (int, bool) {
	if len(values) == 0 {
		return 0, false
	}
	n, err := strconv.Atoi(strings.TrimSpace(values[0]))
	return n, err == nil
}

// Usage returns the latest of each value that the API has sent. An answer that
// comes late never overwrites a newer one.
func (t *Transport) Usage() Usage {
	a := &t.account
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.usage
}

// EstimateCredits returns what a batch should cost, given how many calls it makes
// to each endpoint, by path. It uses the price that each endpoint last charged
// and, before the first call, the published one: the top of a range, and 2 where
// there is none. Options such as a proxy cost more.
func (t *Transport) EstimateCredits(calls map[string]int) int {
	a := &t.account
	a.mu.Lock()
	defer a.mu.Unlock()
	total := 0
	for path, n := range calls {
		total += max(n, 0) * a.price("/"+strings.TrimPrefix(path, "/"))
	}
	return total
}
