package bench

import (
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/steady-go/steady/bench/internal/hotpath"
	"github.com/steady-go/steady/policy"
)

// BenchmarkLoopback sets the default policy against a bare transport, over real
// HTTP/1.1. The server is in this process, so the figures include its work.
func BenchmarkLoopback(b *testing.B) {
	header := hotpath.Header(nil)
	srv := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		_, _ = io.Copy(io.Discard, req.Body)
		maps.Copy(w.Header(), header)
		_, _ = io.WriteString(w, `{"status":"done"}`)
	}))
	defer srv.Close()

	for _, p := range []hotpath.Path{{Name: "get"}, {Name: "post", Post: true}, {Name: "get-parallel", Parallel: true}} {
		for _, lib := range []string{"bare", "steady"} {
			b.Run("path="+p.Name+"/lib="+lib, func(b *testing.B) {
				base := &http.Transport{MaxIdleConnsPerHost: hotpath.Slots}
				defer base.CloseIdleConnections()
				var rt http.RoundTripper = base
				if lib == "steady" {
					rt = hotpath.Steady(b, base, policy.Default())
				}
				p.Benchmark(b, rt, srv.URL)
			})
		}
	}
}
