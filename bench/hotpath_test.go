package bench

import (
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/steady-go/steady/bench/internal/hotpath"
	"github.com/steady-go/steady/geekflare"
	"github.com/steady-go/steady/policy"
)

// A setup is a path with the transport under test, over a stub of its own.
type setup struct {
	hotpath.Path
	rt  http.RoundTripper
	url string
}

func (s setup) bare() http.RoundTripper { return hotpath.Bare{Base: s.Stub()} }

// setups returns the paths that the peers also run, and those that none can.
func setups(tb testing.TB) []setup {
	var all []setup
	add := func(p hotpath.Path, change func(*policy.Policy)) {
		pol := p.Policy()
		change(&pol)
		all = append(all, setup{p, hotpath.Steady(tb, p.Stub(), pol), hotpath.URL})
	}
	for _, p := range hotpath.Paths() {
		add(p, func(*policy.Policy) {})
	}

	roomyBudget := func(p *policy.Policy) { p.Retry.Budget = policy.Budget{MinPerSecond: hotpath.Rate} }
	add(hotpath.Path{Name: "first-try-budget"}, roomyBudget)
	add(hotpath.Path{Name: "retries-budget", Failures: 2}, roomyBudget)
	add(hotpath.Path{Name: "default-policy", AllLayers: true, Bodies: true}, func(p *policy.Policy) { *p = policy.Default() })
	add(hotpath.Path{Name: "all-layers-route-total-budget", AllLayers: true, Bodies: true}, func(p *policy.Policy) {
		roomyBudget(p)
		p.Routes = []policy.Route{{
			Match:    []string{"api.example.com/v1/items/{id}"},
			Override: func(s *policy.Settings) { s.Timeout.Total = time.Minute },
		}}
	})
	return append(all, preset(tb, "geekflare", false), preset(tb, "geekflare-parallel", true))
}

func preset(tb testing.TB, name string, parallel bool) setup {
	p := hotpath.Path{Name: name, AllLayers: true, Post: true, Bodies: true, Parallel: parallel}
	p.Header = hotpath.Header(map[string]string{
		"X-Geekflare-Ratelimit-Second":           strconv.Itoa(hotpath.Rate),
		"X-Geekflare-Ratelimit-Remaining-Second": strconv.Itoa(hotpath.Rate - 1),
		"X-Geekflare-Ratelimit-Reset":            "1",
		"X-Geekflare-Credits-Used":               "1",
		"X-Geekflare-Credits-Remaining":          "499999",
	})
	if u := geekflare.ParseUsage(p.Header); min(u.PerSecond, u.Remaining, int(u.Reset), u.CreditsUsed, u.CreditsRemaining) < 0 {
		tb.Fatalf("the preset does not read all of the stub's headers: %+v", u)
	}
	rt, err := geekflare.NewTransport(geekflare.Config{APIKey: "key", Plan: hotpath.Rate, Base: p.Stub()})
	if err != nil {
		tb.Fatal(err)
	}
	return setup{p, rt, geekflare.DefaultBaseURL + "/dnsrecord"}
}

func BenchmarkHotPath(b *testing.B) {
	for _, s := range setups(b) {
		b.Run("path="+s.Name+"/lib=bare", func(b *testing.B) { s.Benchmark(b, s.bare(), s.url) })
		b.Run("path="+s.Name+"/lib=steady", func(b *testing.B) { s.Benchmark(b, s.rt, s.url) })
	}
}
