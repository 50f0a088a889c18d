package geekflaretest_test

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/steady-go/steady/geekflare/geekflaretest"
)

func giveUpAfter(t *testing.T, srv *geekflaretest.Server, patience time.Duration) error {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	_, err := srv.RoundTrip(request(t, "/ping", site).WithContext(ctx))
	return err
}

func TestCallerWhoGivesUpPaysOnlyIfTheRequestArrived(t *testing.T) {
	for patience, credits := range map[time.Duration]int{0: 0, 99 * ms: 0, 101 * ms: 2} {
		bubble(t, geekflaretest.Config{MinLatency: 100 * ms}, func(t *testing.T, srv *geekflaretest.Server) {
			start := time.Now()
			equal(t, "error", giveUpAfter(t, srv, patience), context.DeadlineExceeded)
			equal(t, "time", time.Since(start), patience)
			equal(t, "credits", srv.Stats().CreditsCharged, credits)
			equal(t, "in flight", srv.Stats().InFlight, 0)
		})
	}
}

func TestLatencyIsSeededAndDrawnEachWay(t *testing.T) {
	legs := func(seed uint64) (there, back []time.Duration) {
		cfg := geekflaretest.Config{MinLatency: 20 * ms, MaxLatency: 200 * ms, Seed: seed}
		bubble(t, cfg, func(t *testing.T, srv *geekflaretest.Server) {
			for i := range 200 {
				start := time.Now()
				call(t, srv, "/up")
				arrived := srv.Requests()[i].Time
				there, back = append(there, arrived.Sub(start)), append(back, time.Since(arrived))
			}
		})
		return there, back
	}
	there, back := legs(1)
	for _, leg := range [][]time.Duration{there, back} {
		if low, high := slices.Min(leg), slices.Max(leg); low < 20*ms || low > 30*ms || high < 190*ms || high > 200*ms {
			t.Errorf("latencies run from %v to %v", low, high)
		}
	}
	again, _ := legs(1)
	other, _ := legs(2)
	equal(t, "same each way", slices.Equal(there, back), false)
	equal(t, "same with the same seed", slices.Equal(there, again), true)
	equal(t, "same with another seed", slices.Equal(there, other), false)
}

func TestSlowWorkOverlapsAndAnswersWithTheNumbersAtArrival(t *testing.T) {
	work := map[string]time.Duration{"/lighthouse": 30 * time.Second}
	cfg := geekflaretest.Config{Credits: 99, Processing: func(path string) time.Duration { return work[path] }}
	bubble(t, cfg, func(t *testing.T, srv *geekflaretest.Server) {
		start := time.Now()
		var audits sync.WaitGroup
		for _, want := range []string{"89", "79", "69"} {
			audits.Go(func() {
				equal(t, "balance", call(t, srv, "/lighthouse").header.Get("x-geekflare-credits-remaining"), want)
			})
			synctest.Wait()
		}
		call(t, srv, "/up")
		equal(t, "time for a quick call", time.Since(start), 0)
		equal(t, "in flight", srv.Stats().InFlight, 3)
		audits.Wait()
		equal(t, "time for the audits", time.Since(start), 30*time.Second)
		equal(t, "peak", srv.Stats().PeakInFlight, 4)
	})
}

type countedBody struct {
	io.Reader
	closes int
}

func (b *countedBody) Close() error {
	b.closes++
	return nil
}

func TestRequestBodyIsClosedOnceWhateverHappens(t *testing.T) {
	bubble(t, geekflaretest.Config{}, func(t *testing.T, srv *geekflaretest.Server) {
		try := func(ctx context.Context, content io.Reader, want error) {
			t.Helper()
			body := &countedBody{Reader: content}
			req := request(t, "/up", "").WithContext(ctx)
			req.Body = body
			if _, err := srv.RoundTrip(req); !errors.Is(err, want) {
				t.Errorf("got %v, want %v", err, want)
			}
			equal(t, "closes", body.closes, 1)
		}
		cause := errors.New("gave up")
		cancelled, cancel := context.WithCancelCause(t.Context())
		cancel(cause)
		try(t.Context(), strings.NewReader(site), nil)
		try(t.Context(), iotest.ErrReader(io.ErrUnexpectedEOF), io.ErrUnexpectedEOF)
		try(cancelled, strings.NewReader(site), cause)
		equal(t, "requests", srv.Stats().Requests, 1)
	})
}

func TestStalledUploadEndsWithTheContext(t *testing.T) {
	bubble(t, geekflaretest.Config{}, func(t *testing.T, srv *geekflaretest.Server) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		req := request(t, "/up", "").WithContext(ctx)
		req.Body, _ = io.Pipe()
		_, err := srv.RoundTrip(req)
		equal(t, "error", err, context.DeadlineExceeded)
	})
}
