package transport

import (
	"math"
	"time"

	"github.com/steady-go/steady/classify"
	"github.com/steady-go/steady/internal/breaker"
	"github.com/steady-go/steady/policy"
)

// lastProbeDelay is the longest that a call on its last retry holds back from
// being the probe. See breakerStage.wait.
const lastProbeDelay = time.Minute

// Breaker returns a layer with a circuit breaker for each host. It panics on a
// bad setting.
func Breaker(b policy.Breaker) Layer {
	b = checked(policy.Settings{Breaker: b}).Breaker
	scope := newScope[string, breaker.Config, *breaker.Breaker](scopeID{name: b.Scope}, breakerConfig(b))
	return newLayer(func(next stage) stage {
		if isOff(b) {
			return next
		}
		return &breakerStage{scope, span(b.OutageWait), next}
	})
}

func breakerConfig(b policy.Breaker) breaker.Config {
	config := breaker.Config{
		FailureRatio: b.FailureRatio,
		MinRequests:  b.MinRequests,
		Consecutive:  count(b.Consecutive),
		Window:       span(b.Window),
		Cooldown:     span(b.Cooldown),
	}
	if b.FailureRatio == policy.Unlimited {
		config.FailureRatio = math.Inf(1)
	}
	return config
}

type breakerStage struct {
	scope      *breakerScope
	outageWait time.Duration
	next       stage
}

func (s *breakerStage) send(c *call) result {
	ref := s.scope.Acquire(s.scope.key(c.host), func() *breaker.Breaker { return breaker.New(&s.scope.config) })
	defer ref.Release()
	for {
		pass, ok := ref.Value.Try()
		if !ok {
			var refused result
			if pass, refused = s.wait(c, ref.Value); refused.err != nil {
				return refused
			}
		}
		// If the breaker opened while the attempt was queued, it was not sent.
		if res := s.pass(c, ref.Value, pass); res.refusal != StopCircuitOpen || !closed(pass.Opened) {
			return res
		}
	}
}

func closed(ch <-chan struct{}) bool {
	select {
	case <-ch:
		return true
	default:
		return false
	}
}

func (s *breakerStage) pass(c *call, b *breaker.Breaker, pass breaker.Pass) (res result) {
	outer := c.opened
	c.opened = pass.Opened
	defer func() { // a panic leaves res empty, which frees a probe and counts for nothing
		c.opened = outer
		counts := breaker.NotCounted
		switch res.verdict.Health {
		case classify.Healthy:
			counts = breaker.Healthy
		case classify.Failure:
			counts = breaker.Failure
		}
		b.Done(pass, counts, c.breakerListener(s.scope.scopeID))
	}()
	return s.next.send(c)
}

// wait waits out an open breaker for as long as the call can.
func (s *breakerStage) wait(c *call, b *breaker.Breaker) (breaker.Pass, result) {
	if why := c.ended(); why != nil {
		return breaker.Pass{}, c.abandon(why)
	}
	began := c.clock()
	caller := breaker.Caller{
		Until:        earlier(began.Add(s.outageWait-c.outageWaited), c.startBy()),
		AttemptsLeft: c.attemptsLeft,
		ProbeTime:    c.timeout.Attempt,
		Done:         c.ctx.Done(),
		Cancel:       c.cancel(),
		Changed:      c.breakerListener(s.scope.scopeID),
	}
	// A failed probe costs an attempt. A call that is down to its last would be
	// lost by it, so it lets some of its wait go by first.
	if c.attempt > 1 && c.attemptsLeft == 1 {
		caller.NoProbeBefore = began.Add(min(caller.Until.Sub(began)/2, lastProbeDelay))
	}
	pass, retryAt, ok := b.Wait(caller)
	c.timePassed()
	waited := c.clock().Sub(began)
	c.outageWaited += waited
	c.stats.Queued += waited
	if ok {
		return pass, result{}
	}
	why := c.ended()
	if why != nil && stopFor(why) == StopCanceled {
		return pass, c.abandon(why)
	}
	res := c.turnAway(StopCircuitOpen, ErrCircuitOpen, retryAt.Sub(c.clock()))
	res.err.ended = why
	return pass, res
}
