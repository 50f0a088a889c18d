package geekflare_test

import (
	"context"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/steady-go/steady/geekflare"
	"github.com/steady-go/steady/geekflare/geekflaretest"
)

const testKey = "k-3f9a-secret"

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// A rig is the preset over a stand-in, in memory.
type rig struct {
	*geekflare.Transport
	srv *geekflaretest.Server
}

func newRig(t *testing.T, server geekflaretest.Config, cfg geekflare.Config) rig {
	t.Helper()
	server.APIKey = testKey
	srv := geekflaretest.New(server)
	cfg.Base = srv
	return rig{newTransport(t, cfg), srv}
}

func newTransport(t *testing.T, cfg geekflare.Config) *geekflare.Transport {
	t.Helper()
	cfg.APIKey = testKey
	rt, err := geekflare.NewTransport(cfg)
	if err != nil {
		t.Fatal(err)
	}
	return rt
}

func request(ctx context.Context, url string) *http.Request {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(`{"url":"https://example.com","query":"q"}`))
	if err != nil {
		panic(err)
	}
	req.Header.Set("Content-Type", "application/json")
	return req
}

// send returns the status, and the error of the call or of CheckResponse.
func send(rt http.RoundTripper, req *http.Request) (int, error) {
	resp, err := rt.RoundTrip(req)
	if err != nil {
		return 0, err
	}
	defer resp.Body.Close()
	err = geekflare.CheckResponse(resp)
	if _, readErr := io.Copy(io.Discard, resp.Body); readErr != nil {
		err = readErr
	}
	return resp.StatusCode, err
}

func call(rt http.RoundTripper, path string) (int, error) {
	return send(rt, request(context.Background(), geekflare.DefaultBaseURL+path))
}

// batch makes n calls at once, all of which must succeed, and returns how long they took.
func batch(t *testing.T, rt http.RoundTripper, path string, n int) time.Duration {
	t.Helper()
	start := time.Now()
	var wg sync.WaitGroup
	for range n {
		wg.Go(func() {
			if _, err := call(rt, path); err != nil {
				t.Errorf("%s: %v", path, err)
			}
		})
	}
	wg.Wait()
	return time.Since(start)
}

func answer(status int, body string, header ...string) *http.Response {
	h := make(http.Header)
	for i := 0; i < len(header); i += 2 {
		h.Set(header[i], header[i+1])
	}
	return &http.Response{StatusCode: status, Header: h, Body: io.NopCloser(strings.NewReader(body))}
}

func takes(d time.Duration) func(string) time.Duration {
	return func(string) time.Duration { return d }
}

func between(t *testing.T, what string, got, lo, hi time.Duration) {
	t.Helper()
	if got < lo || got > hi {
		t.Errorf("%s: %v, want %v to %v", what, got, lo, hi)
	}
}
