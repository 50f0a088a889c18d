package transport

import (
	"time"

	"github.com/steady-go/steady/policy"
)

// Timeout returns a layer that enforces t. Among this package's layers its place
// does not matter: Attempt and Idle apply to each attempt and Total to the call.
// It panics on a bad setting.
func Timeout(t policy.Timeout) Layer {
	t = checked(policy.Settings{Timeout: t}).Timeout
	return newLayer(func(next stage) stage { return &timeoutStage{t, next} })
}

// A timeoutStage sets a call's limits. The stages that wait keep to its deadline,
// and a [watch] enforces the rest on each attempt.
type timeoutStage struct {
	limits policy.Timeout
	next   stage
}

func (s *timeoutStage) send(c *call) result {
	t := s.limits
	if len(c.opts.timeout) > 0 {
		changed, err := (&options{timeout: c.opts.timeout}).apply(policy.Settings{Timeout: t})
		c.timePassed()
		if err != nil {
			return c.invalid("WithTimeout", err)
		}
		t = changed.Timeout
	}
	c.timeout = policy.Timeout{
		Attempt: shorter(c.timeout.Attempt, t.Attempt),
		Idle:    shorter(c.timeout.Idle, t.Idle),
		Total:   shorter(c.timeout.Total, t.Total),
	}
	if t.Total > 0 {
		if at := c.start.Add(t.Total); c.deadline.IsZero() || at.Before(c.deadline) {
			c.deadline, c.ownDeadline = at, true
		}
	}
	return s.next.send(c)
}

// shorter returns the shorter of two timeouts, of which zero is none.
func shorter(a, b time.Duration) time.Duration {
	if a == 0 || b != 0 && b < a {
		return b
	}
	return a
}
