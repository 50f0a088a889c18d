package peers

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/steady-go/steady/bench/internal/hotpath"
)

// A library is one way to do a path's job: up to three attempts with no delay,
// the request body replayed, and each failed response read and closed.
type library struct {
	name string
	new  func(tb testing.TB, p hotpath.Path, base http.RoundTripper) http.RoundTripper
	// retryOnly has no breaker or limits, and so sits out the paths with all layers.
	retryOnly bool
}

var libraries = []library{
	{name: "steady", new: func(tb testing.TB, p hotpath.Path, base http.RoundTripper) http.RoundTripper {
		return hotpath.Steady(tb, base, p.Policy())
	}},
	{name: "go-retryablehttp", new: retryableHotPath, retryOnly: true},
	{name: "failsafe-go", new: failsafeHotPath},
	{name: "rehttp", new: rehttpHotPath, retryOnly: true},
	{name: "plain-stack", new: plainHotPath},
}

func (l library) runs(p hotpath.Path) bool { return !l.retryOnly || !p.AllLayers }

func BenchmarkHotPath(b *testing.B) {
	for _, p := range hotpath.Paths() {
		b.Run("path="+p.Name+"/lib=bare", func(b *testing.B) { p.Benchmark(b, hotpath.Bare{Base: p.Stub()}, hotpath.URL) })
		for _, l := range libraries {
			if l.runs(p) {
				b.Run("path="+p.Name+"/lib="+l.name, func(b *testing.B) { p.Benchmark(b, l.new(b, p, p.Stub()), hotpath.URL) })
			}
		}
	}
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// A spy counts attempts, and the response bodies that were read to the end and closed.
type spy struct {
	next              http.RoundTripper
	attempts, drained int
}

func (s *spy) RoundTrip(req *http.Request) (*http.Response, error) {
	s.attempts++
	resp, err := s.next.RoundTrip(req)
	if err == nil {
		resp.Body = &spiedBody{Reader: resp.Body, spy: s}
	}
	return resp, err
}

type spiedBody struct {
	io.Reader
	spy *spy
}

func (b *spiedBody) Close() error {
	if n, _ := b.Read(make([]byte, 1)); n == 0 {
		b.spy.drained++
	}
	return nil
}

// eachLibrary runs test in virtual time for each library that can run p.
func eachLibrary(t *testing.T, p hotpath.Path, base func() http.RoundTripper, test func(t *testing.T, call func() error, saw *spy)) {
	for _, l := range libraries {
		if !l.runs(p) {
			continue
		}
		t.Run(strings.TrimPrefix(p.Name+"/"+l.name, "/"), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				saw := &spy{next: base()}
				test(t, p.Caller(t, l.new(t, p, saw), hotpath.URL), saw)
			})
		})
	}
}

// The stub fails any attempt whose request body is not whole.
func TestEveryLibraryRetriesAtOnceReplaysAndDrains(t *testing.T) {
	for _, p := range hotpath.Paths() {
		p.Failures = hotpath.Attempts - 1
		eachLibrary(t, p, p.Stub, func(t *testing.T, call func() error, saw *spy) {
			start := time.Now()
			for range 2 {
				if err := call(); err != nil {
					t.Fatal(err)
				}
			}
			if want := 2 * hotpath.Attempts; saw.attempts != want || saw.drained != want || time.Since(start) > 0 {
				t.Errorf("%d attempts and %d bodies drained in %v, want %d of each at once", saw.attempts, saw.drained, time.Since(start), want)
			}
		})
	}
}

func TestEveryLibraryStopsAfterTheSameAttempts(t *testing.T) {
	p := hotpath.Path{Failures: 100}
	eachLibrary(t, p, p.Stub, func(t *testing.T, call func() error, saw *spy) {
		if err := call(); err == nil || saw.attempts != hotpath.Attempts {
			t.Errorf("got error %v after %d attempts, want one after %d", err, saw.attempts, hotpath.Attempts)
		}
	})
}

func TestAllLayersIncludeABreaker(t *testing.T) {
	p := hotpath.Path{AllLayers: true, Failures: 1000}
	eachLibrary(t, p, p.Stub, func(t *testing.T, call func() error, saw *spy) {
		for range 50 {
			_ = call()
		}
		if saw.attempts > breakerMinRequests {
			t.Errorf("%d attempts reached a failing server, want at most %d", saw.attempts, breakerMinRequests)
		}
	})
}

func TestAllLayersIncludeAnAttemptTimeout(t *testing.T) {
	hang := func() http.RoundTripper {
		return roundTripFunc(func(req *http.Request) (*http.Response, error) {
			<-req.Context().Done()
			return nil, req.Context().Err()
		})
	}
	eachLibrary(t, hotpath.Path{AllLayers: true}, hang, func(t *testing.T, call func() error, saw *spy) {
		start := time.Now()
		if err := call(); err == nil || time.Since(start) != time.Duration(saw.attempts)*hotpath.AttemptTimeout {
			t.Errorf("got error %v after %d attempts in %v, want %v for each", err, saw.attempts, time.Since(start), hotpath.AttemptTimeout)
		}
	})
}
