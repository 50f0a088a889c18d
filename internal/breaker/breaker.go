// Package breaker is a circuit breaker that callers can wait for.
package breaker

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sony/gobreaker/v2"
)

// forgetAfter is how long past its cooldown an open breaker that nobody has
// asked about is kept.
const forgetAfter = 10 * time.Minute

// Config is a breaker's thresholds. Every field is positive.
type Config struct {
	FailureRatio             float64
	MinRequests, Consecutive int
	Window, Cooldown         time.Duration
}

// State is a breaker's state.
type State string

// The states.
const (
	Closed   State = "closed"
	Open     State = "open"
	HalfOpen State = "half_open"
)

// A Breaker admits everyone while closed, nobody while open, and one probe at a
// time while half open.
//
// While closed, gobreaker keeps the rolling counts and decides when to trip. It
// is told of an attempt only at completion, since it files a result under the
// time at which the call began and would lose failures slower than its window.
// The open states are kept here, since gobreaker moves only when called, cannot
// choose among waiting callers, and puts no limit on a probe.
//
// Each opening or closing starts an epoch. A result from an earlier one is ignored.
type Breaker struct {
	config *atomic.Pointer[Config]

	mu       sync.Mutex
	state    State
	epoch    uint64
	opened   chan struct{} // closed, and replaced, at each opening
	counts   *gobreaker.CircuitBreaker[struct{}]
	window   time.Duration // of counts
	streak   int           // gobreaker's own streak rolls off with its window
	failedAt time.Time
	probeAt  time.Time // when the next probe may go
	probe    uint64    // numbers the latest probe
	lostAt   time.Time // when a probe last used up its caller's attempts
	waiters  waiters
	arrivals uint64

	changes    []func() // not yet delivered, oldest first
	delivering bool
}

// New returns a closed breaker that follows config as it changes.
func New(config *atomic.Pointer[Config]) *Breaker {
	return &Breaker{config: config, state: Closed, opened: make(chan struct{})}
}

// A Pass admits one attempt. It must be given to [Breaker.Done].
type Pass struct {
	// Opened is closed when the breaker next opens.
	Opened       <-chan struct{}
	epoch, probe uint64
	lastChance   bool
}

// A Result is how an attempt counts.
type Result uint8

// The results.
const (
	NotCounted Result = iota
	Healthy
	Failure
)

// A Listener hears of each change of state that its caller brings about, through
// [Breaker.Deliver].
type Listener func(from, to State)

// Done records the result of the attempt that p admitted. It reports whether
// there are changes to deliver.
func (b *Breaker) Done(p Pass, r Result, changed Listener) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case p.epoch != b.epoch:
	case b.state == Closed:
		if r != NotCounted && b.trips(r) {
			b.open(changed)
		}
	case r == Failure:
		if p.lastChance {
			b.lostAt = time.Now()
		}
		b.open(changed)
	case r == Healthy:
		b.epoch++
		b.counts, b.streak, b.lostAt = nil, 0, time.Time{}
		b.enter(Closed, changed)
		b.waiters.wake(func(*waiter) bool { return true })
	case p.probe == b.probe: // it told us nothing, so the next may go
		b.probeAt = time.Now()
		b.waiters.wakeFirst()
	}
	return len(b.changes) > 0
}

var errFailure = errors.New("failure")

func succeed() (struct{}, error) { return struct{}{}, nil }
func fail() (struct{}, error)    { return struct{}{}, errFailure }

// trips records r in a closed breaker, and reports whether it must open.
func (b *Breaker) trips(r Result) bool {
	if window := b.config.Load().Window; b.counts == nil || b.window != window {
		b.window = window
		b.counts = gobreaker.NewCircuitBreaker[struct{}](gobreaker.Settings{
			Interval:     window,
			BucketPeriod: max(window/10, 1),
			ReadyToTrip:  b.tooManyFailures,
		})
	}
	if r == Healthy {
		b.streak = 0
		_, _ = b.counts.Execute(succeed)
		return false
	}
	b.streak++
	b.failedAt = time.Now()
	_, _ = b.counts.Execute(fail)
	return b.counts.State() != gobreaker.StateClosed
}

func (b *Breaker) tooManyFailures(n gobreaker.Counts) bool {
	c := b.config.Load()
	total := int(n.TotalSuccesses) + int(n.TotalFailures)
	return b.streak >= c.Consecutive ||
		total >= c.MinRequests && float64(n.TotalFailures)/float64(total) >= c.FailureRatio
}

func (b *Breaker) open(changed Listener) {
	b.epoch++
	close(b.opened)
	b.opened = make(chan struct{})
	b.probeAt = time.Now().Add(b.config.Load().Cooldown)
	b.enter(Open, changed)
	b.waiters.wakeFirst()
	b.waiters.wake(func(w *waiter) bool { return w.until.Before(b.probeAt) })
}

func (b *Breaker) enter(to State, changed Listener) {
	from := b.state
	b.state = to
	if changed != nil && from != to {
		b.changes = append(b.changes, func() { changed(from, to) })
	}
}

// Deliver runs the listeners of the pending changes, outside the lock. One
// goroutine delivers at a time, which keeps them in order: if another is at it,
// that one delivers these too.
func (b *Breaker) Deliver() {
	b.mu.Lock()
	if len(b.changes) == 0 || b.delivering {
		b.mu.Unlock()
		return
	}
	next := b.changes[0]
	b.changes, b.delivering = b.changes[1:], true
	b.mu.Unlock()
	defer func() { // also after a listener's panic
		b.mu.Lock()
		b.delivering = false
		b.mu.Unlock()
		b.Deliver()
	}()
	next()
}

// Status is a breaker at one moment.
type Status struct {
	State             State
	ProbeAt           time.Time // zero unless open
	Failures, Waiting int       // failures in a row, and callers waiting
}

// Status returns the breaker's present state.
func (b *Breaker) Status() Status {
	b.mu.Lock()
	defer b.mu.Unlock()
	s := Status{State: b.state, Failures: b.streak, Waiting: len(b.waiters)}
	if b.state == Open {
		s.ProbeAt = b.probeAt
	}
	return s
}

// Idle reports whether the breaker knows of no recent trouble.
func (b *Breaker) Idle(now time.Time) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.state == Closed {
		return now.Sub(b.failedAt) >= b.window
	}
	return now.Sub(b.probeAt) >= forgetAfter
}
