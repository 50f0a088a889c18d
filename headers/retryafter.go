package headers

import (
	"strings"
	"time"
)

// retryAfter prefers the millisecond headers, as the vendors' own SDKs do. The
// first positive wait wins; a zero counts only if nothing asks for more.
func (r *response) retryAfter() (wait time.Duration, found bool) {
	if !r.has(retryAfter, awsRetryAfterMs) {
		return 0, false
	}
	for f := retryAfterMs; f <= awsRetryAfterMs; f++ {
		n, ok := parseDecimal(r.value(f))
		if d := n.times(time.Millisecond); d > 0 {
			return d, true
		}
		found = found || ok
	}
	// A proxy and the server may each add a line; the longest obeys both.
	for _, line := range r.lines[retryAfter] {
		if d, ok := r.delay(strings.TrimSpace(line)); ok {
			wait, found = max(wait, d), true
		}
	}
	return wait, found
}

// delay reads Retry-After, where a number of any size is seconds from now.
func (r *response) delay(s string) (time.Duration, bool) {
	if n, ok := parseDecimal(s); ok {
		return n.times(time.Second), true
	}
	return r.durationOrDate(s)
}
