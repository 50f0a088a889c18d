package transport

import (
	"context"
	"errors"
	"net"
	"net/http"
	"time"

	"github.com/steady-go/steady/classify"
	"github.com/steady-go/steady/policy"
)

// slowFailure is how long an attempt must have been on the wire for the caller's
// deadline to count against the server.
const slowFailure = time.Second

var (
	errNoURL      = errors.New("it has no URL")
	errNoResponse = errors.New("the base transport returned neither a response nor an error")
)

// A wire is the last stage of a segment. It makes one attempt through the next
// RoundTripper, under the call's timeouts, and classifies it.
type wire struct {
	next    http.RoundTripper
	tracers tracers
}

func (w *wire) send(c *call) result {
	if why := c.ended(); why != nil {
		return c.abandon(why)
	}
	a := c.nextAttempt(w)
	if err := c.loadBody(&a.req); err != nil {
		return c.refuse(StopBody, "cannot replay the request body", err)
	}
	if hasBody(&a.req) {
		if why := c.ended(); why != nil { // GetBody may be slow
			a.req.Body.Close()
			return c.abandon(why)
		}
	}

	var t *tracer
	recycle := false
	if !c.idempotent() || c.ownKey {
		t, recycle = w.tracers.get(c.ctx)
		a.tracer.Store(t)
	}
	began := c.now
	if began.IsZero() && (!c.deadline.IsZero() || len(c.seg.hooks) > 0) {
		began = c.clock()
	}
	resp, err := w.roundTrip(c, a)
	c.timePassed()
	c.stats.Attempts++
	c.infoRead = false
	if t != nil {
		a.tracer.Store(nil)
	}

	var res result
	if err != nil {
		res = c.failed(a, t, err, began)
	} else {
		if recycle {
			w.tracers.pool.Put(t)
		}
		res = c.answered(a, resp)
	}
	if len(c.seg.hooks) > 0 && res.refusal == "" {
		c.reportAttempt(&res, began)
	}
	return res
}

func (w *wire) roundTrip(c *call, a *attempt) (*http.Response, error) {
	if c.timeout == (policy.Timeout{}) {
		return tidy(w.next.RoundTrip(&a.req))
	}
	return newWatch(a, c).roundTrip(w.next, &a.req)
}

// tidy leaves exactly one of a response with a body, and an error.
func tidy(resp *http.Response, err error) (*http.Response, error) {
	switch {
	case err != nil:
		if resp != nil && resp.Body != nil {
			resp.Body.Close()
		}
		return nil, err
	case resp == nil:
		return nil, errNoResponse
	case resp.Body == nil:
		resp.Body = http.NoBody
	}
	return resp, nil
}

func (c *call) answered(a *attempt, resp *http.Response) result {
	// The response must lead back to this attempt, for StatsOf, through a context
	// that closing the body does not cancel.
	if inner := resp.Request; inner != &a.req {
		resp.Request = &a.req
		if inner != nil {
			if stats, ok := statsIn(inner.Context()); ok && inner.Context().Value(a.wire) == a {
				c.absorb(stats)
			}
			if inner.URL != a.req.URL && inner.URL != nil {
				resp.Request = inner.WithContext(a)
			}
		}
	}
	c.last, c.spare, c.open = a, a, resp
	res := result{resp: resp, verdict: c.rules.judge(classify.Attempt{Request: &a.req, Response: resp, Sent: true, Throttles: c.throttles})}
	if res.verdict.Outcome == classify.Throttled {
		c.throttles++
	}
	return res
}

// absorb counts the work of layers that lie beyond a foreign one.
func (c *call) absorb(inner Stats) {
	c.stats.Attempts += inner.Attempts - 1
	c.stats.Queued += inner.Queued
	c.stats.Backoff += inner.Backoff
	if c.stats.Route == "" {
		c.stats.Route = inner.Route
	}
	if c.attempt == 0 {
		c.stats.Stop = inner.Stop
	}
}

func (c *call) failed(a *attempt, t *tracer, err error, began time.Time) result {
	res := result{err: &Error{Host: c.host, what: "request failed", Err: err}}
	res.err.ended = c.ended()
	sent := wasSent(c.ctx, t, err)
	proven := t != nil && t.given.Load() // so that nobody may say it was not sent
	// Another call's Error can turn up here too: as the cause of a cancellation,
	// or from a body that is being passed on. It says nothing about this attempt.
	if inner, ok := errors.AsType[*Error](err); ok && inner.within == a {
		res.err.RetryAt = inner.RetryAt
		if inner.stats.Attempts > 0 {
			c.absorb(inner.stats)
		} else if !proven { // else a foreign layer sent it before the refusal
			c.absorb(inner.stats)
			res.err.what, res.verdict, res.refusal = "", local(string(inner.stats.Stop)), inner.stats.Stop
			return res
		}
		if inner.unanswered {
			sent, proven = true, true
		}
	}

	if why := res.err.ended; why != nil {
		res.verdict = local(string(stopFor(why)))
		if stopFor(why) == StopDeadline && !began.IsZero() && c.clock().Sub(began) >= slowFailure {
			res.verdict.Health = classify.Failure
		}
	} else if _, ok := errors.AsType[*sourceError](err); ok {
		res.verdict = local("request_body")
	} else {
		res.verdict = c.rules.judge(classify.Attempt{Request: &a.req, Err: err, Sent: sent, Throttles: c.throttles})
		// A classifier may know that an error arose before sending, but not against the trace.
		if o := res.verdict.Outcome; (o == classify.Local || o == classify.Unprocessed) && !proven {
			sent = false
		}
	}
	if sent && t != nil {
		c.unanswered = true
		switch res.verdict.Outcome {
		case classify.Throttled, classify.Unprocessed, classify.Transient:
			res.verdict.Outcome = classify.Unknown // no answer is an unknown outcome, whatever it is called
		}
	}
	return res
}

// local is the verdict on a fault that is not the server's.
func local(reason string) classify.Verdict {
	return classify.Verdict{Outcome: classify.Local, Health: classify.NotCounted, Reason: reason}
}

// wasSent reports whether a request that ended in err may have reached the server.
func wasSent(ctx context.Context, t *tracer, err error) bool {
	if t != nil && (t.given.Load() || t.asked.Load()) {
		return t.given.Load()
	}
	// A dial error proves nothing if it is somebody else's, or followed a sending.
	if _, source := errors.AsType[*sourceError](err); source || errors.Is(err, context.Cause(ctx)) || errors.Is(err, ErrOutcomeUnknown) {
		return true
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && (op.Op == "dial" || op.Op == "proxyconnect") {
		return false
	}
	_, dns := errors.AsType[*net.DNSError](err)
	return !dns
}
