// Package presettest runs a preset against a scripted API in memory, for tests
// in virtual time.
package presettest

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/steady-go/steady/policy"
	"github.com/steady-go/steady/transport"
)

// A Header has one value for each name.
type Header map[string]string

// An Answer is what the API does with one request. The zero value is a 200.
type Answer struct {
	Status int
	Header Header
	Body   string
	// Stream, unless nil, replaces Body.
	Stream io.ReadCloser
	// After is how long the API thinks first.
	After time.Duration
	// Lost drops the connection instead of answering.
	Lost bool
}

// An API is a transport under test, and the server behind it.
type API struct {
	*transport.Transport
	t      *testing.T
	answer func(*http.Request) Answer

	mu   sync.Mutex
	seen []*http.Request
}

// New returns an API that answers through a function, called one at a time.
func New(t *testing.T, p policy.Policy, answer func(*http.Request) Answer) *API {
	t.Helper()
	api := &API{t: t, answer: answer}
	var err error
	if api.Transport, err = transport.New(server{api}, p); err != nil {
		t.Fatal(err)
	}
	return api
}

// Script gives these answers in order, and 200s after them.
func Script(answers ...Answer) func(*http.Request) Answer {
	return func(*http.Request) (next Answer) {
		if len(answers) > 0 {
			next, answers = answers[0], answers[1:]
		}
		return next
	}
}

// Seen returns the requests that have reached the server.
func (api *API) Seen() []*http.Request {
	api.mu.Lock()
	defer api.mu.Unlock()
	return api.seen
}

type server struct{ *API }

func (s server) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Body != nil {
		req.Body.Close()
	}
	s.mu.Lock()
	s.seen = append(s.seen, req)
	a := s.answer(req)
	s.mu.Unlock()
	select {
	case <-time.After(a.After):
	case <-req.Context().Done():
		return nil, req.Context().Err()
	}
	if a.Lost {
		return nil, io.ErrUnexpectedEOF
	}
	resp := &http.Response{StatusCode: cmp.Or(a.Status, http.StatusOK), Header: a.Header.http(), Body: a.Stream}
	if a.Stream == nil {
		resp.Body = io.NopCloser(strings.NewReader(a.Body))
	}
	return resp, nil
}

func (h Header) http() http.Header {
	out := make(http.Header, len(h))
	for name, value := range h {
		out.Set(name, value)
	}
	return out
}

// A Result is how a call ended.
type Result struct {
	transport.Stats
	Status int
	Body   string
	Err    error
	Took   time.Duration
}

// Request returns a request for a line such as "GET /user".
func (api *API) Request(ctx context.Context, line string, h Header) *http.Request {
	method, path, _ := strings.Cut(line, " ")
	req, err := http.NewRequestWithContext(ctx, method, "https://api.test"+path, strings.NewReader("{}"))
	if err != nil {
		panic(err)
	}
	req.Header = h.http()
	return req
}

// Call makes a call with no headers.
func (api *API) Call(line string) Result { return api.Do(api.Request(api.t.Context(), line, nil)) }

// Do makes a call and reads its whole answer.
func (api *API) Do(req *http.Request) (r Result) {
	start := time.Now()
	resp, err := api.RoundTrip(req)
	r.Stats, _ = transport.StatsOf(resp, err)
	if r.Err = err; err == nil {
		defer resp.Body.Close()
		body, err := io.ReadAll(resp.Body)
		r.Status, r.Body, r.Err = resp.StatusCode, string(body), err
	}
	r.Took = time.Since(start)
	return r
}

// A Case is a call's first answer, and what must follow from it.
type Case struct {
	Answer Answer
	// Min and Max bound the wait before the retry. Zero: there is no retry, and
	// the caller gets the answer whole and at once.
	Min, Max time.Duration
}

// Run checks each case with one call, on a new transport.
func Run(t *testing.T, p policy.Policy, line string, cases map[string]Case) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				got := New(t, p, Script(c.Answer)).Call(line)
				attempts, last := 2, Answer{Status: http.StatusOK}
				if c.Max == 0 {
					attempts, last = 1, c.Answer
				}
				if got.Attempts != attempts || got.Status != last.Status || got.Body != last.Body {
					t.Errorf("got %+v, want status %d and body %q from attempt %d", got, last.Status, last.Body, attempts)
				}
				if wait := got.Took - c.Answer.After; wait < c.Min || wait > c.Max {
					t.Errorf("waited %v, want %v to %v", wait, c.Min, c.Max)
				}
			})
		})
	}
}
