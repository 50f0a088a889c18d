package admit

import "time"

// lock takes the gates' locks, always in this order. No Rate is both a route's
// and a host's.
func (r *Request) lock() {
	if r.Quota != nil {
		r.Quota.mu.Lock()
	}
	if r.Route != nil {
		r.Route.mu.Lock()
	}
	if r.Pool != nil {
		r.Pool.mu.Lock()
	}
	if r.Host != nil {
		r.Host.mu.Lock()
	}
}

func (r *Request) unlock() {
	if r.Host != nil {
		r.Host.mu.Unlock()
	}
	if r.Pool != nil {
		r.Pool.mu.Unlock()
	}
	if r.Route != nil {
		r.Route.mu.Unlock()
	}
	if r.Quota != nil {
		r.Quota.mu.Unlock()
	}
}

// lines returns each station's line, or nil where the request has no gate.
func (r *Request) lines() (lines [stations]*line) {
	if r.Quota != nil {
		lines[atHold], lines[atQuota] = &r.Quota.holdLine, &r.Quota.line
	}
	if ls := r.lanes(); ls != nil && len(*ls) > 0 {
		lines[atLane] = (*ls)[r.laneKey()]
	}
	if r.Route != nil {
		lines[atRoute] = &r.Route.line
	}
	if r.Pool != nil {
		lines[atPool] = &r.Pool.line
	}
	if r.Host != nil {
		lines[atHost] = &r.Host.line
	}
	return lines
}

// obstacle returns the first station that stops the request, how long to sleep
// there, and the longest wait that is certain at any station.
func (r *Request) obstacle(now time.Time) (at station, delay, known time.Duration) {
	var delays [stations]time.Duration
	if r.Quota != nil {
		delays[atHold], delays[atQuota], known = r.Quota.delays(now)
	}
	if r.Route != nil {
		delays[atRoute] = r.Route.delay(now)
	}
	if r.Host != nil {
		delays[atHost] = r.Host.delay(now)
	}
	if r.Pool != nil {
		if r.Pool.size = r.poolSize(); r.Pool.inUse >= r.Pool.size {
			delays[atPool] = untilWoken
		}
	}
	known = max(known, delays[atRoute], delays[atHost])
	switch b := r.booking; {
	case b == nil:
	case b.outpaced(r.Route.limit(), r.Host.limit()):
		r.booking = nil
	default:
		delays[b.station] = max(delays[b.station], b.at.Sub(now))
	}

	if w := r.waiter; w != nil && w.aside && delays[atHold] <= 0 {
		if at, delay = r.firstStop(atQuota, &delays); at < stations {
			return at, delay, known
		}
	}
	at, delay = r.firstStop(atHold, &delays)
	return at, delay, known
}

// firstStop returns the first station, from the given one on, that has a delay or
// somebody ahead.
func (r *Request) firstStop(from station, delays *[stations]time.Duration) (station, time.Duration) {
	w, lines := r.waiter, r.lines()
	for at := from; at < stations; at++ {
		switch l := lines[at]; {
		case l == nil:
		case at == atHold && w != nil && w.at != atHold && delays[at] <= 0: // it has left this line
		case l.head != nil && l.head.waiter != w:
			return at, untilWoken
		case delays[at] > 0:
			return at, delays[at]
		}
	}
	return stations, 0
}

func (r *Request) poolSize() int {
	config := r.Pool.config.Load()
	if config.Max > 0 {
		return config.Max
	}
	size := r.Host.perSecond()
	if config.OfRoute {
		size = min(size, r.Route.perSecond())
	}
	if r.Quota != nil && r.Quota.pacer.limit > 0 {
		size = min(size, r.Quota.pacer.limit)
	}
	return size
}

// limitChanged returns the signal for a caller whose pool may grow with the quota.
func (r *Request) limitChanged(at station) <-chan struct{} {
	if at != atPool || r.Quota == nil || r.Pool.line.head.waiter != r.waiter {
		return nil
	}
	return r.Quota.limitChanged()
}

// full reports whether a newcomer finds its queue at the bound: the pool's when
// there are more callers than free slots, and the rate limit's when it is tokens
// that they lack.
func (r *Request) full() bool {
	if p := r.Pool; p != nil {
		if p.waiting-max(p.size-p.inUse, 0) >= r.PoolQueue {
			return true
		}
		if !r.rateBound() {
			return false
		}
	}
	return r.Quota != nil && r.Quota.waiting >= r.RateQueue ||
		r.Route != nil && r.Route.waiting >= r.RateQueue ||
		r.Host != nil && r.Host.waiting >= r.RateQueue
}

// queue puts the request in the line at a station, keeps it at the head of the
// lines before, and takes it out of those after. Or it steps aside,
// as the package comment describes.
func (r *Request) queue(at station) {
	if r.waiter == nil {
		r.waiter = &waiter{woken: make(chan struct{}, 1), deadline: r.Deadline, maxWait: r.MaxWait}
		if r.Fleet != nil {
			r.waiter.needs = terms{r.Fleet.Server(), r.laneKey()}
		}
		r.count(1)
	}
	w := r.waiter
	w.at = at
	w.back = at != atHold && (w.back || w.aside && at < atQuota)
	if w.aside = at >= atQuota && !w.back && r.lanes() != nil; w.aside {
		r.lanes().open(r.laneKey())
	}
	for i, l := range r.lines() {
		switch s := station(i); {
		case l == nil:
		case w.aside && (s == atRoute || s == atPool):
			l.leave(&w.places[s])
		case s == at, s < at && s != atHold:
			l.join(&w.places[s], w)
		default:
			l.leave(&w.places[s])
		}
	}
	r.lanes().closeIfEmpty(r.laneKey())
}

func (r *Request) leave() {
	if r.waiter == nil {
		return
	}
	for s, l := range r.lines() {
		if l != nil {
			l.leave(&r.waiter.places[s])
		}
	}
	r.lanes().closeIfEmpty(r.laneKey())
	r.count(-1)
	r.waiter = nil
}

func (r *Request) count(n int) {
	if r.Quota != nil {
		r.Quota.waiting += n
	}
	if r.Route != nil {
		r.Route.waiting += n
	}
	if r.Pool != nil {
		r.Pool.waiting += n
	}
	if r.Host != nil {
		r.Host.waiting += n
	}
}

func (r *Request) take(now time.Time) (t Ticket) {
	if r.Quota != nil {
		t = r.Quota.take(now)
	}
	if r.Route != nil {
		r.Route.take(now, r.slack(atRoute))
	}
	if r.Pool != nil {
		r.Pool.inUse++
	}
	if r.Host != nil {
		r.Host.take(now, r.slack(atHost))
	}
	return t
}

// slack returns how long after its token fell due the request may be going for
// no reason but a late timer, or the fleet's round trip.
func (r *Request) slack(at station) time.Duration {
	switch {
	case r.booking != nil:
		return timerSlack + r.booking.trip
	case r.waiter != nil && r.waiter.at == at:
		return timerSlack
	default:
		return 0
	}
}
