package admit

import (
	"math"
	"time"
)

// untilWoken is the delay at a station that only an event can open.
const untilWoken time.Duration = math.MaxInt64

type station int

const (
	atHold station = iota
	atLane
	atRoute
	atPool
	atQuota
	atHost
	stations // the number of them, and the place of a caller who is past them all
)

// A waiter is a caller who could not pass at once.
type waiter struct {
	places   [stations]place
	at       station
	woken    chan struct{}
	deadline time.Time
	maxWait  time.Duration
	timer    *time.Timer
	needs    terms // set only in a fleet
	aside    bool  // it waits in its lane, out of the route's and the pool's lines
	back     bool  // it has been aside, and came back to find others ahead
}

func (w *waiter) wake() {
	select {
	case w.woken <- struct{}{}:
	default:
	}
}

// A place is a waiter's link in one line.
type place struct {
	waiter     *waiter // nil when not in the line
	prev, next *place
}

// A line is guarded by the lock of the gate that owns it.
type line struct{ head, tail *place }

func (l *line) join(p *place, w *waiter) {
	if p.waiter != nil {
		return
	}
	*p = place{waiter: w, prev: l.tail}
	if l.tail == nil {
		l.head = p
	} else {
		l.tail.next = p
	}
	l.tail = p
}

func (l *line) leave(p *place) {
	if p.waiter == nil {
		return
	}
	if p.next == nil {
		l.tail = p.prev
	} else {
		p.next.prev = p.prev
	}
	if p.prev == nil {
		l.head = p.next
		l.wakeHead()
	} else {
		p.prev.next = p.next
	}
	*p = place{}
}

func (l *line) wakeHead() {
	if l.head != nil {
		l.head.waiter.wake()
	}
}
