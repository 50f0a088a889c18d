package transport_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/steady-go/steady/policy"
	"github.com/steady-go/steady/transport"
)

// newFlakyServer answers 503 to its first requests, and 200 to the rest.
func newFlakyServer(failures int32) *httptest.Server {
	var seen atomic.Int32
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if seen.Add(1) <= failures {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
}

func ExampleNew() {
	server := newFlakyServer(1)
	defer server.Close()

	client := server.Client()
	rt, err := transport.New(client.Transport, policy.Default())
	if err != nil {
		log.Panic(err)
	}
	client.Transport = rt

	resp, err := client.Get(server.URL)
	if err != nil {
		log.Panic(err)
	}
	defer resp.Body.Close()
	fmt.Println(resp.Status)
	// Output: 200 OK
}

func ExampleChain() {
	server := newFlakyServer(2)
	defer server.Close()

	// A layer inside Retry sees every attempt.
	announce := func(next http.RoundTripper) http.RoundTripper {
		return tripper(func(req *http.Request) (*http.Response, error) {
			fmt.Println("sending", req.Method)
			return next.RoundTrip(req)
		})
	}
	client := &http.Client{Transport: transport.Chain(server.Client().Transport,
		transport.Retry(policy.Retry{MaxAttempts: 3, Backoff: policy.Backoff{Initial: time.Millisecond}}),
		transport.Timeout(policy.Timeout{Attempt: time.Minute}),
		announce,
	)}
	if resp, err := client.Get(server.URL); err == nil {
		defer resp.Body.Close()
		fmt.Println(resp.Status)
	}
	// Output:
	// sending GET
	// sending GET
	// sending GET
	// 200 OK
}

func ExampleStatsOf() {
	server := newFlakyServer(1)
	defer server.Close()
	client := &http.Client{Transport: transport.Chain(server.Client().Transport, transport.Retry(policy.Retry{MaxAttempts: 3}))}

	// The server may have acted on this POST, so it is not sent again.
	resp, err := client.Post(server.URL, "text/plain", nil)
	if err == nil {
		defer resp.Body.Close()
	}
	if stats, ok := transport.StatsOf(resp, err); ok {
		fmt.Println("attempts:", stats.Attempts, "stop:", stats.Stop)
	}
	// Output: attempts: 1 stop: replay
}

func ExampleWithRetry() {
	server := newFlakyServer(4)
	defer server.Close()
	client := &http.Client{Transport: transport.Chain(server.Client().Transport, transport.Retry(policy.Retry{MaxAttempts: 2}))}

	ctx := transport.WithRetry(context.Background(), func(r *policy.Retry) {
		r.MaxAttempts = 5
		r.Backoff.Initial = time.Millisecond
	})
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, server.URL, nil)
	if err != nil {
		log.Panic(err)
	}
	if resp, err := client.Do(req); err == nil {
		defer resp.Body.Close()
		stats, _ := transport.StatsOf(resp, nil)
		fmt.Println(resp.Status, "after", stats.Attempts, "attempts")
	}
	// Output: 200 OK after 5 attempts
}

func ExampleAttemptNumber() {
	server := newFlakyServer(1)
	defer server.Close()

	numbering := tripper(func(req *http.Request) (*http.Response, error) {
		req = req.Clone(req.Context()) // attempts share the caller's headers
		req.Header.Set("X-Attempt", strconv.Itoa(transport.AttemptNumber(req.Context())))
		fmt.Println("X-Attempt:", req.Header.Get("X-Attempt"))
		return server.Client().Transport.RoundTrip(req)
	})
	client := &http.Client{Transport: transport.Chain(numbering, transport.Retry(policy.Retry{MaxAttempts: 3}))}
	if resp, err := client.Get(server.URL); err == nil {
		resp.Body.Close()
	}
	// Output:
	// X-Attempt: 1
	// X-Attempt: 2
}

func ExampleError() {
	lossy := tripper(func(*http.Request) (*http.Response, error) { return nil, io.ErrUnexpectedEOF })
	client := &http.Client{Transport: transport.Chain(lossy, transport.Retry(policy.Retry{MaxAttempts: 3}))}

	_, err := client.Post("https://api.example.com/charges", "application/json", nil)
	if e, ok := errors.AsType[*transport.Error](err); ok && errors.Is(err, transport.ErrOutcomeUnknown) {
		fmt.Println("ask", e.Host, "whether the charge was made")
	}
	// Output: ask api.example.com whether the charge was made
}
