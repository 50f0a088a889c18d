package admit

import (
	"time"

	"github.com/steady-go/steady/headers"
)

// sameReset is how far apart two answers may put the end of one window, given
// that resets are rounded to seconds and answers take time.
const sameReset = 2 * time.Second

// A ledger follows a window longer than a second. It lets callers spend what
// remains as fast as they like, less what is on its way to the server. When the
// server says that nothing remains, a hold takes over.
//
// Answers come out of order. Within a window the lowest count is the latest. A
// higher one is believed only from a request that was sent after the last
// reading came in, or that shows a new window.
type ledger struct {
	open    bool
	guessed bool // the window ended, and no answer has described the next
	limit   int
	lowest  int
	budget  float64 // how many more may go
	refill  float64 // per second, for a quota that comes back gradually

	seq                       uint64 // of the newest reading
	readAt, budgetAt, resetAt moment
	began                     moment        // requests sent earlier belong to a past window
	patience                  time.Duration // the longest wait for answers that do not come

	// Requests in flight that were sent in the current second and the one before.
	// Older ones are taken to be in the server's count already.
	second         int64
	recent, before int
}

// delay returns the longest that a request must wait for answers in flight.
func (l *ledger) delay(now moment, inFlight int) time.Duration {
	if !l.open {
		return 0
	}
	if now >= l.resetAt && !l.guessed {
		l.open, l.guessed, l.began = l.limit > 0, true, l.resetAt
		l.budget, l.refill, l.readAt = float64(l.limit), 0, now
	}
	if l.refill > 0 && now > l.budgetAt {
		l.budget, l.budgetAt = l.budget+l.refill*(now-l.budgetAt).Seconds(), now
	}
	if !l.open || l.budget >= 1 || inFlight == 0 {
		return 0
	}
	wait := l.readAt + l.patience - now
	if !l.guessed {
		wait = min(wait, l.resetAt-now)
	}
	if l.refill > 0 {
		wait = min(wait, time.Duration(min((1-l.budget)/l.refill, 3600)*float64(time.Second))+1)
	}
	return max(wait, 0)
}

func (l *ledger) send(now moment) {
	l.budget--
	switch second := int64(now / time.Second); {
	case second == l.second+1:
		l.second, l.recent, l.before = second, 0, l.recent
	case second > l.second:
		l.second, l.recent, l.before = second, 0, 0
	case second < l.second: // its caller read the clock a moment before another
		l.before++
		return
	}
	l.recent++
}

func (l *ledger) land(t Ticket) {
	switch int64(t.sent / time.Second) {
	case l.second:
		l.recent--
	case l.second - 1:
		l.before--
	}
}

// read takes in an answer, and reports whether it was about the current window.
func (l *ledger) read(t Ticket, info *headers.Info, now moment, inFlight int, patience time.Duration) bool {
	resetAt := now + min(info.Reset, Forever)
	same := info.Limit == l.limit && (info.Gradual || (resetAt-l.resetAt).Abs() <= sameReset)
	switch {
	case t.sent < l.began:
		return false
	case !l.open || l.guessed || t.sent >= l.readAt && t.seq > l.seq:
		l.lowest, l.readAt = info.Remaining, now
	case same:
		if info.Remaining < l.lowest {
			l.lowest, l.readAt = info.Remaining, now
		}
	case t.seq > l.seq:
		l.lowest, l.readAt = info.Remaining, now
	default:
		return false
	}
	if l.open && !same && resetAt > l.resetAt {
		l.began = min(l.resetAt, t.sent)
	}
	l.open, l.guessed, l.limit = true, false, info.Limit
	l.seq, l.resetAt, l.patience = max(l.seq, t.seq), resetAt, patience

	if int64(t.sent/time.Second) == l.second {
		inFlight = l.recent + l.before
	}
	l.budget, l.budgetAt, l.refill = float64(l.lowest-inFlight), now, 0
	if info.Gradual && info.Reset > 0 && info.Limit > info.Remaining {
		l.refill = float64(info.Limit-info.Remaining) / info.Reset.Seconds()
	}
	return true
}
