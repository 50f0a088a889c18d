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
	// Server names where the send goes. A gate may serve many.
	Server() string
	// Reserve books a send, and up to extra more. It books none whose wait is
	// longer than within.
	Reserve(l Limits, extra int, within time.Duration) Grant
}

// A Grant is the time until a send may go, what is left of any hold, and the time
// until each extra send may go.
type Grant struct {
	Wait, Hold time.Duration
	Extra      []time.Duration
}

// A booking is the turn that a request has.
type booking struct {
	turn
	station station // where the request waits for it
	trip    time.Duration
}

// reserve gets the request a turn, once every local station is clear. It is
// entered locked, and unlocks.
//
// Under a limit the request keeps the head of its lines until its turn comes. A
// process thus books once at a time, and the processes take turns.
func (r *Request) reserve(now time.Time) Refusal {
	limits := Limits{Route: r.Route.limit(), Host: r.Host.limit()}
	if r.Quota != nil {
		limits.Quota, limits.Assumed = r.Quota.pacer.shared(r.Quota.since(now))
	}
	b := &booking{turn: turn{terms: r.terms(limits)}, station: r.turnStation(limits)}
	stock, within, extra := r.stockAt(b.station), min(r.timeLeft(now), Forever), 0
	if b.limited() {
		r.queue(b.station)
		if spare, ok := stock.take(b.terms, now); ok {
			b.at, b.trip, r.booking = spare, stock.trip, b
			r.unlock()
			return tooLong(spare.Sub(now), within)
		}
		extra = min(stock.batch(limits), r.followers(limits))
	}
	r.unlock()

	grant := r.askFleet(limits, extra, within)
	answered := time.Now()
	if grant.Hold > 0 && r.Quota != nil {
		r.Quota.holdFor(grant.Hold, answered)
	}
	if grant.Wait > within {
		return tooLong(grant.Wait, within)
	}
	b.at, b.trip, r.booking = answered.Add(grant.Wait), answered.Sub(now), b
	if b.limited() {
		r.lock()
		stock.trip = b.trip
		for _, wait := range grant.Extra[:min(extra, len(grant.Extra))] {
			r.spare(turn{b.terms, answered.Add(min(wait, Forever))}, answered)
		}
		r.unlock()
	}
	return Refusal{}
}

func tooLong(wait, within time.Duration) Refusal {
	if wait > within {
		return Refusal{Cause: TooLong, Wait: wait}
	}
	return Refusal{}
}

// askFleet runs users' code, so a panic must not leave the lines blocked.
func (r *Request) askFleet(limits Limits, extra int, within time.Duration) Grant {
	returned := false
	defer func() {
		if !returned {
			r.Leave()
		}
	}()
	grant := r.Fleet.Reserve(limits, extra, within)
	returned = true
	return grant
}

func (r *Request) terms(l Limits) terms {
	t := terms{server: r.Fleet.Server(), gates: r.laneKey(), route: l.Route, host: l.Host}
	if l.Quota.Count == 0 {
		t.gates.quota = nil
	}
	return t
}

// turnStation is where the request waits for its turn: at the narrowest gate that
// has a limit, so that a slow route or credential stops no other.
func (r *Request) turnStation(l Limits) station {
	switch {
	case r.Route != nil:
		return atRoute
	case r.Quota != nil && (l.Quota.Count > 0 || l.Host.Count == 0):
		return atQuota
	default:
		return atHost
	}
}

func (r *Request) stockAt(at station) *stock {
	switch at {
	case atRoute:
		return &r.Route.stock
	case atQuota:
		return &r.Quota.stock
	default:
		return &r.Host.stock
	}
}

// followers returns how many waiting requests, at most, could go right after this one.
func (r *Request) followers(l Limits) int {
	n := maxBatch
	if l.Quota.Count > 0 {
		n = min(n, r.Quota.waiting)
	}
	if r.Route != nil {
		n = min(n, r.Route.waiting)
	}
	if r.Host != nil {
		n = min(n, r.Host.waiting)
	}
	if r.Pool != nil {
		n = min(n, r.Pool.size-r.Pool.inUse)
	}
	return n - 1
}

// spare leaves a turn of the request's booking to others, unless a hold delays it.
func (r *Request) spare(t turn, now time.Time) {
	if t.limited() && (r.Quota == nil || r.Quota.held(now) <= 0) {
		r.stockAt(r.booking.station).put(t)
	}
}
