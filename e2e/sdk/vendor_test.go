package sdk

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/steady-go/steady/policy"
)

// A vendor is a loopback server that gives scripted answers in order, and
// repeats the last.
type vendor struct {
	*httptest.Server
	t *testing.T

	mu   sync.Mutex
	seen []visit
}

type visit struct {
	at     time.Time
	header http.Header
	body   string
}

func newVendor(t *testing.T, script ...http.HandlerFunc) *vendor {
	t.Parallel()
	v := &vendor{t: t}
	v.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		v.mu.Lock()
		next := script[min(len(v.seen), len(script)-1)]
		v.seen = append(v.seen, visit{time.Now(), r.Header, string(body)})
		v.mu.Unlock()
		next(w, r)
	}))
	t.Cleanup(v.Close)
	return v
}

// visits returns the requests so far, which must number n.
func (v *vendor) visits(n int) []visit {
	v.t.Helper()
	v.mu.Lock()
	defer v.mu.Unlock()
	if len(v.seen) != n {
		v.t.Fatalf("the server saw %d requests, want %d", len(v.seen), n)
	}
	return v.seen
}

// sawOneCall checks that n requests came, all alike, the second no sooner than wait.
func (v *vendor) sawOneCall(n int, wait time.Duration) {
	v.t.Helper()
	seen := v.visits(n)
	for _, again := range seen {
		if again.body != seen[0].body || again.header.Get("Idempotency-Key") != seen[0].header.Get("Idempotency-Key") {
			v.t.Errorf("a retry was %+v, but the first attempt %+v", again, seen[0])
		}
	}
	if gap := seen[1].at.Sub(seen[0].at); gap < wait {
		v.t.Errorf("the retry came after %v, before the %v asked for", gap, wait)
	}
}

// answer sends JSON. Each header is a line such as "Retry-After: 1".
func answer(status int, body string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		for _, line := range headers {
			name, value, _ := strings.Cut(line, ": ")
			w.Header().Set(name, value)
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

// lockstep streams each event only once the client has reported the one before,
// so that any buffering on the way stalls the test.
func lockstep(received <-chan struct{}, events ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		for _, event := range events {
			_, _ = io.WriteString(w, event+"\n\n")
			_ = http.NewResponseController(w).Flush()
			select {
			case <-received:
			case <-r.Context().Done():
				return
			}
		}
	}
}

// longText makes an error body longer than a classifier may peek at.
var longText = strings.Repeat("All of this must arrive. ", 4000)

func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	t.Cleanup(cancel)
	return ctx
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func errorAs[E error](t *testing.T, err error) E {
	t.Helper()
	e, ok := errors.AsType[E](err)
	if !ok {
		t.Fatalf("got %T (%v), want %T", err, err, e)
	}
	return e
}

func noBackoff(r *policy.Retry) { r.Backoff.Initial = policy.None }
