package peers

import (
	"net/http"
	"testing"
	"time"

	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/bulkhead"
	"github.com/failsafe-go/failsafe-go/circuitbreaker"
	"github.com/failsafe-go/failsafe-go/failsafehttp"
	"github.com/failsafe-go/failsafe-go/ratelimiter"
	"github.com/failsafe-go/failsafe-go/retrypolicy"
	"github.com/failsafe-go/failsafe-go/timeout"

	"github.com/steady-go/steady/bench/internal/hotpath"
	"github.com/steady-go/steady/bench/internal/scenario"
)

// failsafeRetry drains each failed response, which failsafe-go leaves open: over
// a real transport that would cost a connection for each retry.
func failsafeRetry(attempts int) retrypolicy.Builder[*http.Response] {
	return failsafehttp.NewRetryPolicyBuilder().
		WithMaxAttempts(attempts).
		ReturnLastFailure().
		OnRetryScheduled(func(e failsafe.ExecutionScheduledEvent[*http.Response]) {
			if resp := e.LastResult(); resp != nil {
				_ = hotpath.Drain(resp)
			}
		})
}

func failsafeHotPath(_ testing.TB, p hotpath.Path, base http.RoundTripper) http.RoundTripper {
	retry := failsafeRetry(hotpath.Attempts).Build()
	if !p.AllLayers {
		return failsafehttp.NewRoundTripper(base, retry)
	}
	return failsafehttp.NewRoundTripper(base,
		retry,
		circuitbreaker.NewBuilder[*http.Response]().HandleIf(failed).
			WithFailureRateThreshold(breakerRatio, breakerMinRequests, breakerWindow).WithDelay(breakerCooldown).Build(),
		bulkhead.New[*http.Response](hotpath.Slots),
		ratelimiter.NewBursty[*http.Response](hotpath.Rate, time.Second),
		timeout.New[*http.Response](hotpath.AttemptTimeout),
	)
}

// failsafeBatch can wait out an outage as this library does, without spending
// attempts: a second retry policy repeats only what an open breaker refused. The
// breaker is inside the limiter, so that it also stops callers who were queued.
func failsafeBatch(tune tuning) scenario.Client {
	return func(c scenario.Case, base http.RoundTripper) (http.RoundTripper, error) {
		plan, err := retriesFor(c)
		if err != nil {
			return nil, err
		}
		policies := []failsafe.Policy[*http.Response]{
			failsafeRetry(plan.MaxAttempts).WithDelayFunc(func(e failsafe.ExecutionAttempt[*http.Response]) time.Duration {
				return plan.delay(tune, e.Executions()-1, e.LastResult())
			}).Build(),
		}
		if tune.breaker {
			policies = append(policies, retrypolicy.NewBuilder[*http.Response]().HandleErrors(circuitbreaker.ErrOpen).
				WithMaxAttempts(-1).WithMaxDuration(outageWait).WithDelay(100*time.Millisecond).Build())
		}
		if c.Told {
			limiter := ratelimiter.NewSmoothBuilder[*http.Response]
			if tune.bursts {
				limiter = ratelimiter.NewBurstyBuilder[*http.Response]
			}
			policies = append(policies, limiter(uint(c.Limit), time.Second).WithMaxWaitTime(time.Hour).Build())
		}
		if tune.breaker { // with the preset's thresholds
			policies = append(policies, circuitbreaker.NewBuilder[*http.Response]().HandleIf(down).
				WithFailureThreshold(5).WithSuccessThreshold(1).WithDelay(3*time.Second).Build())
		}
		return failsafehttp.NewRoundTripper(base, policies...), nil
	}
}
