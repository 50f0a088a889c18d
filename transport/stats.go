package transport

import (
	"context"
	"errors"
	"net/http"
	"time"
)

// Stats is the story of one call.
type Stats struct {
	// Attempts is how many times the request was handed to the base transport.
	Attempts int
	// Queued is the time spent waiting for slots, limits, holds and breakers.
	Queued time.Duration
	// Backoff is the time spent between attempts, queues apart.
	Backoff time.Duration
	// Route is the pattern that the request matched, or empty.
	Route string
	// Stop is why no further attempt was made.
	Stop Stop
}

// StatsOf returns the story of the call that gave resp or err, and false if
// neither came from this package. After redirects it is the last request's.
func StatsOf(resp *http.Response, err error) (Stats, bool) {
	if e, ok := errors.AsType[*Error](err); ok && e.stats.Stop != "" { // a cut body's has none
		return e.stats, true
	}
	if resp == nil || resp.Request == nil {
		return Stats{}, false
	}
	return statsIn(resp.Request.Context())
}

func statsIn(ctx context.Context) (Stats, bool) {
	if a, ok := ctx.Value(attemptKey{}).(*attempt); ok && a.final {
		return a.stats, true
	}
	return Stats{}, false
}

// A Stop is why a call made no further attempt. It is fit for a metric label.
type Stop string

// The reasons to stop. Those named for a setting say that it was reached.
const (
	StopSuccess     Stop = "success"
	StopPermanent   Stop = "permanent"    // a retry would change nothing
	StopMaxAttempts Stop = "max_attempts" // also with retry off, or a custom schedule at its end
	StopMaxElapsed  Stop = "max_elapsed"
	StopMaxWait     Stop = "max_wait"
	StopBudget      Stop = "budget"
	StopReplay      Stop = "replay"   // the request is not safe to repeat
	StopBody        Stop = "body"     // the request body cannot be read again
	StopDeadline    Stop = "deadline" // the caller's or the total timeout passed, or would have
	StopCanceled    Stop = "canceled"
	StopCircuitOpen Stop = "circuit_open"
	StopRateLimited Stop = "rate_limited"
	StopQueueFull   Stop = "queue_full"
)

func stopFor(ended error) Stop {
	// A cancellation's cause may be some other call's timeout.
	if errors.Is(ended, context.DeadlineExceeded) && !errors.Is(ended, context.Canceled) {
		return StopDeadline
	}
	return StopCanceled
}
