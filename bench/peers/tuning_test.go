package peers

import (
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/steady-go/steady/bench/internal/scenario"
	"github.com/steady-go/steady/geekflare"
	"github.com/steady-go/steady/policy"
)

// outageWait is how long [scenario.Steady] is told to wait for an outage.
const outageWait = 2 * time.Minute

// A tuning is one way to set a peer up for a batch. No one way is best against
// every server, so a peer runs each row with all that apply, and its best counts.
type tuning struct {
	// bursts sends a second's allowance together, and not evenly spaced.
	bursts bool
	// stretch spreads the retries after a 5xx over outageWait.
	stretch bool
	// breaker has callers wait for an open breaker.
	breaker bool
}

// tunings returns those that make a difference to c.
func tunings(c scenario.Case, hasBreaker bool) []tuning {
	all := []tuning{{}}
	if c.Outage {
		all = append(all, tuning{stretch: true})
		if hasBreaker {
			all = append(all, tuning{breaker: true})
		}
	}
	if c.Told {
		for _, t := range all {
			t.bursts = true
			all = append(all, t)
		}
	}
	return all
}

func (t tuning) describe(c scenario.Case) string {
	text := "backoff alone"
	switch {
	case t.bursts:
		text = "bursts"
	case c.Told:
		text = "even pace"
	}
	switch {
	case t.stretch:
		text += ", long backoff"
	case t.breaker:
		text += ", breaker"
	}
	return text
}

// retries are the attempts and the backoff that this library has in a case, for
// a peer to have the same.
type retries policy.Retry

func retriesFor(c scenario.Case) (retries, error) {
	if c.Bare {
		return retries(policy.Patient().Retry), nil
	}
	p, err := geekflare.Policy(geekflare.Config{APIKey: scenario.Key})
	return retries(p.Retry), err
}

// delay returns the wait before a retry, counted from 0. It is never less than
// the reset header says.
func (r retries) delay(tune tuning, retry int, resp *http.Response) time.Duration {
	delay := min(r.Backoff.Initial<<retry, r.Backoff.Max)
	if tune.stretch && down(resp, nil) {
		delay = outageWait << retry / (1<<(r.MaxAttempts-1) - 1)
	}
	if resp != nil {
		delay = max(delay, geekflare.ParseUsage(resp.Header).Reset)
	}
	jitter := max(float64(r.Backoff.Jitter.Max), r.Backoff.Jitter.Ratio*float64(delay))
	return delay + time.Duration(rand.Float64()*jitter)
}

// down tells an outage from a throttle.
func down(resp *http.Response, _ error) bool {
	return resp == nil || resp.StatusCode >= http.StatusInternalServerError
}
