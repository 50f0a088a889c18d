// Package alarm provides timers that cost little when they do not go off, as
// nearly no timeout does.
package alarm

import (
	"sync"
	"time"
)

// horizon is the longest that a recycled alarm's timer runs, and so how long one
// that is no longer wanted stays in memory.
const horizon = 5 * time.Second

// A Listener is rung on a goroutine of its own. It may be rung early, and just
// after it has released the alarm, so it must look at the clock and at its own
// state, and set the alarm again if it still needs it.
type Listener interface{ Ring(*Alarm) }

// An Alarm rings its listener no later than it was asked to.
//
// Starting a timer can wake a thread, which costs more than all the rest of a
// call. So a released alarm is left running, and its next user takes it as it is
// if it is due soon enough. With nobody listening it goes off once, to no effect.
type Alarm struct {
	mu sync.Mutex
	// recycled is false once it is set in a synctest bubble, whose timers and times must not leave it.
	recycled bool
	timer    *time.Timer
	setAt    time.Time
	after    time.Duration // from setAt; zero: the timer is not running
	listener Listener
}

var spare = sync.Pool{New: func() any { return &Alarm{recycled: true} }}

// New returns an alarm that rings l within d of now, which is a reading of [time.Now].
func New(l Listener, now time.Time, d time.Duration) *Alarm {
	var a *Alarm
	if inBubble(now) {
		a = new(Alarm)
	} else {
		a = spare.Get().(*Alarm)
	}
	a.mu.Lock()
	a.listener = l
	a.set(now, d)
	a.mu.Unlock()
	return a
}

func inBubble(now time.Time) bool {
	return now == now.Round(0) //nolint:staticcheck // == asks for the monotonic reading, which a bubble's clock lacks
}

// Set has the alarm ring within d of now.
func (a *Alarm) Set(now time.Time, d time.Duration) {
	a.mu.Lock()
	a.set(now, d)
	a.mu.Unlock()
}

func (a *Alarm) set(now time.Time, d time.Duration) {
	if a.after > 0 && a.after-now.Sub(a.setAt) <= d {
		return
	}
	a.setAt = time.Now() // now may be old, and the next user relies on when this rings
	d -= a.setAt.Sub(now)
	if a.recycled = a.recycled && !inBubble(a.setAt); a.recycled {
		d = min(d, horizon)
	}
	a.after = max(d, 1)
	if a.timer == nil {
		a.timer = time.AfterFunc(d, a.ring)
	} else {
		a.timer.Reset(d)
	}
}

func (a *Alarm) ring() {
	a.mu.Lock()
	l := a.listener
	a.after = 0
	a.mu.Unlock()
	if l != nil {
		l.Ring(a)
	}
}

// Release ends the listener's use of the alarm.
func (a *Alarm) Release() {
	a.mu.Lock()
	a.listener = nil
	recycled := a.recycled
	a.mu.Unlock()
	if recycled {
		spare.Put(a)
	} else {
		a.timer.Stop()
	}
}
