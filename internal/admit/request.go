package admit

import (
	"sync/atomic"
	"time"
)

// Forever stands for no bound. It is short enough to add to any time.
const Forever = 100 * 365 * 24 * time.Hour

// A Request is one attempt's wish to be sent. Any of its gates may be nil.
type Request struct {
	Quota       *Quota
	Route, Host *Rate
	Pool        *Pool
	// RateQueue and PoolQueue are how many callers may be waiting already.
	RateQueue, PoolQueue int
	// Deadline is when waiting stops being of use. Zero: never.
	Deadline time.Time
	// MaxWait is the longest hold worth waiting for.
	MaxWait time.Duration
	// Done, Cancel and Abort end the wait.
	Done, Cancel, Abort <-chan struct{}
	// Outdated, unless nil, is set when the gates may no longer be the right ones.
	Outdated *atomic.Bool
	// Fleet, unless nil, shares the limits with other processes.
	Fleet Fleet

	waiter  *waiter
	booking *booking
}

// A Refusal says why a request was not admitted. The zero value is admission.
type Refusal struct {
	Cause Cause
	// Wait is the least time until another try could pass, if that is known.
	Wait time.Duration
	// ForSlot says that the request was waiting for the pool, not for a limit.
	ForSlot bool
}

// A Cause is a kind of refusal.
type Cause uint8

// The causes.
const (
	Admitted Cause = iota
	// Full: too many callers are waiting.
	Full
	// TooLong: the wait is known to outlast Deadline or MaxWait.
	TooLong
	// GaveUp: Deadline passed, or Done or Cancel was closed.
	GaveUp
	// Aborted: Abort was closed.
	Aborted
	// Outdated: Outdated was set. The request keeps its place, and must either wait
	// again or [Request.Leave].
	Outdated
)

// Wait returns when the request has been admitted or refused, and the time at
// which it was. Once admitted, the caller must release the Pool and give the
// ticket to [Quota.Done].
func (r *Request) Wait(now time.Time) (Ticket, Refusal, time.Time) {
	for {
		r.lock()
		if r.Outdated != nil && r.Outdated.Load() {
			r.unlock()
			return Ticket{}, Refusal{Cause: Outdated}, now
		}
		at, delay, known := r.obstacle(now)
		refusal := r.refusal(at, known, now)
		switch {
		case refusal.Cause != Admitted:
			r.unlock()
		case at < stations:
			if at == atHold && r.booking != nil && now.Add(delay).After(r.booking.at) {
				r.booking = nil // the fleet counted it in a window that the hold has overtaken
			}
			r.queue(at)
			wake := r.limitChanged(at)
			r.unlock()
			r.sleep(delay, wake, now)
			now = time.Now()
		case r.Fleet != nil && r.booking == nil:
			refusal = r.reserve(now)
			now = time.Now()
		default:
			ticket := r.take(now)
			r.leave()
			r.unlock()
			return ticket, Refusal{}, now
		}
		if refusal.Cause != Admitted {
			r.Leave()
			return Ticket{}, refusal, now
		}
	}
}

// Leave gives up the request's place in every line, and its turn.
func (r *Request) Leave() {
	r.lock()
	if r.booking != nil {
		r.spare(r.booking.turn, time.Now())
		r.booking = nil
	}
	r.leave()
	r.unlock()
}

// refusal says whether a request that is stopped at a station, and is known to
// have this long to wait, must be turned away.
func (r *Request) refusal(at station, known time.Duration, now time.Time) Refusal {
	if r.waiter != nil {
		select { // both may be ready when it wakes, and then it must not be sent
		case <-r.Abort:
			return Refusal{Cause: Aborted}
		case <-r.Done:
			return r.gaveUp()
		case <-r.Cancel:
			return r.gaveUp()
		default:
		}
		if !r.Deadline.IsZero() && !now.Before(r.Deadline) {
			return r.gaveUp()
		}
	}
	switch {
	case at == stations:
		return Refusal{}
	case known > 0 && known >= r.timeLeft(now), at == atHold && r.Quota.held(now) > r.MaxWait:
		return Refusal{Cause: TooLong, Wait: known}
	case r.waiter == nil && r.full():
		return Refusal{Cause: Full, Wait: known}
	default:
		return Refusal{}
	}
}

func (r *Request) gaveUp() Refusal {
	at := r.waiter.at
	return Refusal{Cause: GaveUp, ForSlot: r.Pool != nil && (at == atPool || at == atLane) && !r.rateBound()}
}

// rateBound reports whether the pool's line is held up by a limit behind it.
func (r *Request) rateBound() bool { return r.Pool.inUse < r.Pool.size }

func (r *Request) timeLeft(now time.Time) time.Duration {
	if r.Deadline.IsZero() {
		return untilWoken
	}
	return r.Deadline.Sub(now)
}

// sleep waits for delay, or for anything that calls for another look.
func (r *Request) sleep(delay time.Duration, limitChanged <-chan struct{}, now time.Time) {
	w := r.waiter
	var alarm <-chan time.Time
	if d := min(delay, r.timeLeft(now)); d != untilWoken {
		if w.timer == nil {
			w.timer = time.NewTimer(d)
		} else {
			w.timer.Reset(d)
		}
		defer w.timer.Stop()
		alarm = w.timer.C
	}
	select {
	case <-w.woken:
	case <-alarm:
	case <-limitChanged:
	case <-r.Abort:
	case <-r.Done:
	case <-r.Cancel:
	}
}
