package bench

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/steady-go/steady/bench/internal/hotpath"
	"github.com/steady-go/steady/policy"
)

// BenchmarkRoutes times whole calls under a policy with only retries, so that
// matching is as large a part of them as it can be. Calls go to each route in
// turn: one route alone would stay in the processor's cache.
func BenchmarkRoutes(b *testing.B) {
	var path hotpath.Path
	for _, kind := range []struct {
		name, url string
		matches   bool
	}{
		{"hit", "https://api.example.com/v1/kind%04d/42/parts", true},
		{"miss", "https://api.example.com/v1/kind%04d/42/other", false},
	} {
		for _, n := range []int{10, 1000} {
			b.Run(fmt.Sprintf("path=%s/n=%d", kind.name, n), func(b *testing.B) {
				p := path.Policy()
				for i := range n {
					p.Routes = append(p.Routes, policy.Route{Match: []string{fmt.Sprintf("GET api.example.com/v1/kind%04d/{id}/parts", i)}})
				}
				rt := hotpath.Steady(b, path.Stub(), p)

				calls := make([]func() error, 1000) // as many requests for few routes as for many
				for i := range calls {
					url := fmt.Sprintf(kind.url, i%n)
					req, err := http.NewRequest(http.MethodGet, url, nil)
					if err != nil {
						b.Fatal(err)
					}
					if e, err := rt.Explain(req); err != nil || (e.Route != "") != kind.matches {
						b.Fatalf("%s matches %q, error %v", url, e.Route, err)
					}
					calls[i] = path.Caller(b, rt, url)
				}
				b.ReportAllocs()
				for i := 0; b.Loop(); i++ {
					if err := calls[i%len(calls)](); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
