package transport_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/steady-go/steady/policy"
	"github.com/steady-go/steady/transport"
)

func TestTurnOfACallerWhoLeavesGoesToTheNext(t *testing.T) {
	withLearning := atRate(1)
	withLearning.RateLimit.Learn = true
	assumed := withSlots(5)
	assumed.RateLimit.Assume = 1
	for _, tc := range []struct {
		p    policy.Policy
		keys int
	}{{atRate(1), 1}, {atRate(0, routeRate("/", 1)), 1}, {assumed, 1}, {withLearning, 10}} {
		withFleet(t, tc.p, func(t *testing.T, a, b *rig, m *memoryLimiter) {
			b.get("h/?key=0")
			for i := range 9 {
				a.start(a.cancelledIn(time.Duration(i+1)*100*time.Millisecond), fmt.Sprint("h/left?key=", i%tc.keys))
			}
			a.get("h/?key=0").lasted(t, time.Second)
			if len(m.claims) != 2 {
				t.Errorf("%d bookings for 2 attempts", len(m.claims))
			}
		})
	}
}

func TestTurnIsKeptWhenItsCallerLeavesDuringTheRoundTrip(t *testing.T) {
	withFleet(t, atRate(1), func(t *testing.T, a, _ *rig, m *memoryLimiter) {
		m.trip = 50 * time.Millisecond
		a.start(a.cancelledIn(time.Millisecond), "h/left")
		a.get("h/").lasted(t, m.trip)
	})
}

func TestSpareTurnServesNoOtherHostOrQuotaAndGoesStale(t *testing.T) {
	named := atRate(1)
	named.RateLimit.Scope = "all"
	perKey := atRate(0, routeFor("/", func(s *policy.Settings) { s.RateLimit.Rate = 1 }))
	perKey.RateLimit.Assume = 5
	for _, tc := range []struct {
		p     policy.Policy
		pause time.Duration
		next  string
	}{{named, 0, "other/"}, {perKey, 0, "h/?key=other"}, {atRate(1), time.Second, "h/"}} {
		withFleet(t, tc.p, func(t *testing.T, a, b *rig, m *memoryLimiter) {
			b.get("h/")
			a.getIn(a.cancelledIn(100*time.Millisecond), "h/")
			time.Sleep(tc.pause)
			a.get(tc.next)
			if len(m.claims) != 3 {
				t.Errorf("%s: %d bookings, want one for each call", tc.next, len(m.claims))
			}
		})
	}
}

func TestCallerWhoCannotWaitForASpareTurnLeavesIt(t *testing.T) {
	withFleet(t, atRate(1), func(t *testing.T, a, b *rig, _ *memoryLimiter) {
		b.get("h/")
		a.getIn(a.cancelledIn(100*time.Millisecond), "h/")
		a.getIn(a.within(100*time.Millisecond), "h/").turnedAway(t, transport.ErrRateLimited, 900*time.Millisecond)
		a.get("h/").lasted(t, 900*time.Millisecond)
	})
}

func TestReplicaWithManyCredentialsGetsNoMoreOfAHostsRate(t *testing.T) {
	p := atRate(1)
	p.RateLimit.Learn = true
	withFleet(t, p, func(_ *testing.T, a, b *rig, _ *memoryLimiter) {
		b.get("h/")
		for i := range 3 {
			a.queue(1, fmt.Sprint("h/many?key=", i))
		}
		b.queue(2, "h/one")
		a.calls.Wait()
		b.sentAt("one", 2, 4)
	})
}

func TestBookedCallerFollowsARaisedRate(t *testing.T) {
	withFleet(t, atRate(0.1), func(t *testing.T, a, b *rig, m *memoryLimiter) {
		b.get("h/")
		booked := a.start(t.Context(), "h/")
		a.update(atRate(0.1))
		time.Sleep(time.Second)
		if len(m.claims) != 2 {
			t.Errorf("%d bookings after an update that changed nothing, want 2", len(m.claims))
		}
		clear(m.next)
		a.update(atRate(100))
		booked().lasted(t, time.Second)
	})
}

func TestSlowLimiterStillGivesTheRate(t *testing.T) {
	for _, tc := range []struct {
		trip  time.Duration
		share float64
	}{{time.Millisecond, 0.99}, {5 * time.Millisecond, 0.95}, {50 * time.Millisecond, 0.85}} {
		withFleet(t, atRate(100), func(t *testing.T, a, _ *rig, m *memoryLimiter) {
			m.trip = tc.trip
			began := time.Now()
			a.queue(500, "h/")
			a.calls.Wait()
			if share := 4.99 / time.Since(began).Seconds(); share < tc.share || share > 1 || m.booked != 500 {
				t.Errorf("at %v a round trip: %.3f of the rate, and %d turns for 500 calls", tc.trip, share, m.booked)
			}
		})
	}
}

func TestNoTurnIsBookedForACallerWhoHasNoSlot(t *testing.T) {
	p := atRate(100)
	p.Concurrency.Max = 2
	withFleet(t, p, func(t *testing.T, a, _ *rig, m *memoryLimiter) {
		m.trip = 50 * time.Millisecond
		a.queue(20, "h/?after=10s")
		a.calls.Wait()
		if m.booked != 20 {
			t.Errorf("%d turns for 20 calls", m.booked)
		}
	})
}
