package geekflare_test

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/steady-go/steady/geekflare"
	"github.com/steady-go/steady/geekflare/geekflaretest"
)

func TestRateAndCapComeFromTheFirstAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, geekflaretest.Config{PerSecond: 10, Processing: takes(100 * time.Millisecond)}, geekflare.Config{})
		between(t, "50 calls", batch(t, r, "/ping", 50), 4*time.Second, 4300*time.Millisecond)
		log, stats := r.srv.Requests(), r.srv.Stats()
		between(t, "second request", log[1].Time.Sub(log[0].Time), 100*time.Millisecond, 100*time.Millisecond)
		if stats.Throttled != 0 || stats.PeakInFlight < 9 || stats.PeakInFlight > 10 {
			t.Errorf("%+v", stats)
		}
	})
}

func TestWrongOrChangedPlanIsFollowed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, geekflaretest.Config{PerSecond: 5, MinLatency: 10 * time.Millisecond}, geekflare.Config{Plan: geekflare.Business})
		between(t, "stated too high", batch(t, r, "/ping", 50), 9*time.Second, 11*time.Second)
		r.srv.SetPlan(25)
		between(t, "upgraded", batch(t, r, "/ping", 100), 3*time.Second, 5*time.Second)
		r.srv.SetPlan(2)
		between(t, "downgraded", batch(t, r, "/ping", 40), 19*time.Second, 22*time.Second)
		if n := r.srv.Stats().Throttled; n > 20+25 {
			t.Errorf("%d 429s, want one burst's worth for each surprise", n)
		}
	})
}

func TestCallersWithinThePlanAreNotDelayed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, geekflaretest.Config{PerSecond: 10}, geekflare.Config{Plan: geekflare.Growth})
		for range 5 {
			between(t, "ten at once", batch(t, r, "/ping", 10), 0, 0)
			time.Sleep(time.Second)
		}
	})
}

func TestRateIsACeilingUnderThePlan(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, geekflaretest.Config{PerSecond: 25, Processing: takes(2 * time.Second)}, geekflare.Config{Rate: 4})
		batch(t, r, "/ping", 20)
		log := r.srv.Requests()
		for i := range log[4:] {
			between(t, "span of five requests", log[i+4].Time.Sub(log[i].Time), time.Second, time.Minute)
		}
		if peak := r.srv.Stats().PeakInFlight; peak != 4 {
			t.Errorf("%d in flight, want 4", peak)
		}
	})
}

func TestAuditsNeverStarveLookups(t *testing.T) {
	for _, audit := range []time.Duration{0, 30 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, geekflaretest.Config{PerSecond: 5, Processing: func(path string) time.Duration {
				if path == "/lighthouse" {
					return audit
				}
				return 0
			}}, geekflare.Config{Plan: geekflare.Starter})
			var wg sync.WaitGroup
			wg.Go(func() { batch(t, r, "/lighthouse", 100) })
			synctest.Wait()
			// The two queues take turns as they wake, so lookups get at least one place in each second's burst.
			between(t, "five lookups", batch(t, r, "/dnsrecord", 5), 0, 5*time.Second)
			wg.Wait()
		})
	}
}

func TestRaisedCapReachesTheRateOnSlowEndpoints(t *testing.T) {
	for limit, want := range map[int]int{0: 5, 50: 50} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, geekflaretest.Config{PerSecond: 5, Processing: takes(10 * time.Second)},
				geekflare.Config{Plan: geekflare.Starter, MaxInFlight: limit})
			batch(t, r, "/lighthouse", 100)
			if s := r.srv.Stats(); s.PeakInFlight != want || s.Throttled != 0 {
				t.Errorf("MaxInFlight %d: %+v", limit, s)
			}
		})
	}
}
