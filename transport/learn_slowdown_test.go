package transport_test

import (
	"math"
	"testing"
	"time"
)

const bare429 = "h/?status=429"

// slowedDown runs test once a server has accepted 100 requests in a second, and
// refused three.
func slowedDown(t *testing.T, test func(*testing.T, *rig)) {
	t.Helper()
	withRig(t, learning(), func(t *testing.T, r *rig) {
		r.repeat(100, "h/")
		r.repeat(3, bare429)
		r.get("h/").lasted(t, time.Second)
		test(t, r)
	})
}

func (r *rig) pace() float64 { return r.Snapshot().Quotas[0].Rate }

// nextSecond sends a request a second from now, and returns the pace that it finds.
func (r *rig) nextSecond() float64 {
	time.Sleep(time.Second)
	r.get("h/")
	return r.pace()
}

func TestSlowdownStartsJustUnderTheAcceptedRate(t *testing.T) {
	slowedDown(t, func(t *testing.T, r *rig) {
		r.get("h/")
		r.get("h/").lasted(t, time.Second/90)
	})
}

func TestSlowdownCutsByTheShareRefusedWithinBounds(t *testing.T) {
	for _, c := range []struct {
		accepted, refused int
		want              float64
	}{
		{accepted: 50, refused: 1, want: 90 * 1.005}, // a stray one
		{accepted: 50, refused: 3, want: 90 * 0.85},
		{accepted: 26, refused: 10, want: 90 * 0.75},
		{accepted: 0, refused: 40, want: 90 * 0.5},
	} {
		slowedDown(t, func(t *testing.T, r *rig) {
			r.repeat(c.accepted, "h/")
			r.repeat(c.refused, bare429)
			if got := r.nextSecond(); math.Abs(got-c.want) > 0.01 {
				t.Errorf("%+v: got %v a second", c, got)
			}
		})
	}
}

func TestSlowdownRaisesByAGrowingStepAndThenEnds(t *testing.T) {
	slowedDown(t, func(t *testing.T, r *rig) {
		pace, step := r.pace(), 0.0
		for range 20 {
			next := r.nextSecond()
			if next-pace <= step {
				t.Fatalf("went from %v to %v, after a step of %v", pace, next, step)
			}
			pace, step = next, next-pace
		}
		if got := r.nextSecond(); got != 0 {
			t.Errorf("still %v a second, want no bound", got)
		}
	})
}

func TestSlowdownHasAFloorAndComesBackQuickly(t *testing.T) {
	slowedDown(t, func(t *testing.T, r *rig) {
		r.repeat(300, bare429)
		r.get(bare429).lasted(t, 10*time.Second)
		for range 12 {
			r.nextSecond()
		}
		if got := r.pace(); got < 30 {
			t.Errorf("%v a second after 12 were accepted, want at least 30", got)
		}
	})
}
