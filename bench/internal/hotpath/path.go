// Package hotpath defines the calls that the benchmarks time and the in-memory
// server that answers them, so that this library and its peers get the same work.
package hotpath

import (
	"net/http"
	"strconv"
	"time"
)

// The settings that every library gets. The limits are so high that nobody
// waits: the benchmarks time the bookkeeping.
const (
	Attempts       = 3
	Rate           = 1_000_000_000 // a second, and the burst
	Slots          = 1000
	AttemptTimeout = 30 * time.Second
)

// A Path is one kind of call.
type Path struct {
	Name string
	// AllLayers adds a breaker, a concurrency limit, a rate limit and an attempt
	// timeout to the retries.
	AllLayers bool
	// Failures is how many 503s come before each 200.
	Failures int
	// Post sends a POST with a 1 KiB body, and not a GET.
	Post bool
	// Bodies gives each response a small body, which must be read and closed.
	Bodies bool
	// Header is that of each response. Nil: only a Content-Type.
	Header http.Header
	// Watched gives the call a context that can be cancelled, and has the server
	// watch the context that it is given, as a real transport does.
	Watched bool
	// Parallel calls from GOMAXPROCS goroutines. It rules out Failures.
	Parallel bool
}

// Paths returns the paths on which libraries are compared.
func Paths() []Path {
	return []Path{
		{Name: "first-try"},
		{Name: "first-try-post", Post: true},
		{Name: "first-try-parallel", Parallel: true},
		{Name: "retries", Failures: 2},
		{Name: "retries-drain", Failures: 2, Bodies: true},
		{Name: "retries-post", Failures: 2, Post: true},
		{Name: "retries-post-drain", Failures: 2, Post: true, Bodies: true},
		{Name: "all-layers", AllLayers: true, Bodies: true},
		{Name: "all-layers-post", AllLayers: true, Bodies: true, Post: true},
		{Name: "all-layers-headers", AllLayers: true, Bodies: true, Header: quotaHeader()},
		{Name: "all-layers-watched", AllLayers: true, Bodies: true, Watched: true},
		{Name: "all-layers-parallel", AllLayers: true, Bodies: true, Parallel: true},
	}
}

// Header returns what a typical JSON API sends, with these names and values added.
func Header(extra map[string]string) http.Header {
	h := http.Header{
		"Cache-Control":             {"private, max-age=60"},
		"Content-Type":              {"application/json; charset=utf-8"},
		"Date":                      {time.Now().UTC().Format(http.TimeFormat)},
		"Etag":                      {`W/"5d41402abc4b2a76"`},
		"Server":                    {"nginx"},
		"Strict-Transport-Security": {"max-age=31536000"},
		"Vary":                      {"Accept, Authorization"},
		"X-Content-Type-Options":    {"nosniff"},
		"X-Request-Id":              {"c0a8-01f4-7b2e-9d31"},
	}
	for name, value := range extra {
		h.Set(name, value)
	}
	return h
}

// quotaHeader states an hourly quota, as GitHub does.
func quotaHeader() http.Header {
	return Header(map[string]string{
		"X-RateLimit-Limit":     strconv.Itoa(Rate),
		"X-RateLimit-Remaining": strconv.Itoa(Rate - 1),
		"X-RateLimit-Used":      "1",
		"X-RateLimit-Reset":     strconv.FormatInt(time.Now().Add(time.Hour).Unix(), 10),
		"X-RateLimit-Resource":  "core",
	})
}
