package geekflaretest

import (
	"slices"
	"time"
)

// A Request is one entry in a Server's log.
type Request struct {
	// Time is when it arrived.
	Time time.Time
	// Path is the endpoint that it asked for, such as "/ping".
	Path string
	// Target is the "url" or "query" in its body, if it had one.
	Target string
	// Body is its body, cut off just past 1 MiB.
	Body string
	// Status is that of the answer, whether or not the caller waited for it.
	// Zero: there was none, because of a Hang, Drop or Refuse fault.
	Status int
	// Credits is what it was charged.
	Credits int
	// Accepted says that it passed every check and the work began, even if a
	// fault then struck it.
	Accepted bool
	// Throttled says that the rate limit refused it. A scripted 429 does not count.
	Throttled bool
}

// Requests returns a copy of the log, in order of arrival. The log keeps every
// request for as long as the Server lives.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.log)
}

// Stats sums up what a Server has seen.
type Stats struct {
	// Requests is how many are in the log; Accepted and Throttled are how many of
	// them have that field set.
	Requests, Accepted, Throttled int
	// ByStatus counts requests by Request.Status.
	ByStatus map[int]int
	// ByEndpoint counts requests by Request.Path.
	ByEndpoint map[string]int
	// CreditsCharged is the total charged, and CreditsLeft the balance.
	CreditsCharged, CreditsLeft int
	// InFlight is how many callers are waiting now, latency included, and
	// PeakInFlight the most there have been.
	InFlight, PeakInFlight int
	// OtherClient is how many requests Config.OtherClient has taken, up to and
	// including the current window.
	OtherClient int
}

// Stats returns the counts so far.
func (s *Server) Stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.quota.take(time.Now(), 0) // lets the other client catch up
	stats := Stats{
		Requests:     len(s.log),
		ByStatus:     map[int]int{},
		ByEndpoint:   map[string]int{},
		CreditsLeft:  s.credits,
		InFlight:     s.inFlight,
		PeakInFlight: s.peak,
		OtherClient:  s.quota.otherTook,
	}
	for _, r := range s.log {
		stats.ByStatus[r.Status]++
		stats.ByEndpoint[r.Path]++
		stats.CreditsCharged += r.Credits
		if r.Accepted {
			stats.Accepted++
		}
		if r.Throttled {
			stats.Throttled++
		}
	}
	return stats
}
