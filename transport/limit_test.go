package transport_test

import (
	"context"
	"fmt"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/steady-go/steady/policy"
	"github.com/steady-go/steady/transport"
)

func TestRateHoldsFromTheFirstSecond(t *testing.T) {
	p := atRate(4)
	withRig(t, p, func(_ *testing.T, r *rig) {
		r.queue(5, "h/")
		r.sentAt("", 0, .25, .5, .75, 1)
	})
	p.RateLimit.Burst = 3
	withRig(t, p, func(_ *testing.T, r *rig) {
		r.queue(5, "h/")
		r.sentAt("", 0, 0, 0, .25, .5)
	})
}

func TestQueuesAreFirstInFirstOut(t *testing.T) {
	both := atRate(1)
	both.Concurrency.Max = 2
	for _, p := range []policy.Policy{atRate(1), withSlots(1), both} {
		withRig(t, p, func(_ *testing.T, r *rig) {
			for i := range 20 {
				r.queue(1, fmt.Sprintf("h/%d/?after=1s", i))
			}
			for i := range 20 {
				r.sentAt(fmt.Sprintf("/%d/", i), float64(i))
			}
		})
	}
}

func TestCallerWhoLeavesAQueueCostsNothing(t *testing.T) {
	for _, p := range []policy.Policy{atRate(1), withSlots(1)} {
		withRig(t, p, func(t *testing.T, r *rig) {
			r.getIn(r.within(0), "h/gone").ends(t, 0, 0, transport.StopDeadline)
			r.queue(1, "h/stay?after=1s")
			for range 5 {
				r.start(r.cancelledIn(time.Second/2), "h/gone")
			}
			r.queue(1, "h/stay")
			errorMatches(t, r.getIn(r.cancelledIn(time.Second/4), "h/gone").err, context.Canceled, true)
			r.sentAt("stay", 0, 1)
			r.sentAt("gone")
		})
	}
}

func TestRateWaitPastTheDeadlineIsErrRateLimited(t *testing.T) {
	withRig(t, atRate(1), func(t *testing.T, r *rig) {
		r.queue(5, "h/")
		r.getIn(r.within(time.Second/2), "h/").turnedAway(t, transport.ErrRateLimited, time.Second)
		late := r.getIn(r.within(2*time.Second), "h/")
		errorMatches(t, late.err, transport.ErrRateLimited, true)
		errorMatches(t, late.err, context.DeadlineExceeded, true)
	})
}

func TestFullQueueRefusesAtOnceAndClosesTheBody(t *testing.T) {
	rate, slots := atRate(1), withSlots(1)
	rate.RateLimit.MaxQueue, slots.Concurrency.MaxQueue = 2, 2
	for _, p := range []policy.Policy{rate, slots} {
		withRig(t, p, func(t *testing.T, r *rig) {
			r.queue(3, "h/?after=1s")
			body := newSpyBody("x")
			x := roundTrip(r, newRequest(t.Context(), t, http.MethodPost, "https://h/", body))
			errorMatches(t, x.err, transport.ErrQueueFull, true)
			if x.lasted(t, 0); body.closes.Load() != 1 {
				t.Errorf("the body was closed %d times", body.closes.Load())
			}
			r.sentAt("", 0, 1, 2)
		})
	}
}

func TestEveryAttemptPaysForAToken(t *testing.T) {
	p := atRate(1)
	p.Retry = atOnce
	withRig(t, p, func(_ *testing.T, r *rig) {
		r.get("h/?status=429")
		r.sentAt("", 0, 1, 2)
	})
}

func TestSlotIsFreedAtTheHeadersAFailureOrAPanic(t *testing.T) {
	withRig(t, withSlots(1), func(t *testing.T, r *rig) {
		unclosed, err := r.RoundTrip(r.request(t.Context(), "h/?status=404"))
		if err != nil {
			t.Fatal(err)
		}
		defer unclosed.Body.Close()
		mustPanic(t, func() { r.get("h/?panic=1") })
		r.getIn(r.within(time.Second), "h/?after=1h")
		r.queue(2, "h/last?after=1s")
		r.sentAt("last", 1, 2)
	})
}

