package transport

import (
	"github.com/steady-go/steady/classify"
	"github.com/steady-go/steady/internal/admit"
	"github.com/steady-go/steady/policy"
)

// RateLimit returns a layer that paces the attempts to each host, through a
// first-in, first-out queue. Put it inside [Retry], so that every attempt pays.
// It panics on a bad setting.
func RateLimit(l policy.RateLimit) Layer {
	l = checked(policy.Settings{RateLimit: l}).RateLimit
	rates := &rates{RateLimit: l}
	if l.Rate > 0 {
		rates.host = newScope[string, admit.RateConfig, *admit.Rate](scopeID{name: l.Scope}, rateConfig(l))
	}
	if l.Learn || l.Assume > 0 {
		rates.quotas = newScope[quotaKey, admit.QuotaConfig, *quota](scopeID{name: l.Scope}, admit.QuotaConfig{Assume: l.Assume})
	}
	return newLayer(func(next stage) stage {
		if below, ok := next.(*limitStage); ok && below.rates == nil {
			return &limitStage{rates: rates, slots: below.slots, next: below.next}
		}
		return &limitStage{rates: rates, next: next}
	})
}

// Concurrency returns a layer that bounds the attempts in flight to each host,
// through a first-in, first-out queue. Put it inside [Retry], so that no slot is
// held through a backoff, and next to [RateLimit], so that none is held through
// a hold. It panics on a bad setting.
func Concurrency(n policy.Concurrency) Layer {
	n = checked(policy.Settings{Concurrency: n}).Concurrency
	slots := &slots{newScope[string, admit.PoolConfig, *admit.Pool](scopeID{name: n.Scope}, poolConfig(n)), count(n.MaxQueue)}
	return newLayer(func(next stage) stage {
		if isOff(n) {
			return next
		}
		if below, ok := next.(*limitStage); ok && below.slots == nil {
			return &limitStage{rates: below.rates, slots: slots, next: below.next}
		}
		return &limitStage{slots: slots, next: next}
	})
}

func rateConfig(l policy.RateLimit) admit.RateConfig {
	return admit.RateConfig{PerSecond: l.Rate, Burst: l.Burst}
}

func poolConfig(n policy.Concurrency) admit.PoolConfig { return admit.PoolConfig{Max: max(n.Max, 0)} }

// rates is a rate limit, with the scopes that it draws on. Any may be nil.
type rates struct {
	policy.RateLimit
	quotas      *quotaScope
	route, host *rateScope
}

// slots is a concurrency limit.
type slots struct {
	scope    *poolScope
	maxQueue int
}

// A limitStage admits attempts under a rate limit, a concurrency limit or both.
// They are one stage so that a slot and a token are taken in one step.
type limitStage struct {
	rates *rates
	slots *slots
	next  stage
	owner *assembly // nil outside a Transport
}

func (s *limitStage) send(c *call) result { return s.admit(c, nil) }

// admit is send, for an attempt that may have come through a breaker.
func (s *limitStage) admit(c *call, v *visit) result {
	if why := c.ended(); why != nil {
		return c.abandon(why)
	}
	r := admit.Request{Deadline: c.startBy(), MaxWait: c.maxWait, Done: c.ctx.Done(), Cancel: c.cancel(), Abort: c.opened}
	var q *quota
	if l := s.rates; l != nil {
		r.RateQueue = count(l.MaxQueue)
		if l.quotas != nil {
			ref := l.acquireQuota(c)
			defer ref.Release()
			q, r.Quota = ref.Value, ref.Value.Quota
		}
		if l.route != nil {
			ref := l.route.Acquire(l.route.key(c.host), func() *admit.Rate { return admit.NewRate(&l.route.config) })
			defer ref.Release()
			r.Route = ref.Value
		}
		if l.host != nil {
			ref := l.host.Acquire(l.host.key(c.host), func() *admit.Rate { return admit.NewRate(&l.host.config) })
			defer ref.Release()
			r.Host = ref.Value
		}
		if c.seg.limiter != nil && (q != nil || l.route != nil || l.host != nil) {
			r.Fleet = &booking{c, l, q}
		}
	}
	if n := s.slots; n != nil {
		ref := n.scope.Acquire(n.scope.key(c.host), func() *admit.Pool { return admit.NewPool(&n.scope.config) })
		defer ref.Release()
		r.Pool, r.PoolQueue = ref.Value, n.maxQueue
	}

	for {
		if s.owner != nil {
			r.Outdated = &s.owner.replaced
		}
		began := c.clock()
		ticket, refusal, now := r.Wait(began)
		c.now = now
		c.stats.Queued += now.Sub(began)
		if refusal.Cause == admit.Admitted {
			return s.admitted(c, v, r.Pool, q, ticket)
		}
		if refusal.Cause != admit.Outdated {
			return c.refused(refusal)
		}
		// Under the same gates the caller keeps its place. Otherwise it moves to the new ones.
		newer := s.owner.current.Load().router.match(c.req).limits
		if newer.gates() != s.gates() {
			r.Leave()
			return newer.admit(c, v)
		}
		s = newer
	}
}

// gates are the scopes that a limitStage draws on.
type gates struct {
	quotas      *quotaScope
	route, host *rateScope
	pool        *poolScope
}

func (s *limitStage) gates() (g gates) {
	if l := s.rates; l != nil {
		g.quotas, g.route, g.host = l.quotas, l.route, l.host
	}
	if s.slots != nil {
		g.pool = s.slots.scope
	}
	return g
}

// admitted sends the attempt, and gives back what it took even if that panics.
// The breaker and the quota hear of the result first, so that the freed slot's
// next user sees an opening or a hold.
func (s *limitStage) admitted(c *call, v *visit, pool *admit.Pool, q *quota, ticket admit.Ticket) (res result) {
	var answer admit.Answer
	defer func() {
		v.record(c, &res)
		var lesson admit.Lesson
		if q != nil {
			lesson = q.Done(ticket, &answer, c.clock())
		}
		if pool != nil {
			pool.Release()
		}
		if lesson != (admit.Lesson{}) {
			c.spread(q, lesson, &res)
			c.timePassed()
		}
	}()
	res = s.next.send(c)
	if q != nil && s.rates.Learn && res.resp != nil {
		answer = admit.Answer{
			Info:      *c.read(res.resp),
			Received:  true,
			Throttled: res.verdict.Outcome == classify.Throttled,
			Again:     c.throttles > 1,
			Wait:      res.verdict.Wait,
			MaxHold:   span(s.rates.MaxHold),
		}
	}
	return res
}

func (c *call) refused(r admit.Refusal) result {
	switch r.Cause {
	case admit.Aborted: // the breaker stage takes it from here
		res := c.refuse(StopCircuitOpen, ErrCircuitOpen.Error(), nil)
		res.err.kind = ErrCircuitOpen
		return res
	case admit.Full:
		return c.turnAway(StopQueueFull, ErrQueueFull, r.Wait)
	case admit.TooLong:
		return c.turnAway(StopRateLimited, ErrRateLimited, r.Wait)
	}
	why := c.ended()
	switch {
	case why == nil:
		return c.refuse(StopMaxElapsed, "max_elapsed passed in the queue", nil)
	case r.ForSlot || stopFor(why) == StopCanceled:
		return c.abandon(why)
	default:
		res := c.turnAway(StopRateLimited, ErrRateLimited, 0)
		res.err.ended = why
		return res
	}
}
