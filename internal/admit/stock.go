package admit

import (
	"slices"
	"time"
)

const (
	// batchTrips is how many round trips' worth of turns are booked at once. No
	// turn is used during a round trip, so about one part in this many is lost.
	batchTrips = 8
	// maxBatch bounds the work of one booking.
	maxBatch = 100
	// turnSlack is how late any spare turn may be used.
	turnSlack = 10 * time.Millisecond
)

// terms are what a turn was booked under. It serves any request with the same.
type terms struct {
	server      string
	gates       laneKey // with no quota if that has no limit
	route, host Limit
}

func (t terms) limited() bool { return t.gates.quota != nil || t.route.Count+t.host.Count > 0 }

// A turn is the fleet's leave to send once.
type turn struct {
	terms
	at time.Time
}

// A stock holds the turns that are booked and that no request has, under its
// gate's lock. They come from callers who left, and from batches.
//
// A booking cannot be called back. If a turn went with its caller, callers who
// give up would push the fleet's bookings ever further ahead, until no turn was
// near enough for anybody to wait for.
type stock struct {
	turns []turn        // in order of time
	trip  time.Duration // of the last booking
}

// span is the time that a batch covers.
func (s *stock) span() time.Duration { return min(batchTrips*s.trip, time.Second) }

// batch returns how many extra turns to book, so that a long round trip does not
// set the pace. A window longer than a second may be spent in one.
func (s *stock) batch(l Limits) int {
	n := float64(maxBatch)
	for _, l := range [...]Limit{l.Quota, l.Route, l.Host} {
		if l.Count > 0 {
			n = min(n, float64(l.Count)*float64(s.span())/float64(min(l.Per, time.Second)))
		}
	}
	return int(n)
}

func (s *stock) put(t turn) {
	i, _ := slices.BinarySearchFunc(s.turns, t, func(a, b turn) int { return a.at.Compare(b.at) })
	s.turns = slices.Insert(s.turns, i, t)
}

// take removes the first turn with these terms. It drops those that are long past,
// since the fleet has counted them in an earlier window.
func (s *stock) take(want terms, now time.Time) (at time.Time, ok bool) {
	s.turns = slices.DeleteFunc(s.turns, func(t turn) bool { return now.Sub(t.at) > max(s.span(), turnSlack) })
	i := slices.IndexFunc(s.turns, func(t turn) bool { return t.terms == want })
	if i < 0 {
		return at, false
	}
	at = s.turns[i].at
	s.turns = slices.Delete(s.turns, i, i+1)
	return at, true
}
