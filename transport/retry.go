package transport

import (
	"net/http"
	"reflect"
	"slices"

	"github.com/steady-go/steady/classify"
	"github.com/steady-go/steady/internal/budget"
	"github.com/steady-go/steady/internal/keyed"
	"github.com/steady-go/steady/policy"
)

// Retry returns a layer that makes failed attempts again as r says, with a
// budget for each host. It panics on a bad setting.
func Retry(r policy.Retry) Layer {
	r = checked(policy.Settings{Retry: r}).Retry
	budgets := new(budgets)
	return newLayer(func(next stage) stage { return &retryStage{r, budgets, next} })
}

type budgets = keyed.Store[string, *budget.Budget]

func newBudget() *budget.Budget { return new(budget.Budget) }

// isOff reports whether a section is at its zero value.
func isOff[S policy.Breaker | policy.RateLimit | policy.Concurrency](section S) bool {
	return reflect.ValueOf(section).IsZero()
}

type retryStage struct {
	policy.Retry // off if MaxAttempts is zero, until a request's context turns it on
	budgets      *budgets
	next         stage
}

func (s *retryStage) send(c *call) result {
	if len(c.opts.retry) > 0 {
		changed, err := (&options{retry: c.opts.retry}).apply(policy.Settings{Retry: s.Retry})
		c.timePassed()
		if err != nil {
			return c.invalid("WithRetry", err)
		}
		s = &retryStage{changed.Retry, s.budgets, s.next}
	}
	if s.MaxAttempts == 0 {
		return s.next.send(c)
	}
	if n := c.req.ContentLength; s.MaxAttempts > 1 && !c.replayable() && n > 0 && n <= s.BufferBody {
		if err := c.bufferBody(); err != nil {
			res := c.invalid("request body", err)
			if res.err.ended = c.ended(); res.err.ended != nil {
				res.refusal = stopFor(res.err.ended)
			}
			return res
		}
	}
	var spent *budget.Budget
	if s.Budget.Ratio != policy.Unlimited {
		ref := s.budgets.Acquire(c.host, newBudget)
		defer ref.Release()
		spent = ref.Value
		spent.Call(c.clock())
	}
	c.maxWait = span(s.MaxWait)
	c.attempt, c.attemptsLeft = 1, s.MaxAttempts
	res := s.next.send(c)
	if res.verdict.Outcome == classify.Success {
		return res
	}
	return s.again(c, res, spent)
}

// again follows a first attempt that did not succeed.
func (s *retryStage) again(c *call, res result, spent *budget.Budget) result {
	var delays delays
	for n := 1; ; n++ {
		outcome := s.outcome(&res)
		if c.stats.Stop = s.stop(c, &res, outcome, n); c.stats.Stop != "" {
			return res
		}
		failedAt := c.clock()
		delay, stop := delays.next(c, &s.Retry, c.hint(&res))
		if stop == "" && spent != nil && outcome != classify.Throttled &&
			!spent.Retry(failedAt, max(s.Budget.Ratio, 0), max(s.Budget.MinPerSecond, 0)) {
			stop = StopBudget
		}
		if c.stats.Stop = stop; stop != "" {
			if res.err != nil && stop == StopDeadline {
				res.err.ended = c.deadlineError()
			}
			return res
		}

		if res.resp != nil {
			c.drain(res.resp)
		}
		c.reportRetry(&res, delay)
		c.sleep(failedAt, delay)
		c.attempt, c.attemptsLeft, c.retryBy = n+1, s.MaxAttempts-n, c.start.Add(span(s.MaxElapsed))
		if c.clock().After(c.retryBy) && c.ended() == nil { // the drain or a hook outlasted the delay
			return c.fallBack(res, c.refuse(StopMaxElapsed, "max_elapsed passed", nil))
		}
		next := s.next.send(c)
		if next.refusal != "" {
			return c.fallBack(res, next)
		}
		res = next
	}
}

// outcome returns the verdict's outcome, as the list of statuses changes it.
func (s *retryStage) outcome(res *result) classify.Outcome {
	outcome, status := res.verdict.Outcome, policy.Status(res.status())
	switch {
	case len(s.Statuses) == 0 || res.resp == nil || outcome == classify.Success:
		return outcome
	case !slices.Contains(s.Statuses, status) && !slices.Contains(s.Statuses, status/100):
		return classify.Permanent
	case outcome == classify.Permanent && res.verdict.Reason == outcome.String() && usuallyPermanent(res.resp):
		return classify.Transient
	default:
		return outcome
	}
}

// usuallyPermanent tells a status that is final by default, which the list may
// overrule, from an answer that a classifier found to be final. So does a Reason.
func usuallyPermanent(resp *http.Response) bool {
	return classify.Default(classify.Attempt{Response: resp}).Outcome == classify.Permanent
}

// stop returns why the nth attempt must be the last, or nothing.
func (s *retryStage) stop(c *call, res *result, outcome classify.Outcome, n int) Stop {
	switch stop := c.finalStop(res, outcome); {
	case stop != "":
		return stop
	case n >= s.MaxAttempts:
		return StopMaxAttempts
	case outcome == classify.Transient && s.Replay == policy.ReplaySafe && !c.idempotent(),
		outcome == classify.Unknown && s.Replay != policy.ReplayAlways && !c.idempotent():
		return StopReplay
	case !c.replayable():
		return StopBody
	default:
		return ""
	}
}

// fallBack ends a call whose retry was refused. The caller gets the last real
// outcome, unless it is the one who stopped waiting.
func (c *call) fallBack(last, refused result) result {
	c.stats.Stop = refused.refusal
	switch {
	case last.resp != nil:
		if refused.err.ended == nil || c.ownDeadline && c.ctx.Err() == nil {
			c.restore(last.resp)
			return last
		}
		refused.err.lastStatus = last.resp.StatusCode
	case refused.err.Err == nil:
		refused.err.Err = last.err.Err
	default:
		refused.err.Err = &causes{refused.err.Err, last.err.Err}
	}
	refused.verdict, refused.refusal = last.verdict, ""
	return refused
}
