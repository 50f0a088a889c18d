package headers

import "time"

// xRateLimit reads the X-RateLimit-* headers that most APIs send, and the same
// spelled X-Rate-Limit-*.
func (r *response) xRateLimit() Info {
	q := r.counts(xLimit, xRemaining)
	// Discord's Reset-After needs no clock, so it is the more exact.
	if n, ok := parseDecimal(r.value(xResetAfter)); ok {
		q.Reset, q.HasReset = n.times(time.Second), true
	} else {
		q.Reset, q.HasReset = r.reset(r.value(xReset))
	}
	// Geekflare's older set names the window in the limit alone.
	if !r.has(xLimit, xLimit) && !r.has(kongRemainingSecond, kongRemainingSecond) {
		if limit, ok := parseCount(r.value(kongLimitSecond)); ok {
			q.Limit, q.Window = limit, time.Second
			if !q.HasReset {
				q.Reset, q.HasReset = time.Second, true
			}
		}
	}
	if r.has(xDashedLimit, xDashedReset) {
		q = either(q, r.triple(xDashedLimit, xDashedRemaining, xDashedReset))
	}
	return q
}
