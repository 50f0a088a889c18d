package peers

import (
	"net/http"
	"testing"
	"time"

	"github.com/hashicorp/go-retryablehttp"
	"golang.org/x/time/rate"

	"github.com/steady-go/steady/bench/internal/hotpath"
	"github.com/steady-go/steady/bench/internal/scenario"
)

func newRetryable(base http.RoundTripper, attempts int) *retryablehttp.Client {
	client := retryablehttp.NewClient()
	client.HTTPClient = &http.Client{Transport: base}
	client.Logger = nil // it logs every request by default
	client.RetryMax = attempts - 1
	return client
}

func retryableHotPath(_ testing.TB, _ hotpath.Path, base http.RoundTripper) http.RoundTripper {
	client := newRetryable(base, hotpath.Attempts)
	client.RetryWaitMin, client.RetryWaitMax = 0, 0
	return &retryablehttp.RoundTripper{Client: client}
}

// retryableBatch puts x/time/rate under the retries, so that every attempt pays.
// The library has no breaker: it can outlast an outage only by a longer backoff.
func retryableBatch(tune tuning) scenario.Client {
	return func(c scenario.Case, base http.RoundTripper) (http.RoundTripper, error) {
		if c.Told {
			burst := 1
			if tune.bursts {
				burst = c.Limit
			}
			base = plainRate(rate.NewLimiter(rate.Limit(c.Limit), burst), base)
		}
		plan, err := retriesFor(c)
		if err != nil {
			return nil, err
		}
		client := newRetryable(base, plan.MaxAttempts)
		client.Backoff = func(_, _ time.Duration, retry int, resp *http.Response) time.Duration {
			return plan.delay(tune, retry, resp)
		}
		return &retryablehttp.RoundTripper{Client: client}, nil
	}
}
