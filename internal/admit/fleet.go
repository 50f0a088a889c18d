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
	// Reserve books a send, and the extra ones. It books nothing if the first wait is
	// longer than within.
	Reserve(l Limits, extra Batch, within time.Duration) Grant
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
	b := &booking{turn: turn{terms: r.terms(limits), route: limits.Route, host: limits.Host}, station: r.turnStation(limits)}
	stock, within := r.stockAt(b.station), min(r.timeLeft(now), Forever)
	var extra Batch
	if b.limited() {
		r.queue(b.station)
		if spare, ok := stock.take(b.terms, limits, now); ok {
			b.turn, b.trip, r.booking = spare, stock.trip, b
			r.unlock()
			if wait := spare.at.Sub(now); wait > within {
				return Refusal{Cause: TooLong, Wait: wait}
			}
			return Refusal{}
		}
		extra = stock.batch(limits)
		extra.Turns = r.followers(b.terms, extra.Turns)
	}
	r.unlock()

	grant := r.askFleet(limits, extra, within)
	answered := time.Now()
	if grant.Hold > 0 && r.Quota != nil {
		r.Quota.holdFor(grant.Hold, answered)
	}
	if grant.Wait > within {
		return Refusal{Cause: TooLong, Wait: grant.Wait}
	}
	b.at, b.trip, r.booking = answered.Add(grant.Wait), answered.Sub(now), b
	if b.limited() {
		r.lock()
		stock.trip, stock.hadRoom = b.trip, grant.Wait <= 0
		for _, wait := range grant.Extra[:min(extra.Turns, len(grant.Extra))] {
			t := b.turn
			t.at = answered.Add(min(wait, Forever))
			r.spare(t, answered)
		}
		r.unlock()
	}
	return Refusal{}
}

// askFleet runs users' code, so a panic must not leave the lines blocked.
func (r *Request) askFleet(limits Limits, extra Batch, within time.Duration) Grant {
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

// terms returns those of a turn under these limits.
func (r *Request) terms(l Limits) terms {
	t := terms{server: r.Fleet.Server(), gates: r.laneKey()}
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

// followers returns how many waiting requests, up to most, could go right after this
// one on the same terms. A turn for one that waits behind a request with other
// terms would go stale.
func (r *Request) followers(t terms, most int) int {
	if r.Pool != nil {
		most = min(most, r.Pool.size-r.Pool.inUse-1)
	}
	if most > 0 && r.Route != nil {
		for key, lane := range *r.lanes() { // its head will be back in the route's line
			if key.route == r.Route && !t.serve(lane.head.waiter.needs) {
				return 0
			}
		}
	}
	found := 0
	for at := atLane; at < stations; at++ {
		n := 0
		for p := r.waiter.places[at].next; p != nil && n < most; p = p.next {
			if !t.serve(p.waiter.needs) {
				most = n
				break
			}
			n++
		}
		found = max(found, n)
	}
	return min(found, most)
}

// spare leaves a turn of the request's booking to others, unless a hold delays it.
func (r *Request) spare(t turn, now time.Time) {
	if t.limited() && (r.Quota == nil || r.Quota.held(now) <= 0) {
		r.stockAt(r.booking.station).put(t)
	}
}
