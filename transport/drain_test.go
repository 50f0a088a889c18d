package transport_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/steady-go/steady/classify"
	"github.com/steady-go/steady/policy"
	"github.com/steady-go/steady/transport"
)

func TestDiscardedResponsesFreeTheirConnection(t *testing.T) {
	eachProtocol(t, func(t *testing.T, serve func(http.HandlerFunc) *http.Transport) {
		var seen, dialled atomic.Int32
		base := serve(func(w http.ResponseWriter, _ *http.Request) {
			if seen.Add(1)%3 != 0 {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
			_, _ = w.Write(make([]byte, 20<<10))
		})
		base.MaxConnsPerHost = 1
		ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{GotConn: func(c httptrace.GotConnInfo) {
			if !c.Reused {
				dialled.Add(1)
			}
		}})
		rt := newTransport(t, base, policy.Default())
		for range 3 {
			getThings(ctx, t, rt).ends(t, 200, 3, transport.StopSuccess)
		}
		if dialled.Load() != 1 {
			t.Errorf("used %d connections", dialled.Load())
		}
	})
}

func TestEndlessErrorBodyDoesNotHoldUpTheRetry(t *testing.T) {
	for name, tc := range map[string]struct {
		chunk       int
		pause, want time.Duration
	}{
		"trickle": {1, 70 * time.Millisecond, 500 * time.Millisecond},
		"stall":   {1, time.Hour, 500 * time.Millisecond},
		"flood":   {1 << 20, time.Hour, 0},
	} {
		t.Run(name, func(t *testing.T) {
			eachProtocol(t, func(t *testing.T, serve func(http.HandlerFunc) *http.Transport) {
				var seen atomic.Int32
				base := serve(func(w http.ResponseWriter, r *http.Request) {
					if seen.Add(1) == 1 {
						w.WriteHeader(http.StatusTooManyRequests)
						dribble(w, r, 100, tc.chunk, tc.pause)
					}
				})
				x := getThings(t.Context(), t, retrying(base, atOnce))
				x.ends(t, 200, 2, transport.StopSuccess)
				x.lasted(t, tc.want)
			})
		})
	}
}

// The reader waits on a mutex, which would stop a bubble's clock.
func TestGzipErrorBodyThatNeverStartsDoesNotHoldUpTheRetry(t *testing.T) {
	eachLoopback(t, func(t *testing.T, serve func(http.HandlerFunc) *httptest.Server) {
		var seen atomic.Int32
		server := serve(func(w http.ResponseWriter, r *http.Request) {
			if seen.Add(1) == 1 {
				w.Header().Set("Content-Encoding", "gzip")
				w.WriteHeader(http.StatusInternalServerError)
				w.(http.Flusher).Flush()
				<-r.Context().Done()
			}
		})
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		roundTrip(retrying(server.Client().Transport, atOnce), newRequest(ctx, t, "GET", server.URL, nil)).ends(t, 200, 2, transport.StopSuccess)
	})
}

func TestUnzippedErrorBodyIsClosedOnceAndKeptForARefusedRetry(t *testing.T) {
	body := newSpyBody("why")
	base := tripper(func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: http.StatusInternalServerError, Body: body, Uncompressed: true}, nil
	})
	x := getThings(t.Context(), t, transport.Chain(base, transport.Retry(atOnce), transport.Breaker(policy.Breaker{Consecutive: 1})))
	x.ends(t, 500, 1, transport.StopCircuitOpen)
	if x.body != "why" || x.readErr != nil || body.closes.Load() != 1 {
		t.Errorf("read %q, %v, with %d closes", x.body, x.readErr, body.closes.Load())
	}
}

// dribble writes n chunks with a pause after each, while the client listens.
func dribble(w http.ResponseWriter, r *http.Request, n, chunk int, pause time.Duration) {
	for range n {
		_, _ = w.Write(make([]byte, chunk))
		_ = http.NewResponseController(w).Flush()
		select {
		case <-time.After(pause):
		case <-r.Context().Done():
			return
		}
	}
}

func TestRefusedRetryGivesEachCallerItsOwnBodyBack(t *testing.T) {
	base := tripper(func(req *http.Request) (*http.Response, error) { return replyBody(500, req.Host)(req) })
	rt := transport.Chain(base, transport.Retry(atOnce), transport.Breaker(policy.Breaker{Consecutive: 1, Cooldown: time.Hour}))
	// The bodies are read only once every call's state has been used by others.
	responses := make([]*http.Response, 200)
	var callers sync.WaitGroup
	for i := range responses {
		callers.Go(func() {
			responses[i], _ = rt.RoundTrip(newRequest(t.Context(), t, "GET", "http://host"+strconv.Itoa(i), nil))
		})
	}
	callers.Wait()
	for i, resp := range responses {
		body, err := io.ReadAll(resp.Body)
		if stats, _ := transport.StatsOf(resp, nil); string(body) != "host"+strconv.Itoa(i) || err != nil || stats.Stop != transport.StopCircuitOpen {
			t.Errorf("call %d: body %q, %v, %+v", i, body, err, stats)
		}
	}
}

func TestBodyCutByTheDrainDoesNotPassForWhole(t *testing.T) {
	base := replyBody(500, strings.Repeat("x", 1<<20))
	x := getThings(t.Context(), t, transport.Chain(base, transport.Retry(atOnce), transport.Breaker(policy.Breaker{Consecutive: 1, Cooldown: time.Hour})))
	x.ends(t, 500, 1, transport.StopCircuitOpen)
	errorMatches(t, x.readErr, io.ErrUnexpectedEOF, true)
}

func TestSloppyBaseGivesExactlyAResponseOrAnError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		bare := tripper(func(*http.Request) (*http.Response, error) {
			return &http.Response{StatusCode: http.StatusBadGateway}, nil
		})
		getThings(t.Context(), t, newTransport(t, bare, policy.Default())).ends(t, 502, 3, transport.StopMaxAttempts)
		postThing(t.Context(), t, newTransport(t, failWith(nil), policy.Default())).ends(t, 0, 1, transport.StopReplay)

		body := newSpyBody("")
		both := tripper(func(*http.Request) (*http.Response, error) { return &http.Response{Body: body}, io.EOF })
		resp, err := newTransport(t, both, policy.Default()).RoundTrip(newRequest(t.Context(), t, "POST", apiURL, nil))
		if resp != nil || err == nil || body.closes.Load() != 1 {
			t.Errorf("got %v and %v, with the body closed %d times", resp, err, body.closes.Load())
		}
	})
}

func TestPanickingClassifierLeavesNoResponseOpen(t *testing.T) {
	body := newSpyBody("")
	base := tripper(func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: http.StatusOK, Body: body}, nil
	})
	defer func() {
		if got := recover(); got != "bug" || body.closes.Load() != 1 {
			t.Errorf("panic %v, with the body closed %d times", got, body.closes.Load())
		}
	}()
	getThings(t.Context(), t, transport.Chain(base, transport.Classify(func(classify.Attempt) classify.Verdict { panic("bug") }, nil)))
}
