package scenario_test

import (
	"net/http"
	"slices"
	"testing"

	"github.com/steady-go/steady/bench/internal/scenario"
	"github.com/steady-go/steady/geekflare/geekflaretest"
)

func check(t *testing.T, row scenario.Row) {
	t.Run(row.Name, func(t *testing.T) {
		t.Parallel()
		seeds := scenario.Seeds
		if testing.Short() {
			seeds = 1
		}
		got := scenario.Run(t, row.Cases, seeds, scenario.Steady)
		t.Logf("%.1f%% of the rate, %.2f%% 429s, %d of %d jobs lost", 100*got.Share, 100*got.Throttled, got.Lost, got.Jobs)
		if got.Lost > 0 {
			t.Error("want no job lost")
		}
		if !testing.Short() && (got.Share < row.MinShare || got.Throttled > row.MaxThrottled) {
			t.Errorf("want at least %.1f%% of the rate and at most %.1f%% 429s", 100*row.MinShare, 100*row.MaxThrottled)
		}
	})
}

// A bucket of one token refuses any request that comes less than a second after
// the last. Under uneven latency no client can meet its row's target there, so it
// has bounds of its own, below.
func oneToken(c scenario.Case) bool { return c.Kind == geekflaretest.TokenBucket && c.Limit == 1 }

func TestBatchesMeetTheirTargets(t *testing.T) {
	for _, row := range scenario.Rows() {
		row.Cases = slices.DeleteFunc(row.Cases, oneToken)
		check(t, row)
	}
}

func TestHarderServersAndOtherCallers(t *testing.T) {
	type c = scenario.Case
	for _, row := range []scenario.Row{
		{Name: "bucket of one token", Cases: []c{{Limit: 1, Kind: geekflaretest.TokenBucket}}, MinShare: 0.82, MaxThrottled: 0.09},
		{Name: "slow endpoints", Cases: []c{{Limit: 10, Told: true, Slow: true, Callers: 400, Seconds: 200}}, MinShare: 0.85, MaxThrottled: 0.005},
		{Name: "random arrivals", Cases: []c{{Limit: 10, Load: 0.5}, {Limit: 10, Load: 0.8}, {Limit: 10, Load: 1.1}}, MinShare: 0.95, MaxThrottled: 0.01},
		{Name: "sliding window and another client", Cases: []c{{Limit: 10, Kind: geekflaretest.SlidingLog, Other: scenario.Constant}}, MinShare: 0.5, MaxThrottled: 0.05},
	} {
		check(t, row)
	}
}

func TestAClientWithNoLayersLosesMostJobs(t *testing.T) {
	bare := func(_ scenario.Case, base http.RoundTripper) (http.RoundTripper, error) { return base, nil }
	got := scenario.Run(t, []scenario.Case{{Limit: 10}}, 1, bare)
	if got.Lost < got.Jobs*8/10 || got.Throttled != float64(got.Lost)/float64(got.Jobs) {
		t.Errorf("got %+v, want most jobs lost, each to one 429", got)
	}
}
