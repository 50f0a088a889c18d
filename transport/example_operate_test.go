package transport_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/steady-go/steady/policy"
	"github.com/steady-go/steady/transport"
)

// newStatusServer answers every request with status.
func newStatusServer(status int) *httptest.Server {
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }))
}

// printCall gets url through rt, and prints how that went.
func printCall(rt http.RoundTripper, url string) {
	resp, err := (&http.Client{Transport: rt}).Get(url)
	if err == nil {
		defer resp.Body.Close()
	}
	stats, _ := transport.StatsOf(resp, err)
	fmt.Println("attempts:", stats.Attempts, "stop:", stats.Stop)
}

func ExampleTransport_Update() {
	server := newStatusServer(http.StatusBadGateway)
	defer server.Close()

	p := policy.Default()
	p.Retry.Backoff.Initial = policy.None
	rt, err := transport.New(server.Client().Transport, p)
	if err != nil {
		panic(err)
	}
	printCall(rt, server.URL)

	p.Retry.MaxAttempts = 2
	if err := rt.Update(p); err != nil {
		log.Println("keeping the old policy:", err)
	}
	printCall(rt, server.URL)
	// Output:
	// attempts: 3 stop: max_attempts
	// attempts: 2 stop: max_attempts
}

func ExampleTransport_Explain() {
	p := policy.Default()
	p.Routes = []policy.Route{{
		Match:    []string{"POST api.example.com/reports/{id}"},
		Override: func(s *policy.Settings) { s.Retry.MaxAttempts = 5 },
	}}
	rt, err := transport.New(nil, p)
	if err != nil {
		log.Fatal(err)
	}

	e, err := rt.Explain(httptest.NewRequest(http.MethodPost, "https://api.example.com/reports/7", nil))
	fmt.Println(e.Route, e.Settings.Retry.MaxAttempts, err)
	// Output: POST api.example.com/reports/{id} 5 <nil>
}

func ExampleTransport_Snapshot() {
	server := newStatusServer(http.StatusOK)
	defer server.Close()

	var p policy.Policy
	p.Concurrency = policy.Concurrency{Max: 8, Scope: "backends"}
	rt, err := transport.New(server.Client().Transport, p)
	if err != nil {
		panic(err)
	}
	printCall(rt, server.URL)

	state, err := json.Marshal(rt.Snapshot().Concurrency)
	fmt.Println(string(state), err)
	// Output:
	// attempts: 1 stop: success
	// [{"scope":"backends","waiting":0,"max":8,"in_flight":0}] <nil>
}

func ExampleWithHooks() {
	server := newStatusServer(http.StatusBadGateway)
	defer server.Close()

	p := policy.Default()
	p.Retry.Backoff.Initial = policy.None
	p.Breaker.Consecutive = 2
	rt, err := transport.New(server.Client().Transport, p, transport.WithHooks(transport.Hooks{
		Attempt: func(_ context.Context, e transport.AttemptEvent) {
			fmt.Println("attempt", e.Attempt, "got", e.Status)
		},
		BreakerChange: func(_ context.Context, e transport.BreakerEvent) {
			fmt.Println("the breaker is", e.To)
		},
	}))
	if err != nil {
		panic(err)
	}
	printCall(rt, server.URL)
	// Output:
	// attempt 1 got 502
	// attempt 2 got 502
	// the breaker is open
	// attempts: 2 stop: circuit_open
}

func ExampleRoutes() {
	server := newStatusServer(http.StatusBadGateway)
	defer server.Close()

	retry := transport.Retry(policy.Retry{MaxAttempts: 4, Backoff: policy.Backoff{Initial: policy.None}})
	rt := transport.Chain(server.Client().Transport, transport.Routes(map[string][]transport.Layer{
		"GET /search": {retry, transport.RateLimit(policy.RateLimit{Rate: 500})},
	}))
	printCall(rt, server.URL+"/search")
	printCall(rt, server.URL+"/other")
	// Output:
	// attempts: 4 stop: max_attempts
	// attempts: 1 stop: max_attempts
}
