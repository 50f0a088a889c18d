package transport

import (
	"context"
	"net/http"
	"net/http/httptrace"
	"reflect"
	"sync"
	"sync/atomic"
)

// An attempt is one copy of the request, and that copy's context. It is all that
// a call allocates, and the response keeps it alive through its Request.
type attempt struct {
	context.Context
	req    http.Request
	wire   *wire
	number atomic.Int64
	tracer atomic.Pointer[tracer] // while the attempt runs, if it is traced

	// Set once the call has ended with this attempt's response.
	final bool
	stats Stats
}

// nextAttempt returns a copy of the request that nobody else is using. One with
// no body is free again once its response has been closed, as a retry's has.
func (c *call) nextAttempt(w *wire) *attempt {
	a := c.spare
	if c.spare = nil; a == nil || a.wire != w || !a.unchanged(c.req) {
		a = &attempt{Context: c.ctx, wire: w}
		a.req = *c.req.WithContext(a)
	}
	if c.attempt > 0 {
		a.number.Store(int64(c.attempt))
	}
	return a
}

// unchanged reports whether the attempt is still a copy of req, and has no body.
// Middleware often assigns to the request that it is given, though it should not,
// and a retry must not start from that.
func (a *attempt) unchanged(req *http.Request) bool {
	r := &a.req
	return !hasBody(req) && r.Body == req.Body && r.URL == req.URL && r.Host == req.Host && r.Method == req.Method &&
		r.Context() == a && reflect.ValueOf(r.Header).Pointer() == reflect.ValueOf(req.Header).Pointer()
}

type attemptKey struct{}

type numberKey struct{}

func (a *attempt) Value(key any) any {
	switch key := key.(type) {
	case attemptKey:
		return a
	case numberKey:
		if a.number.Load() > 0 {
			return a
		}
	case *wire:
		if key == a.wire {
			return a
		}
	default:
		if t := a.tracer.Load(); t != nil {
			if trace := t.ctx.Value(key); trace != nil {
				return trace
			}
		}
	}
	return a.Context.Value(key)
}

// AttemptNumber returns which attempt a request is, counting from 1, for code
// in the base transport: to sign each attempt afresh, say. Ask before the attempt's
// response is closed: the next attempt may use the same request.
func AttemptNumber(ctx context.Context) int {
	if a, ok := ctx.Value(numberKey{}).(*attempt); ok {
		return int(a.number.Load())
	}
	return 1
}

// A tracer learns whether a request left this machine, which net/http's errors
// do not say: after the transport's own replay, a request that arrived can end
// in "connection refused".
type tracer struct {
	ctx          context.Context // holds only the trace, under httptrace's private key
	asked, given atomic.Bool     // for a connection
}

// newTracer returns a tracer that also calls the hooks of callers, unless nil.
func newTracer(callers *httptrace.ClientTrace) *tracer {
	t := new(tracer)
	ctx := context.Background()
	if callers != nil {
		ctx = httptrace.WithClientTrace(ctx, callers)
	}
	t.ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { t.asked.Store(true) },
		GotConn: func(httptrace.GotConnInfo) { t.given.Store(true) },
	})
	return t
}

// tracers recycles the tracers of one base. A stray event from an earlier
// attempt can only make a later one look sent, which is the safe mistake: a base
// that reports asking for connections also reports getting them.
type tracers struct{ pool sync.Pool }

// get returns a fresh tracer for ctx, and whether it may be put back.
func (ts *tracers) get(ctx context.Context) (t *tracer, plain bool) {
	if callers := httptrace.ContextClientTrace(ctx); callers != nil {
		return newTracer(callers), false
	}
	if t, _ = ts.pool.Get().(*tracer); t == nil {
		return newTracer(nil), true
	}
	t.asked.Store(false)
	t.given.Store(false)
	return t, true
}
