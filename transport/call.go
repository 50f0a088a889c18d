package transport

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/steady-go/steady/classify"
	"github.com/steady-go/steady/headers"
	"github.com/steady-go/steady/internal/admit"
	"github.com/steady-go/steady/internal/route"
	"github.com/steady-go/steady/policy"
)

// A call is one RoundTrip's way through a segment. Only its own goroutine uses
// it, and it is recycled afterwards: nothing that outlives RoundTrip may point
// to it.
type call struct {
	seg   *segment
	rules *rules
	opts  *options
	req   *http.Request // what each attempt is a copy of
	ctx   context.Context
	host  string
	body  io.ReadCloser // the request body, until an attempt takes it
	stats Stats
	// ownKey says that the Idempotency-Key is ours. It makes our retries safe, but
	// not the caller's, which would get another.
	ownKey bool

	start time.Time
	now   time.Time // zero after anything that takes time; see clock

	// What outer stages tell inner ones.
	timeout      policy.Timeout
	deadline     time.Time // the earlier of the caller's and the total timeout
	ownDeadline  bool      // it is the total timeout
	retryBy      time.Time // for a retry, the latest start
	maxWait      time.Duration
	attemptsLeft int
	attempt      int // zero without a retry stage
	opened       <-chan struct{}

	// What the attempts so far have left behind.
	last         *attempt       // the latest to be answered
	spare        *attempt       // the same, unless another has followed it
	open         *http.Response // until it is drained or returned; a panic leaves it to release
	info         headers.Info
	infoRead     bool
	queuedBefore time.Duration
	outageWaited time.Duration
	throttles    int
	unanswered   bool // a request that is not idempotent may have arrived

	schedule backoff.ExponentialBackOff // for the first retry stage that needs one
	drainer  *drainer
}

// A result is what a stage returns: a response or an error, and what it means.
type result struct {
	resp    *http.Response
	err     *Error
	verdict classify.Verdict
	// refusal is why no attempt was made. Empty: one was.
	refusal Stop
}

func (r *result) status() int {
	if r.resp == nil {
		return 0
	}
	return r.resp.StatusCode
}

// failure returns r.err as an error that is nil when it should be.
func (r *result) failure() error {
	if r.err == nil {
		return nil
	}
	return r.err
}

var calls = sync.Pool{New: func() any { return new(call) }}

func newCall(s *segment, req *http.Request, opts *options) *call {
	c := calls.Get().(*call)
	c.seg, c.rules, c.opts, c.req, c.ctx = s, s.rules, opts, req, req.Context()
	c.body, c.maxWait, c.attemptsLeft = req.Body, admit.Forever, 1
	c.start = time.Now()
	c.now = c.start
	c.deadline, _ = c.ctx.Deadline()
	if req.URL != nil {
		c.host = route.Host(req.URL)
	}
	return c
}

func (c *call) release() {
	if c.body != nil {
		c.body.Close()
	}
	if c.open != nil {
		c.open.Body.Close()
	}
	*c = call{drainer: c.drainer.recycle()}
	calls.Put(c)
}

// clock returns the time, and reads it only if some may have passed.
func (c *call) clock() time.Time {
	if c.now.IsZero() {
		c.now = c.start.Add(time.Since(c.start)) // half the cost of time.Now
	}
	return c.now
}

func (c *call) timePassed() { c.now = time.Time{} }

// cancel is closed by http.Client when its Timeout passes, which can be a moment
// before the context ends.
func (c *call) cancel() <-chan struct{} {
	return c.req.Cancel //nolint:staticcheck // deprecated for callers, but net/http still sets it
}

// ended returns why the call is over, or nil if it is not.
func (c *call) ended() error {
	if err := c.ctx.Err(); err != nil {
		return withCause(c.ctx, err)
	}
	if !c.deadline.IsZero() && !c.clock().Before(c.deadline) {
		return c.deadlineError()
	}
	if cancel := c.cancel(); cancel != nil {
		select {
		case <-cancel:
			return context.DeadlineExceeded
		default:
		}
	}
	return nil
}

func withCause(ctx context.Context, err error) error {
	cause := context.Cause(ctx)
	_, ours := cause.(*timeoutError) //nolint:errorlint // an outer watch sets it bare; wrapped, it is another call's
	switch {
	case cause == nil:
		return err
	case ours, errors.Is(cause, err):
		return cause
	default:
		return &causes{err, cause}
	}
}

func (c *call) deadlineError() error {
	if c.ownDeadline {
		return &timeoutError{setting: "total", limit: c.timeout.Total}
	}
	return context.DeadlineExceeded
}

// startBy returns the latest time at which this attempt may start. Zero: any.
func (c *call) startBy() time.Time { return earlier(c.deadline, c.retryBy) }

// earlier returns the earlier of two deadlines, of which zero is none.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// read returns what the dialect finds in the latest response.
func (c *call) read(resp *http.Response) *headers.Info {
	if !c.infoRead {
		c.info, c.infoRead = c.rules.dialect(resp.Header, c.clock()), true
	}
	return &c.info
}

// hint returns the least time that the server asked us to wait.
func (c *call) hint(res *result) time.Duration {
	hint := max(res.verdict.Wait, 0)
	if res.resp != nil {
		if wait, ok := c.read(res.resp).Wait(); ok {
			hint = max(hint, wait)
		}
	}
	return hint
}

// idempotent reports whether sending the request twice is as good as once.
func (c *call) idempotent() bool {
	switch c.req.Method {
	case "", http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace, http.MethodPut, http.MethodDelete:
		return true
	}
	key := c.req.Header[idempotencyHeader]
	return c.opts.idempotent || len(key) > 0 && key[0] != ""
}

// finish turns the outermost stage's result into RoundTrip's.
func (c *call) finish(res result) (*http.Response, error) {
	if c.stats.Stop == "" {
		if c.stats.Stop = c.finalStop(&res, res.verdict.Outcome); c.stats.Stop == "" {
			c.stats.Stop = StopMaxAttempts
		}
	}
	if res.err != nil {
		res.err.stats, res.err.unanswered = c.stats, c.unanswered
		res.err.within, _ = c.ctx.Value(attemptKey{}).(*attempt)
	} else {
		c.last.stats, c.last.final = c.stats, true
	}
	if len(c.seg.hooks) > 0 {
		c.reportEnd(&res)
	}
	c.open = nil
	return res.resp, res.failure()
}

// finalStop returns why no policy would retry res, or nothing if one might.
func (c *call) finalStop(res *result, outcome classify.Outcome) Stop {
	switch {
	case res.refusal != "":
		return res.refusal
	case outcome == classify.Success && res.err == nil:
		return StopSuccess
	case res.err != nil && res.err.ended != nil:
		return stopFor(res.err.ended)
	case outcome == classify.Success, outcome == classify.Permanent, outcome >= classify.Local:
		return StopPermanent
	default:
		return ""
	}
}
