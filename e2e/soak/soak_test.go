//go:build unix

package soak

import (
	"flag"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/steady-go/steady/policy"
	"github.com/steady-go/steady/transport"
)

var calls = flag.Int("calls", 10_000, "how many calls to make, half over each protocol")

const (
	minCalls = 10_000 // fewer might miss a kind of fault
	callers  = 32
	slots    = 24 // fewer than the callers, so that there is always a queue
	idle     = 500 * time.Millisecond
)

// soakPolicy has every layer on, with times short enough for a test.
func soakPolicy() policy.Policy {
	p := policy.Default()
	p.Retry.Backoff.Initial = 5 * time.Millisecond
	p.Timeout = policy.Timeout{Idle: idle, Attempt: 10 * time.Second, Total: time.Minute}
	p.Breaker.Cooldown, p.Breaker.OutageWait = 20*time.Millisecond, 30*time.Second
	p.RateLimit.Rate, p.RateLimit.Burst = 100_000, callers
	p.Concurrency.Max = slots
	return p
}

func TestSoak(t *testing.T) {
	if *calls < minCalls {
		t.Fatalf("-calls is %d, want at least %d", *calls, minCalls)
	}
	for _, proto := range []string{"HTTP/1.1", "HTTP/2.0"} {
		t.Run(proto, func(t *testing.T) { soak(t, proto, *calls/2) })
	}
}

func soak(t *testing.T, proto string, jobs int) {
	protocols := new(http.Protocols)
	protocols.SetHTTP1(proto == "HTTP/1.1")
	protocols.SetUnencryptedHTTP2(proto == "HTTP/2.0")
	s := &site{t: t, protocols: protocols, arrivals: make([]atomic.Int32, jobs)}
	if err := s.start(); err != nil {
		t.Fatal(err)
	}
	defer s.stop()

	c := &caller{t: t, proto: proto, endings: make([]ending, jobs)}
	rt, err := transport.New(&http.Transport{
		DialContext: s.dial, Protocols: protocols, MaxIdleConnsPerHost: callers,
		// A timeout ends only its stream. Without pings, a stalled connection would be used for ever.
		HTTP2: &http.HTTP2Config{SendPingTimeout: idle, PingTimeout: idle / 2},
	}, soakPolicy(), transport.WithHooks(c.hooks()))
	if err != nil {
		t.Fatal(err)
	}
	c.client = &http.Client{Transport: rt}

	before, start := measure(t), time.Now()
	restartEvery := min(jobs/4, 10_000)
	var next atomic.Int64
	var wg sync.WaitGroup
	for range callers {
		wg.Go(func() {
			for n := int(next.Add(1)) - 1; n < jobs && !t.Failed(); n = int(next.Add(1)) - 1 {
				if n%restartEvery == restartEvery/2 {
					s.restart()
				}
				c.endings[n] = c.call(job(n))
			}
		})
	}
	wg.Wait()
	took := time.Since(start)
	if t.Failed() {
		return
	}
	// The site and the transport are still up, so stopping them hides no leak.
	after := settle(t, before, rt.CloseIdleConnections)
	checkAtRest(t, rt.Snapshot())

	t.Logf("%d calls in %v", jobs, took.Round(time.Second))
	t.Logf("before: %v", before)
	t.Logf("after: %v", after)
	checkEverythingHappened(t, s, c)
	checkLog(t, s, c)
}

func checkAtRest(t *testing.T, snap transport.Snapshot) {
	for _, c := range snap.Concurrency {
		if c.InFlight != 0 || c.Waiting != 0 {
			t.Errorf("slots are still in use: %+v", c)
		}
	}
	for _, q := range snap.Quotas {
		if q.InFlight != 0 || q.Waiting != 0 {
			t.Errorf("a quota is still in use: %+v", q)
		}
	}
}

// checkEverythingHappened fails a run that was too gentle to prove anything.
func checkEverythingHappened(t *testing.T, s *site, c *caller) {
	for _, count := range []struct {
		what string
		n    int64
	}{
		{"resets", s.schedule.resets.Load()},
		{"closes", s.schedule.closes.Load()},
		{"stalls", s.schedule.stalls.Load()},
		{"restarts", int64(s.restarts)},
		{"retries", c.retries.Load()},
		{"breaker openings", c.openings.Load()},
	} {
		t.Logf("%s: %d", count.what, count.n)
		if count.n == 0 {
			t.Errorf("there were no %s", count.what)
		}
	}
}

// checkLog holds what each caller was told against what the server saw.
func checkLog(t *testing.T, s *site, c *caller) {
	var counts [len(endingNames)]int
	var twice, unknownArrived int
	for n, end := range c.endings {
		counts[end]++
		if !job(n).isPost() {
			continue
		}
		switch arrivals := s.arrivals[n].Load(); {
		case arrivals > 1:
			twice++
			t.Errorf("POST %d arrived %d times", n, arrivals)
		case arrivals == 1 && end == failed:
			t.Errorf("POST %d arrived, and its error does not match ErrOutcomeUnknown", n)
		case arrivals == 1 && end == unknown:
			unknownArrived++
		}
	}
	for end, name := range endingNames {
		t.Logf("%s: %d", name, counts[end])
	}
	t.Logf("POSTs of unknown outcome that had arrived: %d", unknownArrived)
	t.Logf("POSTs that arrived twice: %d", twice)
	if counts[whole] < len(c.endings)/2 || counts[cut] == 0 || unknownArrived == 0 {
		t.Error("want most calls to succeed, some bodies to be cut and some POSTs to arrive unanswered")
	}
}
