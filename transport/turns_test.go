package transport_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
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

func TestFrequentSmallChangesOfRateCostNoTurn(t *testing.T) {
	withFleet(t, atRate(2), func(t *testing.T, a, b *rig, m *memoryLimiter) {
		a.queue(5, "h/")
		b.queue(5, "h/")
		for i := range 60 {
			time.Sleep(100 * time.Millisecond)
			a.update(atRate(2 + float64(i%2)/100))
			b.update(atRate(2 + float64(i%2)/100))
		}
		a.calls.Wait()
		b.calls.Wait()
		if m.booked != 10 {
			t.Errorf("%d turns for 10 calls", m.booked)
		}
	})
}

func TestNoTurnIsBookedForACallerOnOtherTerms(t *testing.T) {
	named := atRate(100)
	named.RateLimit.Scope = "all"
	perKey := atRate(0, routeRate("/", 100))
	perKey.RateLimit.Assume = 1000
	inLanes := atRate(200, routeRate("/", 100))
	inLanes.RateLimit.Assume = 1000
	for i, tc := range []struct {
		p      policy.Policy
		target string
	}{{named, "h%d/"}, {perKey, "h/?key=%d"}, {inLanes, "h/?key=%d"}} {
		withFleet(t, tc.p, func(t *testing.T, a, _ *rig, m *memoryLimiter) {
			m.trip = 50 * time.Millisecond
			for i := range 120 {
				a.queue(1, fmt.Sprintf(tc.target, i/2%4))
			}
			a.calls.Wait()
			if m.booked > 126 {
				t.Errorf("case %d: %d turns for 120 calls", i, m.booked)
			}
		})
	}
}

// A distantLimiter is one replica's way to a limiter.
type distantLimiter struct {
	*memoryLimiter
	trip time.Duration
}

func (d distantLimiter) Reserve(_ context.Context, c transport.Claim) (transport.Grant, error) {
	time.Sleep(d.trip / 2)
	defer time.Sleep(d.trip / 2)
	return d.book(c)
}

// busyFleet keeps a replica busy for d at each distance from m, and returns when each sent.
func busyFleet(t *testing.T, p policy.Policy, m *memoryLimiter, d time.Duration, trips ...time.Duration) (sent [][]time.Duration) {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	defer cancel()
	var (
		wg      sync.WaitGroup
		servers []*stub
	)
	for _, trip := range trips {
		server := newStub(reply(http.StatusOK))
		servers = append(servers, server)
		rt := newTransport(t, server, p, transport.WithSharedLimiter(distantLimiter{m, trip}))
		for range 100 {
			wg.Go(func() {
				for range 1000 {
					if roundTrip(rt, newRequest(ctx, t, http.MethodGet, "https://h/", nil)).err != nil {
						return
					}
				}
			})
		}
	}
	wg.Wait()
	for _, server := range servers {
		sent = append(sent, server.times())
	}
	return sent
}

func TestBatchesStarveNoReplica(t *testing.T) {
	const near, far = time.Millisecond, 50 * time.Millisecond
	for _, tc := range []struct {
		trips []time.Duration
		least int
	}{
		{[]time.Duration{far, far}, 400},
		{[]time.Duration{far, near}, 350},
		{[]time.Duration{far, far, far, far}, 200},
		{[]time.Duration{far, far, far, near}, 40},
	} {
		synctest.Test(t, func(t *testing.T) {
			total := 0
			for i, sent := range busyFleet(t, atRate(100), newMemoryLimiter(), 10*time.Second, tc.trips...) {
				if total += len(sent); len(sent) < tc.least {
					t.Errorf("%v: replica %d sent %d, want %d or more", tc.trips, i, len(sent), tc.least)
				}
			}
			if total < 950 || total > 1000 {
				t.Errorf("%v: %d sent, of 1000 allowed", tc.trips, total)
			}
		})
	}
}

func TestQueueOfCallersNearTheirDeadlinesStillGetsTheRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var wg sync.WaitGroup
		server := newStub(reply(http.StatusOK))
		rt := newTransport(t, server, atRate(100), transport.WithSharedLimiter(distantLimiter{newMemoryLimiter(), 30 * time.Millisecond}))
		for range 2000 {
			wg.Go(func() {
				ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
				defer cancel()
				roundTrip(rt, newRequest(ctx, t, http.MethodGet, "https://h/", nil))
			})
			time.Sleep(5 * time.Millisecond)
		}
		wg.Wait()
		if n := server.count(); n < 850 {
			t.Errorf("%d sent, of 1000 allowed", n)
		}
	})
}

func TestBusyReplicasHearOfAHoldWithinARoundTripEach(t *testing.T) {
	const trip, from = 50 * time.Millisecond, 5 * time.Second
	p := atRate(100)
	p.RateLimit.Learn = true
	synctest.Test(t, func(t *testing.T) {
		m := newMemoryLimiter()
		time.AfterFunc(from, func() {
			m.mu.Lock()
			c := m.claims[0]
			m.mu.Unlock()
			_ = m.Hold(t.Context(), transport.Hold{Host: c.Host, Quota: c.Quota, For: time.Minute})
		})
		all := slices.Concat(busyFleet(t, p, m, 10*time.Second, trip, trip, trip)...)
		if late := slices.Max(all) - from; late < 0 || late > 4*trip {
			t.Errorf("the last request went %v into the hold", late)
		}
	})
}
