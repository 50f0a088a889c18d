package hotpath

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"testing"
)

// URL is where the calls go, unless a benchmark needs another.
const URL = "https://api.example.com/v1/items/42"

var requestBody = bytes.Repeat([]byte("x"), 1<<10)

// Caller returns a func that makes one call through rt and reads the answer,
// which must be a 200. The func serves one goroutine, and allocates nothing itself.
func (p Path) Caller(tb testing.TB, rt http.RoundTripper, url string) func() error {
	tb.Helper()
	method, reader := http.MethodGet, bytes.NewReader(requestBody)
	var body io.Reader
	if p.Post {
		method, body = http.MethodPost, reader
	}
	template, err := http.NewRequest(method, url, body)
	if err != nil {
		return func() error { return err }
	}
	template.Header.Set("Accept", "application/json")
	template.Header.Set("Authorization", "Bearer 0123456789abcdef0123456789abcdef")
	if p.Watched {
		template = template.WithContext(tb.Context())
	}

	req := new(http.Request)
	return func() error {
		*req = *template // some peers write to the request
		reader.Reset(requestBody)
		resp, err := rt.RoundTrip(req)
		if err != nil {
			return err
		}
		if err := Drain(resp); err != nil {
			return err
		}
		if resp.StatusCode != http.StatusOK {
			return fmt.Errorf("got status %d, want 200", resp.StatusCode)
		}
		return nil
	}
}

// Drain reads a response's body to its end and closes it.
func Drain(resp *http.Response) error {
	defer resp.Body.Close()
	_, err := io.Copy(io.Discard, resp.Body)
	return err
}

// Benchmark times p's calls to url through rt.
func (p Path) Benchmark(b *testing.B, rt http.RoundTripper, url string) {
	b.ReportAllocs()
	if !p.Parallel {
		call := p.Caller(b, rt, url)
		for b.Loop() {
			if err := call(); err != nil {
				b.Fatal(err)
			}
		}
		return
	}
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		call := p.Caller(b, rt, url)
		for pb.Next() {
			if err := call(); err != nil {
				b.Error(err)
				return
			}
		}
	})
}
