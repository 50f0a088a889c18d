package admit

import (
	"math"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

// timerSlack is how late a timer may fire without the delay costing throughput.
const timerSlack = 2 * time.Millisecond

// RateConfig is a token bucket. A PerSecond of zero lets everyone through.
type RateConfig struct {
	PerSecond float64
	Burst     int
}

// A Rate is a configured limit. Only the head of its line asks the limiter, and
// only for a token that is there: x/time/rate gives back no cancelled
// reservation, and moves none when the limit changes.
type Rate struct {
	source *atomic.Pointer[RateConfig]

	mu      sync.Mutex
	line    line
	lanes   lanes
	stock   stock
	waiting int
	config  *RateConfig // the one that bucket follows
	bucket  *rate.Limiter
	last    time.Time // the bucket's clock, which must never run backwards
	due     time.Time // when the token that the head sleeps for is there
}

// NewRate returns a full bucket that follows config as it changes.
func NewRate(config *atomic.Pointer[RateConfig]) *Rate { return &Rate{source: config} }

// delay returns the time until there is a token.
func (r *Rate) delay(now time.Time) time.Duration {
	if now.Before(r.last) {
		now = r.last
	}
	r.follow(now)
	if r.bucket == nil {
		return 0
	}
	seconds := (1 - r.bucket.TokensAt(now)) / r.config.PerSecond
	d := time.Duration(min(max(seconds, 0)*float64(time.Second), float64(Forever)))
	if d > 0 {
		r.due = now.Add(d)
	}
	return d
}

func (r *Rate) follow(now time.Time) {
	config := r.source.Load()
	switch {
	case config == r.config:
		return
	case config.PerSecond == 0:
		r.bucket = nil
	case r.bucket == nil:
		r.bucket = rate.NewLimiter(rate.Limit(config.PerSecond), config.Burst)
	default:
		r.bucket.SetLimitAt(now, rate.Limit(config.PerSecond))
		r.bucket.SetBurstAt(now, config.Burst)
		r.last = now
	}
	r.config = config
}

// take spends a token. One that fell due within slack is dated then, or each
// late timer would be added to the interval.
func (r *Rate) take(now time.Time, slack time.Duration) {
	if r.bucket == nil {
		return
	}
	if late := now.Sub(r.due); late > 0 && late <= slack {
		now = r.due
	}
	if now.After(r.last) {
		r.last = now
	}
	r.bucket.ReserveN(r.last, 1)
}

// limit returns the bucket as a count in a span of time, or the zero Limit.
func (r *Rate) limit() Limit {
	if r == nil || r.bucket == nil {
		return Limit{}
	}
	span := float64(r.config.Burst) / r.config.PerSecond * float64(time.Second)
	return Limit{Count: r.config.Burst, Per: time.Duration(min(math.Ceil(span), float64(Forever)))}
}

// perSecond returns the limit rounded up, or the largest int if there is none.
func (r *Rate) perSecond() int {
	if r == nil || r.bucket == nil {
		return math.MaxInt
	}
	return int(min(math.Ceil(r.config.PerSecond), math.MaxInt32))
}

// Wake has waiting callers look at a changed config.
func (r *Rate) Wake() {
	r.mu.Lock()
	r.follow(time.Now())
	r.line.wakeHead()
	r.mu.Unlock()
}

// RateStatus is a rate limit at one moment.
type RateStatus struct {
	RateConfig
	Waiting int
}

// Status returns the limit's present state.
func (r *Rate) Status() RateStatus {
	r.mu.Lock()
	defer r.mu.Unlock()
	return RateStatus{*r.source.Load(), r.waiting}
}

// Idle reports whether the bucket is full.
func (r *Rate) Idle(now time.Time) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.bucket == nil || r.bucket.TokensAt(now) >= float64(r.config.Burst)
}