func TestNoSlotIsHeldThroughABackoff(t *testing.T) {
	p := withSlots(1)
	p.Retry = everySecond
	withRig(t, p, func(t *testing.T, r *rig) {
		r.queue(1, "h/?status=500")
		r.get("h/").lasted(t, 0)
	})
}

func TestQueueTimeIsChargedToTheTotalAndNotTheAttempt(t *testing.T) {
	p := withSlots(1)
	p.Timeout = policy.Timeout{Attempt: 3 * time.Second, Total: 7 * time.Second}
	withRig(t, p, func(t *testing.T, r *rig) {
		r.queue(2, "h/?after=2s")
		third := r.start(t.Context(), "h/?after=2s")
		r.queue(1, "h/?after=2s")
		errorMatches(t, r.get("h/?after=2s").err, transport.ErrTimeout, true)
		if third().ends(t, 200, 1, transport.StopSuccess); third().Queued != 4*time.Second {
			t.Errorf("queued for %v", third().Queued)
		}
	})
}

func TestAutoConcurrencyFollowsTheRate(t *testing.T) {
	limits := func(s *policy.Settings) { s.RateLimit.Rate, s.Concurrency.Max = 2, policy.Auto }
	var top policy.Policy
	limits(&top.Settings)
	for _, p := range []policy.Policy{top, policyOf(policy.Settings{}, routeFor("/", limits))} {
		withRig(t, p, func(_ *testing.T, r *rig) {
			r.queue(4, "h/?after=10s")
			r.sentAt("", 0, .5, 10, 10.5)
		})
	}
}

func TestPacedCallersDoNotStopOthersInASharedPool(t *testing.T) {
	hosts, keys := atRate(1), withSlots(10)
	hosts.Concurrency = policy.Concurrency{Max: 10, Scope: "all"}
	keys.RateLimit.Assume = 1
	for other, p := range map[string]policy.Policy{"other/": hosts, "h/?key=b": keys} {
		withRig(t, p, func(t *testing.T, r *rig) {
			r.queue(4, "h/paced")
			r.get(other).lasted(t, 0)
		})
	}
}

func TestLimitLayersWorkInEitherOrderAndApart(t *testing.T) {
	rate := func() transport.Layer { return transport.RateLimit(policy.RateLimit{Rate: 1}) }
	slots := func() transport.Layer { return transport.Concurrency(policy.Concurrency{Max: 2}) }
	for _, layers := range [][]transport.Layer{{rate(), slots()}, {slots(), rate()}, {slots(), cloning, rate()}} {
		synctest.Test(t, func(t *testing.T) {
			r := &rig{t: t, server: newStub(obey)}
			rt := transport.Chain(r.server, layers...)
			for range 4 {
				r.calls.Go(func() { roundTrip(rt, r.request(t.Context(), "h/?after=5s")) })
			}
			r.sentAt("", 0, 1, 5, 6)
		})
	}
}

func TestCallerWhoNeedsTwoBusyLimitsIsNotStarved(t *testing.T) {
	p := atRate(1, routeFor("/own", func(s *policy.Settings) { s.Concurrency.Scope = "own" }))
	p.Concurrency = policy.Concurrency{Max: 1, Scope: "all"}
	withRig(t, p, func(t *testing.T, r *rig) {
		r.queue(100, "h/own")
		both := r.start(t.Context(), "h/")
		for i := range 100 {
			r.queue(1, fmt.Sprintf("host%d/?after=1700ms", i))
			time.Sleep(time.Second)
		}
		if both().took > 10*time.Second {
			t.Errorf("took %v", both().took)
		}
	})
}
