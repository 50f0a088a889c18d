package geekflaretest

import (
	"cmp"
	"errors"
	"fmt"
	"time"
)

// Config describes the account and the network. The zero value is a roomy
// account that answers at once.
//
// A Server calls the funcs one at a time, so they need no lock of their own.
// They must not call the Server.
type Config struct {
	// APIKey is what x-api-key must be. Empty: any key will do, but not none.
	APIKey string
	// PerSecond is the plan's rate limit. Zero: 1,000.
	PerSecond int
	// Excluded lists the endpoints that the plan lacks, such as "/lighthouse".
	// They answer 403. Nil: the plan has them all.
	Excluded []string
	// Credits is the opening balance. Zero: 1,000,000. Negative: none.
	Credits int

	// Limiter is how PerSecond is enforced. Zero: FixedWindow.
	Limiter Limiter
	// Phase is how long after New a one-second window starts, from 0 up to a
	// second. The window in progress when New is called is number 0.
	Phase time.Duration
	// OtherClient returns the share of PerSecond, from 0 to 1, that somebody
	// else takes at the start of a window. It is called once for each window, in
	// order. Nil: nobody else uses the account.
	OtherClient func(window int) float64
	// Bare leaves out the three rate-limit headers. The credit headers stay.
	Bare bool

	// MinLatency and MaxLatency bound the time that a request takes to arrive,
	// and its answer to return. Each is drawn uniformly and separately. A
	// MaxLatency of zero is MinLatency; with both zero there is no delay.
	MinLatency, MaxLatency time.Duration
	// Seed fixes the sequence of latencies. Zero is a seed like any other.
	Seed uint64
	// Processing returns how long the work on one accepted request takes.
	// Refusals are immediate. Nil: no time.
	Processing func(endpoint string) time.Duration
}

const (
	defaultPerSecond = 1000
	defaultCredits   = 1_000_000
)

func (c Config) withDefaults() Config {
	c.Credits = max(cmp.Or(c.Credits, defaultCredits), 0)
	c.MaxLatency = cmp.Or(c.MaxLatency, c.MinLatency)
	return c
}

func (c Config) check() error {
	switch {
	case c.Limiter < FixedWindow || c.Limiter > TokenBucket:
		return fmt.Errorf("unknown Limiter %d", c.Limiter)
	case c.Phase < 0 || c.Phase >= time.Second:
		return fmt.Errorf("a Phase of %v is not from 0 up to a second", c.Phase)
	case c.MinLatency < 0 || c.MaxLatency < c.MinLatency:
		return errors.New("want 0 <= MinLatency <= MaxLatency")
	}
	return nil
}

func checkPlan(perSecond int, excluded []string) error {
	if perSecond < 0 || perSecond > 1e9 {
		return fmt.Errorf("a PerSecond of %d is not from 0 to a billion", perSecond)
	}
	for _, path := range excluded {
		if err := checkEndpoint(path); err != nil {
			return err
		}
	}
	return nil
}

// must panics, because a mistake in a test's setup would otherwise show up as
// a test that passes without testing anything.
func must(err error) {
	if err != nil {
		panic("geekflaretest: " + err.Error())
	}
}
