//go:build unix

package bench

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"runtime"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/steady-go/steady/bench/internal/hotpath"
	"github.com/steady-go/steady/policy"
)

// A queue lets its first call by and keeps all others waiting until release.
type queue struct {
	rt      http.RoundTripper
	waiting func() int
	release func()
	// want is the error in which the waiting calls end.
	want error
}

// BenchmarkQueue reports the CPU time that it takes to queue n callers and then
// let them all go. The channel is the baseline: goroutines have a cost of their
// own, which also grows a little faster than their number.
func BenchmarkQueue(b *testing.B) {
	for _, kind := range []struct {
		name string
		new  func(b *testing.B, cancel func()) queue
	}{{"channel", channelQueue}, {"concurrency", slotQueue}, {"rate", rateQueue}, {"cancelled", cancelledQueue}} {
		for _, n := range []int{10_000, 100_000} {
			b.Run(fmt.Sprintf("path=%s/n=%d", kind.name, n), func(b *testing.B) {
				var cpu time.Duration
				for b.Loop() {
					ctx, cancel := context.WithCancel(b.Context())
					q := kind.new(b, cancel)
					runtime.GC() // the last round's garbage is not this one's cost
					before := cpuTime(b)
					q.fillAndEmpty(ctx, b, n)
					cpu += cpuTime(b) - before
					cancel()
				}
				b.ReportMetric(float64(cpu)/float64(b.N), "cpu-ns/op")
				b.ReportMetric(0, "ns/op")
			})
		}
	}
}

func (q queue) fillAndEmpty(ctx context.Context, b *testing.B, n int) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, hotpath.URL, nil)
	if err != nil {
		b.Fatal(err)
	}
	var started, callers sync.WaitGroup
	started.Add(n + 1)
	for range n + 1 {
		callers.Go(func() {
			started.Done()
			resp, err := q.rt.RoundTrip(req)
			if err == nil {
				err = hotpath.Drain(resp)
			}
			if err != nil && !errors.Is(err, q.want) {
				b.Error(err)
			}
		})
	}
	started.Wait()
	for giveUp := time.Now().Add(time.Minute); q.waiting() < n; time.Sleep(time.Millisecond) {
		if b.Failed() || time.Now().After(giveUp) {
			b.Errorf("%d callers are waiting, want %d", q.waiting(), n)
			break
		}
	}
	q.release()
	callers.Wait()
}

// A gate is a server that answers nobody until its channel is closed.
type gate struct {
	open chan struct{}
	next http.RoundTripper
}

func newGate() gate { return gate{make(chan struct{}), hotpath.Path{}.Stub()} }

func (g gate) RoundTrip(req *http.Request) (*http.Response, error) {
	<-g.open
	return g.next.RoundTrip(req)
}

func channelQueue(*testing.B, func()) queue {
	g := newGate()
	// A channel does not say how many wait on it. All have started by then.
	return queue{rt: g, waiting: func() int { return math.MaxInt }, release: func() { close(g.open) }}
}

func slotQueue(b *testing.B, _ func()) queue {
	g := newGate()
	var p policy.Policy
	p.Concurrency = policy.Concurrency{Max: 1, MaxQueue: policy.Unlimited}
	rt := hotpath.Steady(b, g, p)
	return queue{rt: rt, waiting: func() int { return rt.Snapshot().Concurrency[0].Waiting }, release: func() { close(g.open) }}
}

// rateQueue opens by raising the rate, so that no time goes on waiting for tokens.
func rateQueue(b *testing.B, _ func()) queue {
	var p policy.Policy
	p.RateLimit = policy.RateLimit{Rate: 0.001, MaxQueue: policy.Unlimited}
	rt := hotpath.Steady(b, hotpath.Path{}.Stub(), p)
	return queue{rt: rt, waiting: func() int { return rt.Snapshot().RateLimits[0].Waiting }, release: func() {
		p.RateLimit.Rate = hotpath.Rate
		if err := rt.Update(p); err != nil {
			b.Fatal(err)
		}
	}}
}

// cancelledQueue has every caller leave, in no particular order.
func cancelledQueue(b *testing.B, cancel func()) queue {
	q := rateQueue(b, nil)
	q.release, q.want = cancel, context.Canceled
	return q
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
