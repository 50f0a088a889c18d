package peers

import (
	"context"
	"errors"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/sony/gobreaker/v2"
	"golang.org/x/time/rate"

	"github.com/steady-go/steady/bench/internal/hotpath"
)

// The peers' breakers have the thresholds of this library's default.
const (
	breakerRatio       = 0.5
	breakerMinRequests = 20
	breakerWindow      = 30 * time.Second
	breakerCooldown    = 5 * time.Second
)

var errStatus = errors.New("the status is worth a retry")

// failed is the classifier for peers that have none of their own.
func failed(resp *http.Response, err error) bool {
	return err != nil || resp.StatusCode == http.StatusTooManyRequests || resp.StatusCode >= http.StatusInternalServerError
}

// plainHotPath is what one would write by hand on backoff, gobreaker and x/time/rate.
func plainHotPath(_ testing.TB, p hotpath.Path, base http.RoundTripper) http.RoundTripper {
	if !p.AllLayers {
		return plainRetry(base)
	}
	limiter := rate.NewLimiter(hotpath.Rate, hotpath.Rate)
	return plainRetry(plainBreaker(plainSlots(plainRate(limiter, plainTimeout(base)))))
}

func plainRetry(next http.RoundTripper) roundTripFunc {
	return func(req *http.Request) (*http.Response, error) {
		attempt := 0
		schedule := backoff.WithContext(backoff.WithMaxRetries(&backoff.ZeroBackOff{}, hotpath.Attempts-1), req.Context())
		return backoff.RetryWithData(func() (resp *http.Response, err error) {
			send := req
			if attempt++; attempt > 1 && req.GetBody != nil {
				send = new(*req)
				if send.Body, err = req.GetBody(); err != nil {
					return nil, backoff.Permanent(err)
				}
			}
			resp, err = next.RoundTrip(send)
			if err != nil || !failed(resp, nil) || attempt == hotpath.Attempts {
				return resp, err
			}
			_ = hotpath.Drain(resp)
			return nil, errStatus
		}, schedule)
	}
}

func plainBreaker(next http.RoundTripper) roundTripFunc {
	breaker := gobreaker.NewCircuitBreaker[*http.Response](gobreaker.Settings{
		Interval: breakerWindow,
		Timeout:  breakerCooldown,
		ReadyToTrip: func(c gobreaker.Counts) bool {
			return c.Requests >= breakerMinRequests && float64(c.TotalFailures) >= breakerRatio*float64(c.Requests)
		},
	})
	return func(req *http.Request) (*http.Response, error) {
		resp, err := breaker.Execute(func() (*http.Response, error) {
			resp, err := next.RoundTrip(req)
			if err == nil && failed(resp, nil) {
				err = errStatus
			}
			return resp, err
		})
		if resp != nil {
			return resp, nil
		}
		return nil, err
	}
}

func plainSlots(next http.RoundTripper) roundTripFunc {
	slots := make(chan struct{}, hotpath.Slots)
	return func(req *http.Request) (*http.Response, error) {
		select {
		case slots <- struct{}{}:
			defer func() { <-slots }()
			return next.RoundTrip(req)
		case <-req.Context().Done():
			return nil, req.Context().Err()
		}
	}
}

func plainRate(limiter *rate.Limiter, next http.RoundTripper) roundTripFunc {
	return func(req *http.Request) (*http.Response, error) {
		if err := limiter.Wait(req.Context()); err != nil {
			return nil, err
		}
		return next.RoundTrip(req)
	}
}

func plainTimeout(next http.RoundTripper) roundTripFunc {
	return func(req *http.Request) (*http.Response, error) {
		ctx, cancel := context.WithTimeout(req.Context(), hotpath.AttemptTimeout)
		resp, err := next.RoundTrip(req.WithContext(ctx))
		if err != nil {
			cancel()
			return nil, err
		}
		resp.Body = &cancellingBody{resp.Body, cancel}
		return resp, nil
	}
}

type cancellingBody struct {
	io.ReadCloser
	cancel context.CancelFunc
}

func (b *cancellingBody) Close() error {
	defer b.cancel()
	return b.ReadCloser.Close()
}
