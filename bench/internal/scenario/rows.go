package scenario

import (
	"net/http"
	"time"

	"github.com/steady-go/steady/geekflare"
	"github.com/steady-go/steady/geekflare/geekflaretest"
	"github.com/steady-go/steady/policy"
	"github.com/steady-go/steady/transport"
)

// Seeds is how many runs of each case make a published figure.
const Seeds = 20

// A Row is a line of the published table: the mean of its cases, and this
// library's target for it.
type Row struct {
	Name                   string
	Cases                  []Case
	MinShare, MaxThrottled float64
}

// Rows returns the table.
func Rows() []Row {
	usual, all := []int{5, 10, 25}, []int{1, 2, 5, 10, 25, 100}
	return []Row{
		{"fixed window, plan given", at(Case{Told: true}, 1, 5, 10, 25), 0.98, 0.005},
		{"fixed window, plan learned", at(Case{}, all...), 0.97, 0.005},
		{"token bucket, plan learned", at(Case{Kind: geekflaretest.TokenBucket}, all...), 0.97, 0.005},
		{"sliding window", at(Case{Told: true, Kind: geekflaretest.SlidingLog}, usual...), 0.85, 0.02},
		{"another client takes 20-60%", at(Case{Told: true, Other: Constant}, usual...), 0.95, 0.03},
		{"the same, changing every window", at(Case{Told: true, Other: Changing}, usual...), 0.95, 0.03},
		{"the same, spread through each second", at(Case{Told: true, Other: Spread}, usual...), 0.95, 0.03},
		{"30-60 s outage", at(Case{Told: true, Outage: true}, usual...), 0.93, 0.02},
		{"bare 429s", at(Case{Bare: true, Seconds: 200}, usual...), 0.80, 0.10},
	}
}

// at returns c at each of the limits.
func at(c Case, limits ...int) []Case {
	cases := make([]Case, len(limits))
	for i, limit := range limits {
		c.Limit = limit
		cases[i] = c
	}
	return cases
}

// Steady is this library as a Client: the Geekflare preset, or [policy.Patient]
// for a server that sends no headers.
func Steady(c Case, base http.RoundTripper) (http.RoundTripper, error) {
	if c.Bare {
		return transport.New(base, policy.Patient())
	}
	cfg := geekflare.Config{APIKey: Key, Base: base}
	if c.Told {
		cfg.Plan = geekflare.Plan(c.Limit)
	}
	if c.Outage {
		cfg.OutageWait = 2 * time.Minute
	}
	if c.Slow {
		cfg.MaxInFlight = 30 * c.Limit // rate × latency
	}
	return geekflare.NewTransport(cfg)
}
