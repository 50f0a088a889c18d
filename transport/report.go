package transport

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/steady-go/steady/classify"
	"github.com/steady-go/steady/internal/breaker"
)

// emit gives event to the hook that pick finds in each of hooks.
func emit[E any](ctx context.Context, hooks []Hooks, pick func(*Hooks) func(context.Context, E), event E) {
	for i := range hooks {
		if hook := pick(&hooks[i]); hook != nil {
			hook(ctx, event)
		}
	}
}

func (c *call) identity() Call {
	return Call{Host: c.host, Method: cmp.Or(c.req.Method, http.MethodGet), Route: c.stats.Route}
}

func (c *call) reportAttempt(res *result, began time.Time) {
	event := AttemptEvent{
		Call:     c.identity(),
		Attempt:  c.stats.Attempts,
		Status:   res.status(),
		Verdict:  res.verdict,
		Queued:   c.stats.Queued - c.queuedBefore,
		Duration: c.clock().Sub(began),
	}
	c.queuedBefore = c.stats.Queued
	if res.err != nil { // a copy, since the call goes on to fill in its own
		err := *res.err
		err.unanswered = c.unanswered
		event.Err = &err
	}
	emit(c.ctx, c.seg.hooks, func(h *Hooks) func(context.Context, AttemptEvent) { return h.Attempt }, event)
	if res.verdict.Outcome == classify.Throttled {
		c.reportThrottled(res)
	}
	c.timePassed()
}

func (c *call) reportRetry(res *result, delay time.Duration) {
	if len(c.seg.hooks) == 0 {
		return
	}
	event := RetryEvent{c.identity(), c.stats.Attempts, res.status(), res.verdict.Reason, delay}
	emit(c.ctx, c.seg.hooks, func(h *Hooks) func(context.Context, RetryEvent) { return h.Retry }, event)
	c.timePassed()
}

func (c *call) reportEnd(res *result) {
	if c.stats.Stop == StopSuccess || c.stats.Stop == StopPermanent {
		return
	}
	event := GaveUpEvent{c.identity(), c.stats, res.status(), res.failure()}
	emit(c.ctx, c.seg.hooks, func(h *Hooks) func(context.Context, GaveUpEvent) { return h.GaveUp }, event)
}

func (c *call) reportThrottled(res *result) {
	event := ThrottledEvent{c.identity(), res.status(), c.hint(res)}
	emit(c.ctx, c.seg.hooks, func(h *Hooks) func(context.Context, ThrottledEvent) { return h.Throttled }, event)
}

func (c *call) reportRefusal(res *result) {
	event := RefusedEvent{c.identity(), res.refusal, res.err.RetryAt}
	emit(c.ctx, c.seg.hooks, func(h *Hooks) func(context.Context, RefusedEvent) { return h.Refused }, event)
}

func (c *call) reportQuota(q *quota, limit int) {
	event := QuotaEvent{Host: c.host, Scope: q.scope, Name: q.name, Limit: limit, Window: c.info.Window}
	emit(c.ctx, c.seg.hooks, func(h *Hooks) func(context.Context, QuotaEvent) { return h.QuotaLearned }, event)
}

func (c *call) reportLimiter(err error) {
	emit(c.ctx, c.seg.hooks, func(h *Hooks) func(context.Context, SharedLimiterEvent) { return h.SharedLimiterChange }, SharedLimiterEvent{err})
}

// breakerListener returns nil if no hook listens. The listener may run after
// the call has ended, so it keeps nothing of it.
func (c *call) breakerListener(id scopeID) breaker.Listener {
	for i := range c.seg.hooks {
		if c.seg.hooks[i].BreakerChange == nil {
			continue
		}
		ctx, hooks, host := c.ctx, c.seg.hooks, id.key(c.host)
		return func(from, to breaker.State) {
			event := BreakerEvent{host, id.label(), BreakerState(from), BreakerState(to)}
			emit(ctx, hooks, func(h *Hooks) func(context.Context, BreakerEvent) { return h.BreakerChange }, event)
		}
	}
	return nil
}
