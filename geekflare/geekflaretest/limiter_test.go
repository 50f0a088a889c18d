package geekflaretest_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/steady-go/steady/geekflare/geekflaretest"
)

// drain calls until it is refused, and returns how many calls got through.
func drain(t *testing.T, srv *geekflaretest.Server) int {
	t.Helper()
	for n := range 100 {
		if call(t, srv, "/up").status == http.StatusTooManyRequests {
			return n
		}
	}
	t.Fatal("never refused")
	return 0
}

func drainAt(t *testing.T, srv *geekflaretest.Server, offsets ...time.Duration) []int {
	t.Helper()
	start := time.Now()
	var got []int
	for _, offset := range offsets {
		time.Sleep(time.Until(start.Add(offset)))
		got = append(got, drain(t, srv))
	}
	return got
}

func TestEachLimiterGivesQuotaBackInItsOwnWay(t *testing.T) {
	for name, c := range map[string]struct {
		cfg  geekflaretest.Config
		want []int
	}{
		"fixed":   {geekflaretest.Config{}, []int{10, 0, 0, 10, 0, 10}},
		"phase":   {geekflaretest.Config{Phase: 700 * ms}, []int{10, 0, 10, 0, 0, 10}},
		"sliding": {geekflaretest.Config{Limiter: geekflaretest.SlidingLog}, []int{10, 0, 0, 0, 10, 10}},
		"bucket":  {geekflaretest.Config{Limiter: geekflaretest.TokenBucket}, []int{10, 1, 1, 3, 5, 10}},
	} {
		c.cfg.PerSecond = 10
		bubble(t, c.cfg, func(t *testing.T, srv *geekflaretest.Server) {
			equal(t, name, drainAt(t, srv, 500*ms, 700*ms-1, 700*ms, 1000*ms, 1500*ms, time.Hour), c.want)
		})
	}
}

func TestOtherClientTakesItsShareOfEveryWindow(t *testing.T) {
	shares := []float64{0.2, 0.6, 7, -1, 0.3}
	for _, limiter := range []geekflaretest.Limiter{geekflaretest.FixedWindow, geekflaretest.SlidingLog, geekflaretest.TokenBucket} {
		var asked []int
		cfg := geekflaretest.Config{PerSecond: 10, Limiter: limiter, OtherClient: func(window int) float64 {
			asked = append(asked, window)
			return shares[window]
		}}
		bubble(t, cfg, func(t *testing.T, srv *geekflaretest.Server) {
			equal(t, "left for us", drainAt(t, srv, 0, time.Second, 4*time.Second), []int{8, 4, 7})
			equal(t, "taken", srv.Stats().OtherClient, 2+6+10+0+3)
			equal(t, "windows asked", asked, []int{0, 1, 2, 3, 4})
		})
	}
}

func TestOtherClientFollowsThePhase(t *testing.T) {
	cfg := geekflaretest.Config{PerSecond: 10, Phase: 300 * ms, OtherClient: func(w int) float64 { return float64(w+1) / 10 }}
	bubble(t, cfg, func(t *testing.T, srv *geekflaretest.Server) {
		equal(t, "left for us", drainAt(t, srv, 0, 300*ms, 1300*ms), []int{9, 8, 7})
		time.Sleep(time.Second)
		equal(t, "taken, with nothing sent in the last window", srv.Stats().OtherClient, 1+2+3+4)
	})
}

func TestLimitAppliesAtArrival(t *testing.T) {
	bubble(t, geekflaretest.Config{PerSecond: 1, MinLatency: 300 * ms}, func(t *testing.T, srv *geekflaretest.Server) {
		time.Sleep(200 * ms)
		equal(t, "sent at 0.2 s, arrives at 0.5 s", call(t, srv, "/up").status, 200)
		equal(t, "sent at 0.8 s, arrives at 1.1 s", call(t, srv, "/up").status, 200)
		equal(t, "sent at 1.4 s, arrives at 1.7 s", call(t, srv, "/up").status, 429)
	})
}
