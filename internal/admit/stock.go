package admit

import (
	"slices"
	"time"
)

const (
	// batchTrips is how many round trips' worth of turns are booked at once under a
	// limit that has room. No turn is used during a round trip, so about one part in
	// this many is lost.
	batchTrips = 8
	// maxBatch bounds the work of one booking.
	maxBatch = 100
	// turnSlack is how late a spare turn may be used, unless a round trip is longer.
	turnSlack = 10 * time.Millisecond
)

// terms are what a turn was booked under.
type terms struct {
	server string
	gates  laneKey // with no quota if that has no limit
}

// serve reports whether a turn on these terms is likely to suit a waiter.
func (t terms) serve(needs terms) bool {
	if t.gates.quota == nil {
		needs.gates.quota = nil
	}
	return t == needs
}

// A turn is the fleet's leave to send once. It serves any request with the same terms.
type turn struct {
	terms
	route, host Limit // when it was booked
	at          time.Time
}

func (t turn) limited() bool { return t.gates.quota != nil || t.route.Count+t.host.Count > 0 }

// outpaced reports whether a rate has at least doubled since the turn was booked.
// After a smaller change another turn would seldom be sooner, as the fleet still
// counts this one, and frequent changes would put the request off for ever.
func (t turn) outpaced(route, host Limit) bool {
	doubled := func(was, is Limit) bool {
		const twice = 1.999 // Per is rounded
		return was.Count > 0 && (is.Count == 0 || float64(is.Count)*float64(was.Per) >= twice*float64(was.Count)*float64(is.Per))
	}
	return doubled(t.route, route) || doubled(t.host, host)
}

// A Batch is how many extra turns to book, and how long after the first they may be.
type Batch struct {
	Turns int
	Span  time.Duration
}

// A stock holds the turns that are booked and that no request has, under its
// gate's lock. They come from callers who left, and from batches.
//
// A booking cannot be called back. If a turn went with its caller, callers who
// give up would push the fleet's bookings ever further ahead, until no turn was
// near enough for anybody to wait for.
type stock struct {
	turns []turn // in order of time
	// trip is how long the last booking took, and hadRoom says that it had no wait.
	trip    time.Duration
	hadRoom bool
}

// batch returns the extra turns to book, so that a long round trip does not set the
// pace. Under a limit that is in demand they cover one round trip, which is enough to
// fill the gap that another process leaves: more would keep the others waiting, and
// this one from hearing of their holds. A window longer than a second may be spent in one.
func (s *stock) batch(l Limits) Batch {
	span := s.trip
	if s.hadRoom {
		span *= batchTrips
	}
	span = min(span, time.Second)
	n := float64(maxBatch - 1)
	for _, l := range [...]Limit{l.Quota, l.Route, l.Host} {
		if l.Count > 0 {
			n = min(n, float64(l.Count)*float64(span)/float64(min(l.Per, time.Second)))
		}
	}
	return Batch{int(n), span}
}

func (s *stock) put(t turn) {
	i, _ := slices.BinarySearchFunc(s.turns, t, func(a, b turn) int { return a.at.Compare(b.at) })
	s.turns = slices.Insert(s.turns, i, t)
}

// take removes the first turn with these terms. It drops those that are long past,
// since the fleet has counted them in an earlier window, and those that l outpaces.
func (s *stock) take(want terms, l Limits, now time.Time) (t turn, ok bool) {
	s.turns = slices.DeleteFunc(s.turns, func(t turn) bool {
		return now.Sub(t.at) > max(s.trip, turnSlack) || t.terms == want && t.outpaced(l.Route, l.Host)
	})
	i := slices.IndexFunc(s.turns, func(t turn) bool { return t.terms == want })
	if i < 0 {
		return t, false
	}
	t = s.turns[i]
	s.turns = slices.Delete(s.turns, i, i+1)
	return t, true
}
