package transport_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
)

// RoundTripper's contract forbids these changes, but middleware often makes them.
func TestRetryStartsFromTheCallersRequestWhateverTheBaseAssigned(t *testing.T) {
	for name, assign := range map[string]func(*http.Request){
		"URL":    func(r *http.Request) { r.URL = r.URL.JoinPath("v1") },
		"host":   func(r *http.Request) { r.Host = "eu." + r.Host },
		"method": func(r *http.Request) { r.Method = http.MethodPost },
		"body":   func(r *http.Request) { r.Body = io.NopCloser(strings.NewReader("")) },
		"header": func(r *http.Request) {
			r.Header = r.Header.Clone()
			r.Header.Add("Signature", "x")
		},
		"context": func(r *http.Request) {
			ctx, cancel := context.WithCancel(r.Context())
			defer cancel()
			*r = *r.WithContext(ctx)
		},
	} {
		t.Run(name, func(t *testing.T) {
			var got []string
			base := tripper(func(r *http.Request) (*http.Response, error) {
				got = append(got, fmt.Sprint(r.Method, r.Host, r.URL, r.Header, r.Body, r.Context().Err()))
				assign(r)
				return reply(500)(r)
			})
			getThings(t.Context(), t, retrying(base, atOnce))
			if !slices.Equal(got, slices.Repeat(got[:1], 3)) {
				t.Errorf("the base got %q", got)
			}
		})
	}
}
