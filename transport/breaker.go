package transport

import (
	"math"
	"time"

	"github.com/steady-go/steady/classify"
	"github.com/steady-go/steady/internal/breaker"
	"github.com/steady-go/steady/policy"
)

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
		v := visit{breaker: ref.Value, id: s.scope.scopeID}
		var closedNow bool
		if v.pass, closedNow = v.breaker.Try(); !closedNow {
			var refused result
			if v.pass, refused = s.wait(c, v.breaker); refused.err != nil {
				return refused
			}
			v.changes = true
		}
		// If the breaker opened while the attempt was queued, it was not sent. A
		// refusal with an Err is from beyond a foreign layer, which has had the body.
		if res := s.pass(c, &v); res.refusal != StopCircuitOpen || res.err.Err != nil || !closed(v.pass.Opened) {
			return res
		}
		c.stats.Stop = ""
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

// A visit is one attempt's way through a breaker.
type visit struct {
	breaker  *breaker.Breaker
	id       scopeID
	pass     breaker.Pass
	recorded bool
	changes  bool // there may be some to deliver
}

// record tells the breaker the attempt's result, unless it has been told. A nil
// visit is an attempt with no breaker.
func (v *visit) record(c *call, res *result) {
	if v == nil || v.recorded {
		return
	}
	counts := breaker.NotCounted
	switch res.verdict.Health {
	case classify.Healthy:
		counts = breaker.Healthy
	case classify.Failure:
		counts = breaker.Failure
	}
	v.recorded, v.changes = true, v.breaker.Done(v.pass, counts, c.breakerListener(v.id))
}

func (v *visit) deliver(c *call) {
	if v.changes {
		v.breaker.Deliver()
		c.timePassed()
	}
}

func (s *breakerStage) pass(c *call, v *visit) (res result) {
	outer := c.opened
	c.opened = v.pass.Opened
	defer func() { // a panic leaves res empty, which frees a probe and counts for nothing
		c.opened = outer
		v.record(c, &res)
		v.deliver(c)
	}()
	v.deliver(c)
	if limits, ok := s.next.(*limitStage); ok {
		return limits.admit(c, v)
	}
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
		LastChance:   c.attempt > 1 && c.attemptsLeft == 1,
		ProbeTime:    c.timeout.Attempt,
		Done:         c.ctx.Done(),
		Cancel:       c.cancel(),
		Changed:      c.breakerListener(s.scope.scopeID),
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
