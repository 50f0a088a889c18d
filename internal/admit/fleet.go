package admit

import "time"

// A Limit allows Count sends in any span of Per. The zero value is no limit.
type Limit struct {
	Count int
	Per   time.Duration
}

// Limits are those that a request is under.
type Limits struct {
	Quota, Route, Host Limit
	// Assumed says that the server has not stated Quota.
	Assumed bool
}

// A Fleet books sends against limits that other processes share.
type Fleet interface {
	// Reserve books a send, and returns the time until it may go and what is left
	// of any hold. It books nothing if the wait is longer than within.
	Reserve(l Limits, within time.Duration) (wait, hold time.Duration)
}

// reserve asks the fleet for a turn, once every local station is clear. It is
// entered locked, and unlocks.
//
// Under a limit the request keeps the head of its lines until its turn comes. A
// process thus has one booking at a time, and the processes take turns.
func (r *Request) reserve(now time.Time) Refusal {
	limits := Limits{Route: r.Route.limit(), Host: r.Host.limit()}
	if r.Quota != nil {
		limits.Quota, limits.Assumed = r.Quota.pacer.shared(r.Quota.since(now))
	}
	if limits.Quota.Count+limits.Route.Count+limits.Host.Count > 0 {
		r.queue(r.turnStation())
	}
	r.unlock()

	within := min(r.timeLeft(now), Forever)
	wait, hold := r.askFleet(limits, within)
	now = time.Now()
	if hold > 0 && r.Quota != nil {
		r.Quota.holdFor(hold, now)
	}
	if wait > within {
		return Refusal{Cause: TooLong, Wait: wait}
	}
	r.reserved, r.turn = true, now.Add(wait)
	return Refusal{}
}

// askFleet runs users' code, so a panic must not leave the lines blocked.
func (r *Request) askFleet(limits Limits, within time.Duration) (wait, hold time.Duration) {
	returned := false
	defer func() {
		if !returned {
			r.Leave()
		}
	}()
	wait, hold = r.Fleet.Reserve(limits, within)
	returned = true
	return wait, hold
}

// turnStation is where the request waits for its turn. A route with its own rate
// may have long to wait, and does so where it stops no other route.
func (r *Request) turnStation() station {
	switch {
	case r.Route != nil:
		return atRoute
	case r.Quota != nil:
		return atQuota
	default:
		return atHost
	}
}
