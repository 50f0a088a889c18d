package headers

import (
	"net/http"
	"time"
)

// Default is the [Dialect] that reads every form it can recognise without
// knowing the API: Retry-After and its millisecond variants, each IETF
// RateLimit draft, X-RateLimit-* (GitHub, Discord, X and many others), and the
// headers of Kong, Geekflare, OpenAI, Anthropic and Shopify.
//
// Of several request quotas it reports the one with the fewest requests left.
// It skips token quotas, and all quotas of a response that came from a cache.
// A point in time is measured from the Date header, or from now without one.
// It never sets ResetIsFloor.
func Default(h http.Header, now time.Time) Info {
	if len(h) == 0 {
		return Info{}
	}
	r := response{now: now}
	if !r.collect(h) {
		return Info{}
	}
	var info Info
	if !r.cached() {
		info = r.quota()
	}
	info.RetryAfter, info.HasRetryAfter = r.retryAfter()
	return info
}

// quota returns the tightest quota of any dialect. The order matters where two
// dialects describe one quota: the earlier states its reset more exactly.
func (r *response) quota() Info {
	var q Info
	if r.has(ietfState, ietfReset) {
		q = r.ietf()
	}
	if r.has(geekflareLimit, geekflareReset) {
		q = either(q, r.geekflare())
	}
	if r.has(xLimit, xResetAfter) {
		q = either(q, r.xRateLimit())
	}
	if r.has(kongLimitSecond, kongRemainingYear) {
		q = either(q, r.kong())
	}
	if r.has(openAILimit, openAIReset) {
		q = either(q, r.openAI())
	}
	if r.has(anthropicLimit, anthropicReset) {
		q = either(q, r.anthropic())
	}
	if r.has(shopifyCallLimit, shopifyCallLimit) {
		q = either(q, r.shopify())
	}
	return q
}

// either chooses between the reports of two dialects. Servers often state one
// quota twice, for old clients and new; then b fills in what a leaves out.
func either(a, b Info) Info {
	if !sameQuota(a, b) {
		return tighter(a, b)
	}
	if a.Window == 0 {
		a.Window = b.Window
	}
	if !a.HasReset {
		a.Reset, a.HasReset = b.Reset, b.HasReset
	}
	return a
}

func sameQuota(a, b Info) bool {
	return a.Limit > 0 && a.Limit == b.Limit &&
		a.HasRemaining == b.HasRemaining && a.Remaining == b.Remaining &&
		a.Gradual == b.Gradual && (a.Window == 0 || b.Window == 0)
}

// tighter returns the quota that runs out first or, if they run out together,
// the one that comes back last. Any quota is tighter than the zero Info.
func tighter(a, b Info) Info {
	var second bool
	switch {
	case a.HasRemaining != b.HasRemaining:
		second = b.HasRemaining
	case a.Remaining != b.Remaining:
		second = b.Remaining < a.Remaining
	case !a.HasRemaining && a.Limit != b.Limit:
		second = a.Limit == 0 || b.Limit != 0 && b.Limit < a.Limit
	case a.HasReset != b.HasReset:
		second = b.HasReset
	case a.Reset != b.Reset:
		second = b.Reset > a.Reset
	default:
		second = b.Window > a.Window
	}
	if second {
		return b
	}
	return a
}

// gradual marks q as coming back a request at a time, if it says anything.
func gradual(q Info) Info {
	q.Gradual = q != Info{}
	return q
}
