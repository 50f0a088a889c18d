package clients

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/steady-go/steady/policy"
	"github.com/steady-go/steady/transport"
)

// An upstream is a loopback server that throttles its first requests.
type upstream struct {
	*httptest.Server
	requests atomic.Int32
}

func newUpstream(t *testing.T, throttled int32, h http.HandlerFunc) *upstream {
	u := new(upstream)
	u.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if u.requests.Add(1) <= throttled {
			http.Error(w, "slow down", http.StatusTooManyRequests)
			return
		}
		h(w, r)
	}))
	t.Cleanup(u.Close)
	return u
}

func (u *upstream) saw(t *testing.T, want int32) {
	t.Helper()
	if got := u.requests.Load(); got != want {
		t.Errorf("the server saw %d requests, want %d", got, want)
	}
}

// echo answers with the request's Authorization header and body.
func echo(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	_, _ = io.WriteString(w, r.Header.Get("Authorization")+string(body))
}

func steady(t *testing.T, base http.RoundTripper, p policy.Policy) *transport.Transport {
	rt, err := transport.New(base, p)
	check(t, err)
	return rt
}

func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	t.Cleanup(cancel)
	return ctx
}

func send(t *testing.T, client *http.Client, method, url string, body io.Reader) *http.Response {
	t.Helper()
	req, err := http.NewRequestWithContext(bounded(t), method, url, body)
	check(t, err)
	resp, err := client.Do(req)
	check(t, err)
	t.Cleanup(func() { resp.Body.Close() })
	return resp
}

func wantAnswer(t *testing.T, resp *http.Response, status int, body string) {
	t.Helper()
	got, err := io.ReadAll(resp.Body)
	if err != nil || resp.StatusCode != status || string(got) != body {
		t.Errorf("got %d %q, %v; want %d %q", resp.StatusCode, got, err, status, body)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
