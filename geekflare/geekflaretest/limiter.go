package geekflaretest

import (
	"math"
	"time"
)

// A Limiter is a way to enforce a per-second limit. Geekflare does not publish
// which it uses, so a client should work with each. In none of them does a
// refused request use up quota.
type Limiter int

const (
	// FixedWindow counts requests in consecutive seconds; see Config.Phase.
	FixedWindow Limiter = iota
	// SlidingLog counts the requests of the last second.
	SlidingLog
	// TokenBucket holds one second of quota, starts full and refills evenly.
	TokenBucket
)

// A meter tracks use of a limit. Times count from the start of window 0 and
// never go back.
type meter interface {
	// take uses up to n requests, and returns how many it got and how many remain.
	take(at time.Duration, n, limit int) (got, left int)
}

func (l Limiter) meter() meter {
	switch l {
	case SlidingLog:
		return new(slidingLog)
	case TokenBucket:
		return new(tokenBucket)
	default:
		return new(fixedWindow)
	}
}

func grant(n, free int) (got, left int) {
	free = max(free, 0) // a plan may shrink below what is already used
	got = min(n, free)
	return got, free - got
}

type fixedWindow struct {
	start time.Duration
	used  int
}

func (w *fixedWindow) take(at time.Duration, n, limit int) (got, left int) {
	if start := at.Truncate(time.Second); start != w.start {
		w.start, w.used = start, 0
	}
	got, left = grant(n, limit-w.used)
	w.used += got
	return got, left
}

type slidingLog struct{ times []time.Duration }

func (l *slidingLog) take(at time.Duration, n, limit int) (got, left int) {
	for len(l.times) > 0 && l.times[0] <= at-time.Second {
		l.times = l.times[1:]
	}
	got, left = grant(n, limit-len(l.times))
	for range got {
		l.times = append(l.times, at)
	}
	return got, left
}

// A tokenBucket counts in billionths of a request, so that a nanosecond refills
// a whole number of them and a client at exactly the rate is never refused.
type tokenBucket struct {
	last    time.Duration
	missing int64
}

func (b *tokenBucket) take(at time.Duration, n, limit int) (got, left int) {
	const request = 1e9
	size := int64(limit) * request
	refill := int64(min(at-b.last, time.Second)) * int64(limit)
	b.last, b.missing = at, max(min(b.missing, size)-refill, 0)
	got, left = grant(n, int((size-b.missing)/request))
	b.missing += int64(got) * request
	return got, left
}

// A quota is the account's rate limit. The other client has no goroutine: what
// it took is worked out, window by window, whenever the quota is next used.
type quota struct {
	meter     meter
	perSecond int
	origin    time.Time // the start of window 0
	other     func(window int) float64
	window    int // the first that the other client has not had its share of
	otherTook int
}

func (q *quota) take(now time.Time, n int) (got, left int) {
	at := now.Sub(q.origin)
	for ; q.other != nil && q.window <= int(at/time.Second); q.window++ {
		if share := min(q.other(q.window), 1); share > 0 {
			want := int(math.Round(share * float64(q.perSecond)))
			took, _ := q.meter.take(time.Duration(q.window)*time.Second, want, q.perSecond)
			q.otherTook += took
		}
	}
	return q.meter.take(at, n, q.perSecond)
}
