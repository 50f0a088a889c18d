package transport

import (
	"cmp"
	"slices"
	"time"
)

// A Snapshot is a Transport's state at one moment, for a debug endpoint. It
// marshals to JSON, and holds no credential. Each list is in order of host and
// scope, and covers only hosts that have been called and not yet forgotten.
type Snapshot struct {
	Breakers    []BreakerStatus     `json:"breakers"`
	Quotas      []QuotaStatus       `json:"quotas"`
	RateLimits  []RateLimitStatus   `json:"rate_limits"`
	Concurrency []ConcurrencyStatus `json:"concurrency"`
}

// A QueueStatus is what every entry of a Snapshot has.
type QueueStatus struct {
	// Host is empty for a named scope that serves all hosts.
	Host string `json:"host,omitempty"`
	// Scope is the scope's name, or the first pattern of a route with a capacity
	// of its own. It is empty for the host's.
	Scope string `json:"scope,omitempty"`
	// Waiting is how many callers wait. One who needs several limits is counted in each.
	Waiting int `json:"waiting"`
}

// BreakerStatus is one breaker.
type BreakerStatus struct {
	QueueStatus
	State BreakerState `json:"state"`
	// Consecutive is the length of the run of failures.
	Consecutive int `json:"consecutive"`
	// RetryAt is when an open breaker lets a probe go.
	RetryAt time.Time `json:"retry_at,omitzero"`
}

// QuotaStatus is what has been learned of one quota. A zero value is not known.
type QuotaStatus struct {
	QueueStatus
	// Name is from [WithQuota].
	Name string `json:"name,omitempty"`
	// Credential is the start of a hash, enough to tell credentials apart.
	Credential string `json:"credential,omitempty"`
	// Rate is the requests per second to which callers are paced.
	Rate float64 `json:"rate,omitempty"`
	// Limit, Remaining and ResetAt describe a window longer than a second.
	Limit     int       `json:"limit,omitempty"`
	Remaining *int      `json:"remaining,omitempty"`
	ResetAt   time.Time `json:"reset_at,omitzero"`
	HeldUntil time.Time `json:"held_until,omitzero"`
	InFlight  int       `json:"in_flight"`
}

// RateLimitStatus is one configured rate.
type RateLimitStatus struct {
	QueueStatus
	// Rate is in requests per second.
	Rate  float64 `json:"rate"`
	Burst int     `json:"burst"`
}

// ConcurrencyStatus is one set of slots.
type ConcurrencyStatus struct {
	QueueStatus
	// Max is zero while it follows a rate limit that is not known.
	Max      int `json:"max"`
	InFlight int `json:"in_flight"`
}

// Snapshot returns the state of the breakers, quotas and queues.
func (t *Transport) Snapshot() Snapshot {
	a := t.current.Load()
	s := Snapshot{[]BreakerStatus{}, []QuotaStatus{}, []RateLimitStatus{}, []ConcurrencyStatus{}}
	for id, scope := range a.breakers.current {
		for host, b := range scope.All() {
			is := b.Status()
			s.Breakers = append(s.Breakers, BreakerStatus{QueueStatus{host, id.label(), is.Waiting}, BreakerState(is.State), is.Failures, is.ProbeAt})
		}
	}
	for id, scope := range a.quotas.current {
		for key, q := range scope.All() {
			is := q.Status()
			var remaining *int
			if !is.ResetAt.IsZero() {
				remaining = &is.Remaining
			}
			s.Quotas = append(s.Quotas, QuotaStatus{
				QueueStatus: QueueStatus{key.host, id.label(), is.Waiting}, Name: q.name, Credential: q.digest[:min(len(q.digest), 6)],
				Rate: is.PerSecond, Limit: is.Limit, Remaining: remaining,
				ResetAt: is.ResetAt, HeldUntil: is.HeldUntil, InFlight: is.InFlight,
			})
		}
	}
	for _, scopes := range []map[scopeID]*rateScope{a.hostRates.current, a.routeRates.current} {
		for id, scope := range scopes {
			for host, r := range scope.All() {
				is := r.Status()
				s.RateLimits = append(s.RateLimits, RateLimitStatus{QueueStatus{host, id.label(), is.Waiting}, is.PerSecond, is.Burst})
			}
		}
	}
	for id, scope := range a.pools.current {
		for host, p := range scope.All() {
			is := p.Status()
			s.Concurrency = append(s.Concurrency, ConcurrencyStatus{QueueStatus{host, id.label(), is.Waiting}, is.Max, is.InUse})
		}
	}

	slices.SortFunc(s.Breakers, func(a, b BreakerStatus) int { return a.compare(b.QueueStatus) })
	slices.SortFunc(s.RateLimits, func(a, b RateLimitStatus) int { return a.compare(b.QueueStatus) })
	slices.SortFunc(s.Concurrency, func(a, b ConcurrencyStatus) int { return a.compare(b.QueueStatus) })
	slices.SortFunc(s.Quotas, func(a, b QuotaStatus) int {
		return cmp.Or(a.compare(b.QueueStatus), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Credential, b.Credential))
	})
	return s
}

func (q QueueStatus) compare(other QueueStatus) int {
	return cmp.Or(cmp.Compare(q.Host, other.Host), cmp.Compare(q.Scope, other.Scope))
}
